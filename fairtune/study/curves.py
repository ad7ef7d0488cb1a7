"""Monotone curves through one arm's trials: the gap, the CvM and the utility against λ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from fairtune.training.trials import StudyTrial
from fairtune.types import Floats

#: Two trials' gaps differ by chance up to about this share of the baseline's.
_NOISE_SHARE = 0.15


@dataclass(frozen=True)
class Point:
    """A usable trial, with its gaps as ``Measurements.signed_gaps`` gives them."""

    trial: StudyTrial
    strength: float
    utility: float
    gap: float
    train_gap: float
    cvm: float
    #: The target metric, on its own scale.
    value: float


@dataclass(frozen=True)
class DecreasingFit:
    """A piecewise-linear function that falls strictly between its knots."""

    x: Floats
    y: Floats

    @classmethod
    def fit(cls, x: Floats, y: Floats) -> DecreasingFit:
        """Fit by isotonic regression, with each flat stretch drawn together to its centre."""
        places, position = np.unique(x, return_inverse=True)
        counts = np.bincount(position).astype(float)
        fitted = isotonic_regression(
            np.bincount(position, y) / counts, weights=counts, increasing=False
        )
        starts = fitted.blocks[:-1]
        centres = np.add.reduceat(places * counts, starts) / fitted.weights
        return cls(centres, fitted.x[starts])

    def at(self, x: float | Floats) -> Floats:
        return np.asarray(np.interp(x, self.x, self.y))

    def reaching(self, y: float | Floats) -> Floats:
        """Return where the function falls to ``y``, or its nearest end."""
        return np.asarray(np.interp(y, self.y[::-1], self.x[::-1]))


class Lines:
    """Many piecewise-linear functions, each read at a place of its own, as ``np.interp`` would."""

    def __init__(self, knots: Sequence[tuple[Floats, Floats]]) -> None:
        size = 1 + max(len(x) for x, _ in knots)
        padded = [np.array(one)[:, np.minimum(np.arange(size), len(one[0]) - 1)] for one in knots]
        self._x, self._y = np.stack(padded, axis=1)
        runs, rises = np.diff(self._x), np.diff(self._y)
        self._slopes = np.divide(rises, runs, out=np.zeros_like(runs), where=runs > 0)

    def at(self, places: float | Floats) -> Floats:
        within = np.clip(places, self._x[:, 0], self._x[:, -1])
        piece = np.arange(len(within)), (self._x[:, :-1] <= within[:, None]).sum(axis=1) - 1
        return np.asarray(self._slopes[piece] * (within - self._x[piece]) + self._y[piece])


@dataclass(frozen=True)
class Curve:
    """All three share one axis, so limit → CvM → λ gives the λ that limit → λ would."""

    #: By λ, from the baseline at λ = 0.
    points: Sequence[Point]
    #: The axis is log(1 + λ / unit): logarithmic among the trials, and finite at the baseline.
    unit: float
    gap: DecreasingFit
    cvm: DecreasingFit
    utility: DecreasingFit

    @classmethod
    def through(cls, baseline: Point, points: Sequence[Point]) -> Curve:
        """Fit the side before the gap changes sign or grows again."""
        kept = [baseline]
        for point in sorted(points, key=lambda point: point.strength):
            least = min(earlier.gap for earlier in kept)
            if len(kept) > 2 and point.gap > least + _NOISE_SHARE * baseline.gap:
                if point.gap > min(p.gap for p in points if p.strength >= point.strength):
                    kept.append(point)  # an outlier on the way down
                continue
            kept.append(point)
            if point.gap < 0:
                break
        unit = kept[1].strength / 2 if len(kept) > 1 else 1.0
        return cls._fit(kept, unit)

    @classmethod
    def _fit(cls, points: Sequence[Point], unit: float, shift: float = 0.0) -> Curve:
        strength, gap, cvm, utility = np.array(
            [(p.strength, p.gap + shift, p.cvm, p.utility) for p in points]
        ).T
        x = np.log1p(strength / unit)
        return cls(
            points,
            unit,
            DecreasingFit.fit(x, gap),
            DecreasingFit.fit(x, cvm),
            DecreasingFit.fit(x, utility),
        )

    def resampled(self, random: np.random.Generator, spread: float) -> Curve:
        """Return the curve of a bootstrap sample of the trials.

        All trials share the validation rows, so those rows' error, of standard deviation
        ``spread``, moves the gaps together. The two end trials stay, to keep the range.
        """
        inner = self.points[1:-1]
        drawn = [inner[i] for i in random.integers(len(inner), size=len(inner))] if inner else []
        shift = random.normal(0, spread)
        return self._fit([self.points[0], *drawn, self.points[-1]], self.unit, shift)

    @property
    def least_gap(self) -> float:
        return float(self.gap.y[-1])

    @property
    def least_cvm(self) -> float:
        return float(self.cvm.y[-1])

    def place(self, strength: float) -> float:
        return float(np.log1p(strength / self.unit))

    def strength(self, place: float | Floats) -> Floats:
        return np.asarray(np.expm1(place) * self.unit)

    def place_of_gap(self, gap: float) -> float:
        return 0.0 if gap >= self.points[0].gap else float(self.gap.reaching(gap))

    def place_of_cvm(self, cvm: float) -> float:
        return 0.0 if cvm >= self.points[0].cvm else float(self.cvm.reaching(cvm))


class Resamples:
    """A curve's bootstrap samples, which are read all at once."""

    def __init__(self, curves: Sequence[Curve]) -> None:
        self.curves = curves
        gaps, cvms = [one.gap for one in curves], [one.cvm for one in curves]
        self.gap, self.cvm, self.utility = (
            Lines([(fit.x, fit.y) for fit in fits])
            for fits in (gaps, cvms, [one.utility for one in curves])
        )
        self._by_gap, self._by_cvm = (
            Lines([(fit.y[::-1], fit.x[::-1]) for fit in fits]) for fits in (gaps, cvms)
        )

    def place_of_gap(self, gap: float) -> Floats:
        return self._by_gap.at(gap) * (gap < self.curves[0].points[0].gap)

    def place_of_cvm(self, cvm: float) -> Floats:
        return self._by_cvm.at(cvm) * (cvm < self.curves[0].points[0].cvm)
