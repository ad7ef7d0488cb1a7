"""What the sweep has shown so far, and which arm that favours."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairtune.jobs import TrialRecord
from fairtune.spec.study import StudySpec
from fairtune.study.curves import Curve
from fairtune.training.measurements import Arm, Point, complete
from fairtune.types import Json

#: Where the margin takes nearly all of the limit, the aim stays at this share of it.
_LEAST_AIM = 0.2


@dataclass(frozen=True)
class Aim:
    """The validation gap to aim for: the limit, less the margin that the holdout test needs."""

    limit: float
    margin: float
    #: The standard error of a gap on validation.
    spread: float

    @property
    def confirmable(self) -> bool:
        return self.margin < self.limit

    @property
    def gap(self) -> float:
        return max(self.limit - self.margin, _LEAST_AIM * self.limit)


class SweepState:
    """The sweep's trials by arm, beside each family's baseline."""

    def __init__(self, spec: StudySpec, plan: Json, trials: Sequence[TrialRecord]) -> None:
        self.spec, self.plan = spec, plan
        self.baselines = {name: TrialRecord(**trial) for name, trial in plan["baselines"].items()}
        self.trials = sorted((t for t in trials if t.state != "FAIL"), key=lambda t: t.slot)
        self.arms = list(dict.fromkeys(Arm.of(trial.proposal) for trial in self.trials))
        self.curves: dict[Arm, Curve] = {}
        for arm in self.arms:
            points = [point for trial in self.of(arm) if (point := self.point(trial))]
            if points and (origin := self.point(self.baselines[arm.family])):
                self.curves[arm] = Curve.through(origin, points)

    @property
    def baseline(self) -> TrialRecord:
        """The most useful unpenalised model."""
        return self.baselines[self.plan["leader"]]

    def point(self, trial: TrialRecord) -> Point | None:
        return Point.of(self.spec, trial, self.baselines[trial.proposal["family"]].details)

    def of(self, arm: Arm) -> list[TrialRecord]:
        """Return an arm's trials at the reference smoothing, finished or not."""
        return [t for t in self.trials if t.proposal["reference"] and Arm.of(t.proposal) == arm]

    def aim(self, limit: float) -> Aim:
        """Return the aim for a limit on the scale of ``as_gap``, by the trials nearest to it."""
        trials = [*self.baselines.values(), *complete(self.trials)]
        points = [point for trial in trials if (point := self.point(trial))]
        nearest = sorted(points, key=lambda point: abs(abs(point.gap) - 0.7 * limit))[:3]
        figures = [(p.trial.details["margin"], p.trial.details["spread"]) for p in nearest]
        margin, spread = np.median(figures or [(0.0, 0.0)], axis=0)
        return Aim(limit, float(margin), float(spread))

    def promise(self, arm: Arm, gap: float) -> float:
        """Return the utility that an arm promises at a gap, even from two or three trials.

        Utility falls about as the square of the gap closed. The trials nearest to ``gap`` count
        most, and an arm pays for the distance that it has not yet shown that it can go.
        """
        curve = self.curves[arm]
        origin, *points = curve.points
        if gap >= origin.gap or origin.gap <= 0:
            return origin.utility
        shares = np.array([point.gap / origin.gap for point in points])
        costs = np.array([origin.utility - point.utility for point in points])
        closed, wanted = np.clip(1 - shares, 0, 1) ** 2, gap / origin.gap
        weights = closed / (0.1 + np.abs(shares - wanted)) ** 2
        factor = weights @ costs / max(weights @ closed, 1e-9)
        shortfall = max(0.0, curve.least_gap / origin.gap - wanted)
        at_stake = max(origin.utility - self.plan["constant_utility"], 0.0)
        return float(origin.utility - factor * (1 - wanted) ** 2 - shortfall * at_stake / 2)

    def ranked(self, gap: float) -> list[Arm]:
        """Return the arms that have a curve, the most promising at ``gap`` first."""
        return sorted(self.curves, key=lambda arm: -self.promise(arm, gap))
