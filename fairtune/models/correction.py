"""Continuing from the baseline under a penalty, for a family that learns in rounds.

Each round takes the gradient over the whole training set.
"""

from typing import Protocol

import numpy as np
import torch

from fairtune.errors import DivergedError
from fairtune.models.anchor import Anchor
from fairtune.models.objective import FairnessTerm, LossInputs
from fairtune.models.problem import Problem
from fairtune.models.protocol import PenaltyConfig, TrainConfig
from fairtune.models.steering import Steering
from fairtune.types import Floats

#: Steps shrink over the last part of a run. Otherwise a strong penalty overshoots in turn on each
#: side of parity, and the last round lands anywhere.
_COOLING_SHARE, _COOLEST = 0.35, 0.1
#: For the same reason λ rises from a small share of its value over the first part.
_WARMING_SHARE, _COLDEST = 0.3, 0.03
#: The penalty's gradient is a running average, with this weight on the newest.
_FOLLOW = 0.7
#: Beside the pairs' term the penalty is weak, and its gradient is taken once in so many rounds.
_STEERED_EVERY = 3


class Learner(Protocol):
    """A model that is being corrected."""

    def margins(self) -> tuple[Floats, Floats]:
        """Return those of the training rows, and those of the validation rows."""

    def step(self, gradient: Floats, hessian: Floats, share: float) -> None:
        """Take ``share`` of a usual step against the gradient."""


def correct(learner: Learner, problem: Problem, config: TrainConfig, baseline: Floats) -> None:
    """Train ``learner`` under the config's penalty. ``baseline`` holds the training margins."""
    assert config.penalty is not None
    rounds = config.params["correction_rounds"]
    penalty = _PenaltyGradient(problem, config.penalty, aside=config.params["aside"])
    steering = config.steering and Steering(problem, config.steering, baseline)
    loss = steering or Anchor(problem.train.task, baseline, problem.train_weights)
    push = np.zeros(len(baseline))
    for done in range(rounds):
        train, validation = learner.margins()
        if steering:
            steering.observe(train[steering.watched], validation)
        warm_up = _COLDEST ** max(0.0, 1 - done / (rounds * _WARMING_SHARE))
        if not steering or done % _STEERED_EVERY == 0:
            push += _FOLLOW * (warm_up * penalty(train, validation) - push)
        if not np.isfinite(push).all():
            raise DivergedError("The penalty's gradient is not finite. Lower λ.")
        gradient, hessian = loss.derivatives(train)
        share = float(np.clip((1 - done / rounds) / _COOLING_SHARE, _COOLEST, 1))
        learner.step(gradient + push, hessian + np.abs(push), share)


class _PenaltyGradient:
    """λ times the penalty's gradient. With ``aside`` it measures the groups on validation."""

    def __init__(self, problem: Problem, config: PenaltyConfig, *, aside: bool) -> None:
        rows = len(problem.train)
        self._term, self._aside = FairnessTerm(problem, config), aside
        self._inputs = LossInputs.of(problem.train, problem, torch.float64)
        self._factor = config.strength * rows
        if aside:
            measured = LossInputs.of(problem.validation, problem, torch.float64)
            self._inputs, factor = self._inputs.measured_on(measured)
            self._factor *= factor

    def __call__(self, train: Floats, validation: Floats) -> Floats:
        margins = np.concatenate([validation, train]) if self._aside else train
        leaf = torch.from_numpy(margins).requires_grad_()
        (gradient,) = torch.autograd.grad(self._term(leaf, self._inputs), leaf)
        return np.asarray(gradient.numpy()[-len(train) :] * self._factor)
