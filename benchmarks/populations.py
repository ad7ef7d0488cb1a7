"""Populations whose true fairness metrics are known exactly, for testing confidence bounds.

Every score is a standard normal plus a shift for its group, and rows above 0 are selected. Clusters
and weights change how a sample is drawn and leave the population as it is.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri

from fairtune.metrics import Outcomes, Sensitive
from fairtune.types import Floats, Ints

_GRID = np.linspace(-8, 8, 8001)


@dataclass(frozen=True)
class Clusters:
    """``nested``: a cluster holds one group. ``shared``: it moves all its groups alike.
    ``opposed``: what it gives to one group it takes from the next."""

    count: int
    kind: Literal["nested", "shared", "opposed"]
    #: The share of the scores' variance that lies between clusters.
    correlation: float = 0.5

    def draw(self, codes: Ints, random: np.random.Generator) -> tuple[Ints, Floats]:
        """Return each row's cluster and its standard normal noise."""
        numbers = random.integers(self.count, size=len(codes))
        if self.kind == "nested":
            numbers += self.count * codes
        common = random.standard_normal(numbers.max() + 1)[numbers]
        if self.kind == "opposed":
            common *= 1 - 2 * (codes % 2)
        own = random.standard_normal(len(codes))
        return numbers, np.sqrt(self.correlation) * common + np.sqrt(1 - self.correlation) * own


@dataclass(frozen=True)
class Groups:
    """``weights``: ``random`` ones are log-normal; with ``informative`` ones, the first group's
    selected rows are sampled a fifth as often and weigh five times as much."""

    sizes: tuple[int, ...]
    rates: tuple[float, ...]
    clusters: Clusters | None = None
    weights: Literal["random", "informative"] | None = None

    def truth(self, metric: str) -> float:
        if metric == "impact_ratio":
            return min(self.rates) / max(self.rates)
        cdfs = ndtr(_GRID - ndtri(self.rates)[:, None])
        if metric == "ks_gap":
            return float(np.ptp(cdfs, axis=0).max())
        if metric == "cvm":
            shares = np.array(self.sizes) / sum(self.sizes)
            overall = shares @ cdfs
            return float(6 * np.trapezoid(shares @ (cdfs - overall) ** 2, overall))
        return max(self.rates) - min(self.rates)

    def draw(self, random: np.random.Generator) -> Outcomes:
        rows, count = sum(self.sizes), len(self.sizes)
        codes = random.choice(count, rows, p=np.array(self.sizes) / rows)
        clusters, noise = None, random.standard_normal(rows)
        if self.clusters:
            clusters, noise = self.clusters.draw(codes, random)
        scores = ndtri(self.rates)[codes] + noise
        weights, kept = None, np.ones(rows, dtype=bool)
        if self.weights == "random":
            weights = random.lognormal(size=rows)
        elif self.weights == "informative":
            weights = np.where((codes == 0) & (scores > 0), 5.0, 1.0)
            kept = random.random(rows) < 1 / weights
        attribute = Sensitive("group", tuple(map(str, range(count))), codes, (True,) * count)
        outcomes = Outcomes(scores, scores > 0, (attribute,), weights=weights, clusters=clusters)
        return outcomes.take(kept)


@dataclass(frozen=True)
class Continuous:
    """An attribute and a score that are jointly normal, the attribute also cut into quarters."""

    rows: int
    correlation: float
    clusters: Clusters | None = None

    def truth(self, metric: str) -> float:
        if metric == "cvm":
            return float(3 / np.pi * np.arcsin((1 + self.correlation**2) / 2) - 0.5)
        top_quarter = ndtri(0.75 + (np.arange(2000) + 0.5) / 8000)
        # By symmetry the outer quarters are furthest apart at a score of 0.
        shifts = self.correlation * top_quarter / np.sqrt(1 - self.correlation**2)
        return float(2 * ndtr(shifts).mean() - 1)

    def draw(self, random: np.random.Generator) -> Outcomes:
        values, noise = random.standard_normal((2, self.rows))
        codes, clusters = np.searchsorted(ndtri([0.25, 0.5, 0.75]), values), None
        if self.clusters:
            clusters, noise = self.clusters.draw(codes, random)
        scores = self.correlation * values + np.sqrt(1 - self.correlation**2) * noise
        attribute = Sensitive("value", ("1", "2", "3", "4"), codes, (True,) * 4, values)
        return Outcomes(scores, scores > 0, (attribute,), clusters=clusters)
