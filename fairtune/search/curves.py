"""Monotone curves through one path: the gap, the CvM and the utility against λ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from fairtune.fairness.limit import Limit
from fairtune.training.measurements import PathPoint
from fairtune.types import Floats


@dataclass(frozen=True)
class DecreasingFit:
    """A piecewise-linear function that falls strictly between its knots."""

    x: Floats
    y: Floats
    #: The standard deviation of the points around it.
    scatter: float

    @classmethod
    def fit(cls, x: Floats, y: Floats) -> DecreasingFit:
        """Fit by isotonic regression, with each flat stretch drawn together to its centre."""
        fitted = isotonic_regression(y, increasing=False)
        starts = fitted.blocks[:-1]
        centres = np.add.reduceat(x, starts) / fitted.weights
        return cls(centres, fitted.x[starts], float(np.std(y - fitted.x)))

    def at(self, x: float | Floats) -> Floats:
        return np.asarray(np.interp(x, self.x, self.y))

    def reaching(self, y: float) -> float:
        """Return where the function falls to ``y``, or its nearest end."""
        return float(np.interp(y, self.y[::-1], self.x[::-1]))


@dataclass(frozen=True)
class Curve:
    """All three share one axis, so limit → CvM → λ gives the λ that limit → λ would."""

    #: By λ, from the baseline at λ = 0 to the fairest.
    points: Sequence[PathPoint]
    baseline_gap: float
    #: The axis is log(1 + λ / unit): logarithmic along the path, and finite at the baseline.
    unit: float
    gap: DecreasingFit
    cvm: DecreasingFit
    utility: DecreasingFit

    @classmethod
    def through(cls, limit: Limit, baseline: PathPoint, path: Sequence[PathPoint]) -> Curve:
        points = [baseline, *path[: int(np.argmin([point.gap(limit) for point in path])) + 1]]
        strength, gap, cvm, utility = np.array(
            [(one.strength, one.gap(limit), one.cvm or 0.0, one.utility) for one in points]
        ).T
        unit = path[0].strength / 2
        fits = (DecreasingFit.fit(np.log1p(strength / unit), y) for y in (gap, cvm, utility))
        return cls(points, float(gap[0]), unit, *fits)

    @property
    def least_gap(self) -> float:
        return min(float(self.gap.y[-1]), self.baseline_gap)

    @property
    def least_cvm(self) -> float:
        return float(self.cvm.y[-1])

    def place(self, strength: float) -> float:
        return float(np.log1p(strength / self.unit))

    def strength(self, place: float | Floats) -> Floats:
        return np.asarray(np.expm1(place) * self.unit)

    def place_of_gap(self, gap: float) -> float:
        return 0.0 if gap >= self.baseline_gap else self.gap.reaching(gap)

    def place_of_cvm(self, cvm: float) -> float:
        return 0.0 if cvm >= (self.points[0].cvm or 0.0) else self.cvm.reaching(cvm)

    def gap_at(self, place: float) -> float:
        return max(float(self.gap.at(place)), 0.0) if place else self.baseline_gap

    def utility_at(self, place: float) -> float:
        return float(self.utility.at(place)) if place else self.points[0].utility
