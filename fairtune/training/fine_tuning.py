"""Fine-tuning the baseline under task loss + λ · P, while λ rises.

The task loss takes the baseline's own predictions as labels (distillation). The true labels have
nothing more to teach a model that stopped early on them, and rows without one need holding in place
too. Each round leaves a model with a λ of its own, and those models are the run's *path*.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fairtune.errors import DivergedError
from fairtune.models.problem import Problem
from fairtune.models.protocol import Learner
from fairtune.models.scorecard.shapes import Scorecard
from fairtune.training.holding import Holding
from fairtune.training.penalty import MeasuredPenalty, squashing_width
from fairtune.types import Floats

#: λ doubles, at most so many times, until P has fallen to this share of the baseline's.
_DOUBLINGS, _BITING = 10, 0.9
#: Over all the rounds it then rises by this factor.
_SPAN = 500.0
#: A round tries this share of its Newton step, and halves it at most so many times.
_DAMPING, _HALVINGS = 0.7, 3


@dataclass(frozen=True)
class Round:
    """The model that a round left."""

    strength: float
    validation: Floats
    #: What is added to the learner's model to hold the baseline's directions.
    points: Scorecard | None


class Distillation:
    """The log loss, or half the squared error, against the baseline's margins."""

    def __init__(self, problem: Problem, baseline: Floats) -> None:
        self._is_regression, self._weights = (
            problem.train.task == "regression",
            problem.train_weights,
        )
        self._labels = baseline if self._is_regression else expit(baseline)

    def __call__(self, margins: Floats) -> float:
        if self._is_regression:
            return float(np.mean(self._weights * (margins - self._labels) ** 2)) / 2
        return float(np.mean(self._weights * (np.logaddexp(0, margins) - self._labels * margins)))

    def derivatives(self, margins: Floats) -> tuple[Floats, Floats]:
        """Return the gradient and the Hessian of the loss's sum over the rows."""
        if self._is_regression:
            return (margins - self._labels) * self._weights, self._weights
        chance = expit(margins)
        return (chance - self._labels) * self._weights, chance * (1 - chance) * self._weights


def fine_tune(
    problem: Problem,
    learner: Learner,
    penalty: MeasuredPenalty,
    holding: Holding,
    baseline: Floats,
    *,
    order: float,
    rounds: int,
    last_strength: float | None,
) -> Iterator[Round]:
    """Train ``learner``, and yield each round's model.

    Args:
        baseline: Its margins of the training rows, the validation rows and the probe's, in turn.
        order: The penalty's ``Traits.order``.
        rounds: The most rounds after λ has begun to bite.
        last_strength: The λ at which to end, if the rounds are not to decide it.
    """
    rows, ends = len(problem.train), np.cumsum([len(problem.train), len(problem.validation)])
    own, added = baseline.copy(), np.zeros(len(baseline))
    loss = Distillation(problem, baseline[:rows])

    def measured(margins: Floats) -> tuple[float, Floats]:
        if not np.isfinite(margins).all():
            raise DivergedError("The model's scores are not finite. Lower the learning rate or λ.")
        return penalty(margins[:rows], margins[rows : ends[1]])

    value, slopes = measured(baseline)
    first, doublings = value, 0
    strength = _first_strength(value, slopes, loss.derivatives(baseline[:rows])[1])
    growth = _SPAN ** (order / 2 / rounds)
    while rounds:
        if doublings < _DOUBLINGS and value >= _BITING * first:
            strength, doublings = strength * 2 ** (order / 2), doublings + 1
        else:
            needed = (last_strength / strength) ** (1 / rounds) if last_strength else 1.0
            strength, rounds, doublings = strength * max(growth, needed), rounds - 1, _DOUBLINGS
        if last_strength and strength > last_strength * 0.999:
            strength, rounds = last_strength, 0
        margins = own + added
        train, push = margins[:rows], strength * rows * slopes
        gradient, hessian = loss.derivatives(train)
        gradient = gradient + push
        hessian = hessian + np.abs(push) / squashing_width(train, problem.train_weights) / 2
        change = learner.propose(gradient, hessian)
        # P is taken to be a power of the distance to parity, which gives its curvature.
        bend = strength * rows * (1 - 1 / order) * (slopes @ change[:rows]) ** 2 / max(value, 1e-30)
        newton = -(gradient @ change[:rows]) / (hessian @ change[:rows] ** 2 + bend + 1e-30)
        share, before = _DAMPING * float(np.clip(newton, 0, 1)), loss(train) + strength * value
        for _ in range(_HALVINGS):
            value, slopes = measured(tried := margins + share * change)
            if is_lower := loss(tried[:rows]) + strength * value <= before:
                break
            share /= 2
        moved = learner.accept(share)
        own += share * change if moved is None else moved
        if was_held := holding.hold(own[ends[1] :]):
            points = holding.scorecard()
            parts = problem.train.features, problem.validation.features
            added[: ends[1]] = np.concatenate([points.margins(p) for p in parts]) if points else 0
        if was_held or moved is not None or not is_lower:
            value, slopes = measured(own + added)
        yield Round(strength, (own + added)[rows : ends[1]], holding.scorecard())


def _first_strength(value: float, slopes: Floats, hessian: Floats) -> float:
    """Return a tenth of the λ that would halve the gap if each row could be moved by itself."""
    reach = len(slopes) * float((slopes**2 / np.maximum(hessian, 1e-3)).sum())
    return 0.2 * value / reach if value > 0 < reach else 1.0
