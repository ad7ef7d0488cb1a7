"""Populations whose true fairness metrics are known exactly, for testing confidence bounds.

Every score is a standard normal plus a shift for its group, and rows above 0 are selected. Clusters
and weights change how a sample is drawn and leave the population as it is.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import expit, ndtr, ndtri

from fairtune.metrics import Outcomes, Sensitive
from fairtune.metrics.cluster_sizes import ClusterSizes
from fairtune.types import Floats, Ints

_GRID = np.linspace(-8, 8, 8001)
_DENSITY = np.exp(-(_GRID**2) / 2) / np.exp(-(_GRID**2) / 2).sum()


def _attribute(codes: Ints, count: int, reference: int | None = None) -> Sensitive:
    names = tuple(map(str, range(count)))
    return Sensitive("group", names, codes, (True,) * count, reference=reference)


def _of_rates(
    metric: str, rates: Floats | tuple[float, ...], reference: int | None = None
) -> float:
    low, high = min(rates), max(rates)
    if reference is not None:
        low, high = np.delete(rates, reference).min(), rates[reference]
    return float(low / high if metric == "impact_ratio" else high - low)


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
    selected rows are sampled a fifth as often and weigh five times as much.

    ``scores``: ``skewed`` ones are probabilities that crowd near 1; ``decisions`` are 0 or 1.
    """

    sizes: tuple[int, ...]
    rates: tuple[float, ...]
    clusters: Clusters | None = None
    weights: Literal["random", "informative"] | None = None
    scores: Literal["skewed", "decisions"] | None = None
    reference: int | None = None

    def _shown(self, scores: Floats) -> Floats:
        if self.scores == "skewed":
            return np.asarray(expit(3 + 2 * scores))
        return (scores > 0) * 1.0 if self.scores == "decisions" else scores

    def truth(self, metric: str) -> float:
        shares, rates = np.array(self.sizes) / sum(self.sizes), np.array(self.rates)
        if metric == "smd":
            scores = self._shown(_GRID + ndtri(rates)[:, None])
            means = scores @ _DENSITY
            variance = shares @ (scores - shares @ means) ** 2 @ _DENSITY
            return _of_rates(metric, means / np.sqrt(variance), self.reference)
        if metric == "cvm" and self.scores == "decisions":
            mean = shares @ rates
            return float(shares @ (rates - mean) ** 2 / (mean - mean**2))
        cdfs = ndtr(_GRID - ndtri(self.rates)[:, None])
        if metric == "ks_gap":
            return float(np.ptp(cdfs, axis=0).max())
        if metric == "cvm":
            overall = shares @ cdfs
            return float(6 * np.trapezoid(shares @ (cdfs - overall) ** 2, overall))
        return _of_rates(metric, self.rates, self.reference)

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
        sensitive = (_attribute(codes, count, self.reference),)
        outcomes = Outcomes(
            self._shown(scores), scores > 0, sensitive, weights=weights, clusters=clusters
        )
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


@dataclass(frozen=True)
class LargeClusters:
    """The holdout of a table whose clusters are single rows, but for a few of 150 rows.

    The small ones select both groups alike, and the large ones only the second.
    """

    clusters: int
    large_share: float = 0.002

    def truth(self, metric: str) -> float:
        large = 150 * self.large_share / (150 * self.large_share + 1 - self.large_share)
        return _of_rates(metric, (0.5 - large / 2, 0.5 + large / 2))

    def draw(self, random: np.random.Generator) -> Outcomes:
        large = random.random(self.clusters) < self.large_share
        clusters = np.repeat(np.arange(self.clusters), np.where(large, 150, 1))
        codes = random.integers(2, size=len(clusters))
        selected = random.random(len(codes)) < np.where(large[clusters], codes, 0.5)
        sizes = ClusterSizes.of(codes, 2, clusters, np.full(len(codes), np.nan), None)
        sensitive = (replace(_attribute(codes, 2), cluster_sizes=sizes),)
        table = Outcomes(selected * 1.0, selected, sensitive, clusters=clusters)
        return table.take((random.random(self.clusters) < 0.2)[clusters])


@dataclass(frozen=True)
class Estimated:
    """Groups that are known only by calibrated probabilities, but for a ``recorded`` share.

    The linear estimate is right unless ``lean`` raises the scores of people who look like the last
    group, whichever they are in, or ``boldness`` makes the probabilities too sure of themselves.
    """

    sizes: tuple[int, ...]
    rates: tuple[float, ...]
    #: The smaller, the nearer the probabilities are to 0 and 1.
    vagueness: float = 1.0
    recorded: float = 0.0
    lean: float = 0.0
    boldness: float = 1.0
    #: How many times as often a row is recorded if it is selected, and if it is in the last group.
    favour: tuple[float, float] = (1.0, 1.0)
    #: How many identical rows each person has.
    repeats: int = 1

    def truth(self, metric: str) -> float:
        if not self.lean:
            return Groups(self.sizes, self.rates, reference=0).truth(metric)
        many = replace(self, sizes=tuple(100 * size for size in self.sizes), recorded=1.0)
        many = replace(many, favour=(1.0, 1.0), repeats=1)
        drawn = many.draw(np.random.default_rng(0))
        codes = drawn.sensitive[0].recorded
        assert codes is not None
        return _of_rates(metric, np.bincount(codes, drawn.selected) / np.bincount(codes), 0)

    def draw(self, random: np.random.Generator) -> Outcomes:
        rows, count = sum(self.sizes), len(self.sizes)
        chances = random.dirichlet(self.vagueness * np.array(self.sizes) / rows, rows)
        true, drawn = (random.random((2, rows, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=2)
        scores = ndtri(self.rates)[true] + self.lean * chances[:, -1] + random.normal(size=rows)
        stated = chances**self.boldness
        chance = (
            self.recorded * self.favour[0] ** (scores > 0) * self.favour[1] ** (true == count - 1)
        )
        recorded = np.where(random.random(rows) < chance, true, -1)
        attribute = replace(
            _attribute(drawn, count, reference=0),
            probabilities=stated / stated.sum(axis=1, keepdims=True),
            recorded=recorded if self.recorded else None,
        )
        outcomes = Outcomes(scores, scores > 0, (attribute,))
        if self.repeats == 1:
            return outcomes
        people = np.repeat(np.arange(rows), self.repeats)
        return replace(outcomes.take(people), clusters=people)


@dataclass(frozen=True)
class Applicants:
    """A whole table. A label is favourable when the score, with noise, is above ``hurdle``."""

    groups: Groups
    hurdle: float = 0.0
    noise: float = 0.7
    #: The share of rows that lack a label at random, and the score under which all do.
    unlabelled: float = 0.0
    refused_under: float = -np.inf

    def truth(self, metric: str) -> float:
        if metric not in ("eo_gap", "eodds_gap"):
            return self.groups.truth(metric)
        # Midpoints, so that no point of the grid lies on the threshold.
        scores = (_GRID[:-1] + _GRID[1:]) / 2
        density = np.exp(-((scores - ndtri(self.groups.rates)[:, None]) ** 2) / 2)
        favourable = ndtr((scores - self.hurdle) / self.noise)
        within = (favourable,) if metric == "eo_gap" else (favourable, 1 - favourable)
        return max(
            _of_rates(metric, density @ (chance * (scores > 0)) / (density @ chance))
            for chance in within
        )

    def draw(self, random: np.random.Generator) -> Outcomes:
        table = self.groups.draw(random)
        scores, rows = table.scores, len(table.scores)
        labels = scores + self.noise * random.normal(size=rows) > self.hurdle
        known = (random.random(rows) >= self.unlabelled) & (scores >= self.refused_under)
        return replace(table, labels=np.where(known, labels, np.nan))
