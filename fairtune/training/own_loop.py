"""A path of models that a user's own loop trains, each from the baseline and at one λ.

Each costs a whole training, so there are few, and each λ is aimed at a gap that matters to the test
by what the earlier ones left.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

from fairtune.errors import DivergedError
from fairtune.models.adjusted import adjusted
from fairtune.models.balance import training_level, with_level
from fairtune.models.effects import PlainEffect
from fairtune.models.problem import Problem
from fairtune.models.protocol import Checkpoints, Scorer, Snapshots, TrainConfig, Trainer
from fairtune.spec.study import Range, StudySpec
from fairtune.training import lambda_search
from fairtune.training.batch_penalty import WindowPenalty
from fairtune.training.fine_tuning import Round
from fairtune.training.holding import Holding
from fairtune.types import Floats

#: The gaps that are aimed at in turn, as shares of the limit.
_AIMS = (0.9, 0.5, 0.25, 0.7, 0.4, 0.6)
#: A study that is to find its own limit aims at these shares of the baseline's gap.
_SHARES = (0.5, 0.25, 0.1, 0.8, 0.65, 0.35)
#: If those miss, as when the user's loss has another scale, there are at most so many more.
_EXTRA = 4
#: A step beyond the λ that have been tried is by a factor within these.
_STEP = (1.5, 30.0)


@dataclass(frozen=True)
class OwnLoop:
    spec: StudySpec
    problem: Problem
    trainer: Trainer
    #: Its penalty's λ is the last of the path, if it is not 0.
    config: TrainConfig
    held: Mapping[str, PlainEffect]
    #: λ weighs the power of the penalty that grows as the gap to this power.
    order: float
    #: The baseline's margins of the training rows, and then of the validation rows.
    baseline: Floats
    _models: dict[float, tuple[Scorer, Round]] = field(default_factory=dict)

    def rounds(self, first: float = 0.0) -> Iterator[Round]:
        """The search for λ begins at ``first``, if that is not 0."""
        assert self.config.penalty is not None
        written, last = self.spec.search.strength, self.config.penalty.strength
        if last and not isinstance(written, Range):
            self._train(last)
        else:
            self._search(
                written.min if isinstance(written, Range) else 0.0, last or math.inf, first
            )
        if not self._models:
            raise DivergedError("The model's margins are not finite at any λ that was tried.")
        yield from (self._models[strength][1] for strength in sorted(self._models))

    def checkpoints(self) -> Checkpoints:
        return Snapshots([self._models[strength][0] for strength in sorted(self._models)])

    def _search(self, least: float, most: float, first: float) -> None:
        limit, start = (
            self.spec.limit,
            max(self._gap(self.baseline[len(self.problem.train) :]), 1e-9),
        )
        aims = list(_SHARES)
        if not self.spec.fairness.max_utility_loss:
            aims = [aim * min(limit.allowed_gap / start, 1) for aim in _AIMS]
        left: dict[float, float] = {}
        for turn, aim in enumerate([*aims, *aims[1 : 1 + _EXTRA]]):
            near = [share for share in left.values() if 0 < share <= 1.1 * max(aims)]
            if turn >= len(aims) and len(near) >= len(aims) // 2:
                if min(near) <= aims[1]:
                    break
                aim = min(aims)  # the test has no safe model to start from
            strength = min(max(first if first and not left else self._next(left, aim), least), most)
            if strength not in left:
                try:
                    left[strength] = self._gap(self._train(strength).validation) / start
                except DivergedError:
                    left[strength] = 0.0

    def _next(self, left: Mapping[float, float], aim: float) -> float:
        """Return the λ that should leave the share ``aim`` of the gap, given what others left."""
        if not left:
            return lambda_search.strength_for(self._scale(), self.order, aim)
        tried = sorted(left.items())
        if tried[0][1] <= aim:
            return tried[0][0] / self._step(aim, tried[0][1])
        for (weak, high), (strong, low) in pairwise(tried):
            if low <= aim:
                along = min(max((high - aim) / (high - low), 0.25), 0.75)
                return float(weak * (strong / weak) ** along)
        return tried[-1][0] * self._step(tried[-1][1], aim)

    def _step(self, wider: float, narrower: float) -> float:
        return min(max(lambda_search.step_between(self.order, wider, narrower), _STEP[0]), _STEP[1])

    def _scale(self) -> float:
        """Return the first factor of λ. The user's loss is taken to be in the target's units."""
        problem = self.problem
        outcomes = problem.validation_outcomes(self.baseline[len(problem.train) :])
        dependence = max(problem.limit.cvm(outcomes) or 0.0, lambda_search.LEAST_CVM)
        unit = problem.link.scale**2 * problem.task.dispersion
        return dependence * unit / (self.order * self._penalty(1.0).value)

    def _penalty(self, strength: float) -> WindowPenalty:
        assert self.config.penalty is not None
        config, rows = replace(self.config.penalty, strength=strength), len(self.problem.train)
        return WindowPenalty(self.problem, config, self.order, self.baseline[:rows])

    def _train(self, strength: float) -> Round:
        scorer = self.trainer.fit(
            replace(self.config, batch_penalty=self._penalty(strength))
        ).scorer
        holding, rows = Holding(self.problem, self.held), self.problem.validation.features
        holding.hold(scorer.margins(holding.probe.rows))
        points, problem = holding.scorecard, self.problem
        if problem.task.is_multiplicative:
            margins = adjusted(scorer, points).margins(problem.train.features)
            points = with_level(problem.schema, points, training_level(problem, margins))
        found = Round(strength, adjusted(scorer, points).margins(rows), points)
        self._models[strength] = scorer, found
        return found

    def _gap(self, validation: Floats) -> float:
        value = self.problem.limit.value(self.problem.validation_outcomes(validation))
        return 0.0 if value is None else self.spec.limit.gap(value)
