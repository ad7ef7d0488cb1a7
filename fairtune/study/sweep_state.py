"""What the sweep has shown so far, and which arm that favours."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairtune.jobs import JobStorage
from fairtune.results.record import Record
from fairtune.spec.study import StudySpec
from fairtune.study.curves import Curve, Point
from fairtune.training.stored_dataset import StoredDataset
from fairtune.training.trials import Proposal, StudyTrial, complete

#: Where the margin takes nearly all of the limit, the aim stays at this share of it.
_LEAST_AIM = 0.2


@dataclass(frozen=True)
class Arm:
    """One way to trade utility for fairness. Each has a curve of its own."""

    family: str
    penalty: str
    #: Whether the penalty is measured on rows that the model does not fit.
    aside: bool = False

    @classmethod
    def of(cls, proposal: Proposal) -> Arm:
        return cls(proposal.family, proposal.penalty, bool(proposal.params.get("aside")))


class ArmStart(Proposal):
    """A family and a penalty at the reference smoothing, with a first guess at the scale of λ."""

    scale: float


class SweepPlan(Record):
    """What is fixed when the sweep opens."""

    #: Each family's best trial of the first stage, and the family whose trial is the best of all.
    baselines: dict[str, StudyTrial]
    leader: str
    starts: list[ArmStart]
    #: The number of training rows.
    rows: int
    constant_utility: float

    @property
    def baseline(self) -> StudyTrial:
        """The most useful unpenalised model."""
        return self.baselines[self.leader]

    @property
    def gain(self) -> float:
        """How much more useful the baseline is than a constant model."""
        return max(self.baseline.measured.utility - self.constant_utility, 0.0)

    def start_of(self, arm: Arm) -> ArmStart:
        start = next(s for s in self.starts if (s.family, s.penalty) == (arm.family, arm.penalty))
        return start.with_params({"aside": arm.aside} if "aside" in start.params else {})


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

    def __init__(self, spec: StudySpec, plan: SweepPlan, trials: Sequence[StudyTrial]) -> None:
        self.spec, self.plan = spec, plan
        self.trials = sorted((t for t in trials if t.state != "FAIL"), key=lambda t: t.slot)
        self.arms = list(dict.fromkeys(Arm.of(trial.proposal) for trial in self.trials))
        self.curves: dict[Arm, Curve] = {}
        for arm in self.arms:
            points = [point for trial in self.trials_of(arm) if (point := self.point(trial))]
            if points and (origin := self.point(self.plan.baselines[arm.family])):
                self.curves[arm] = Curve.through(origin, points)
        if loss := spec.fairness.max_utility_loss:
            self.spec = spec.with_limit(self._affordable_limit(loss))

    @classmethod
    def read(cls, storage: JobStorage) -> SweepState:
        plan, trials = SweepPlan.from_json(storage.plan("sweep")), storage.trials("sweep")
        return cls(StoredDataset(storage).spec, plan, StudyTrial.parse(trials))

    def point(self, trial: StudyTrial) -> Point | None:
        """Return ``None`` for a trial that is unfinished, failed, collapsed or undefined."""
        model, baseline = trial.details, self.plan.baselines[trial.proposal.family].measured
        if model is None or model.value is None or model.is_collapsed(baseline):
            return None
        gaps = model.signed_gaps(self.spec.target, baseline)
        strength = trial.proposal.strength
        return Point(trial, strength, model.utility, *gaps, model.cvm or 0.0, model.value)

    def baseline_gap(self, arm: Arm) -> float:
        """Return the gap of an arm's unpenalised model, as a positive number to divide by."""
        origin = self.point(self.plan.baselines[arm.family])
        return max(origin.gap if origin else 0.0, 1e-6)

    def trials_of(self, arm: Arm) -> list[StudyTrial]:
        """Return an arm's trials at the reference smoothing, finished or not."""
        return [t for t in self.trials if t.proposal.reference and Arm.of(t.proposal) == arm]

    def aim(self, limit: float) -> Aim:
        """Return the aim for a limit, given as a gap, by the trials nearest to it."""
        trials = [*self.plan.baselines.values(), *complete(self.trials)]
        points = [point for trial in trials if (point := self.point(trial))]
        nearest = sorted(points, key=lambda point: abs(abs(point.gap) - 0.7 * limit))[:3]
        figures = [(p.trial.measured.margin, p.trial.measured.spread) for p in nearest]
        margin, spread = np.median(figures or [(0.0, 0.0)], axis=0)
        return Aim(limit, float(margin), float(spread))

    def expected_utility(self, arm: Arm, gap: float) -> float:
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
        at_stake = max(origin.utility - self.plan.constant_utility, 0.0)
        return float(origin.utility - factor * (1 - wanted) ** 2 - shortfall * at_stake / 2)

    def ranked(self, gap: float) -> list[Arm]:
        """Return the arms that have a curve, the most promising at ``gap`` first."""
        return sorted(self.curves, key=lambda arm: -self.expected_utility(arm, gap))

    def _affordable_limit(self, loss: float) -> float:
        """Return the limit that the trials so far put at a cost of ``loss``."""
        target, baseline = self.spec.target, self.plan.baseline.measured
        top = max(0.0 if baseline.value is None else target.gap(baseline.value), 1e-3)
        gaps = top * np.linspace(0.05, 1, 20)
        affordable = (
            gap
            for gap in gaps.tolist()
            for arm in self.curves
            if self.expected_utility(arm, gap) >= baseline.utility - loss
        )
        gap = next(affordable, top if self.curves else top / 2)
        return target.gap(min(gap + self.aim(gap).margin, 0.99))
