"""The bounds of comparisons that are pooled over strata.

A pooled contrast is a sum over the couples who share a stratum. Two couples are independent unless
they share a row or a cluster, so the variance is the sum of the products of all couples that do
(Aronow, Samii and Assenova, 2015). That needs no variance within a stratum, and so it serves for a
few large strata and for thousands of two people alike.
"""

from dataclasses import dataclass, replace

import numpy as np

from fairtune.bounds.effective_size import Scale, cluster_counts
from fairtune.bounds.mean_bounds import MeanBounds
from fairtune.bounds.means import Errors, Means
from fairtune.bounds.protocol import FOLLOWED, Contrasts
from fairtune.metrics.cohorts import Cohort
from fairtune.metrics.pairs import Pair
from fairtune.metrics.pooled_pairs import PooledPair
from fairtune.types import Floats, Ints


def _couples(pair: PooledPair, residuals: Floats, units: Ints) -> tuple[Floats, Floats]:
    """Return what the couples add to the errors of the two means.

    The first array, (u, 2), adds up the couples that each unit is part of. Its squares count twice
    what two units have in common, which the second array, (2, 2), holds.
    """
    keys, cells = np.unique(units * len(pair.strata) + pair.places, return_inverse=True)
    unit, place = np.divmod(keys, len(pair.strata))
    sums, weights = (
        np.bincount(2 * cells + pair.sides, one, 2 * len(keys)).reshape(-1, 2).astype(np.float64)
        for one in (pair.weights * residuals, pair.weights)
    )
    facing, factors = weights[:, ::-1], pair.couple_weights
    inner = factors[place, None] * sums * facing
    touched = sums * pair.totals[place, ::-1] + facing * pair.sums(residuals)[place]
    by_cell = factors[place, None] * touched - inner
    by_unit = np.column_stack([np.bincount(unit, column) for column in by_cell.T])

    def products(first: Floats, second: Floats) -> Floats:
        """Return (2, 2, s) each stratum's sums of the products of two columns."""
        return np.array([[np.bincount(place, a * b) for b in second.T] for a in first.T])

    mixed = products(sums, facing)
    every = products(sums, sums) * products(facing, facing) + mixed * mixed.transpose(1, 0, 2)
    return by_unit.astype(np.float64), every @ factors**2 - 2 * inner.T @ inner


class PooledEstimator:
    """Estimates the pooled means of (m,) ``values``. ``unit_errors`` is as in ``Means.of``."""

    def __init__(self, cohort: Cohort, values: Floats, unit_errors: Floats | None) -> None:
        assert cohort.within is not None
        self._cohort, self._values, clusters = cohort, values, cohort.outcomes.clusters
        units: Ints = np.arange(len(cohort.outcomes.scores))
        if clusters is not None:
            units = np.unique(clusters, return_inverse=True)[1]
        self._units, self._unseen = units[cohort.rows], cluster_counts(cohort)[1]
        self._common = None if unit_errors is None else np.bincount(units, unit_errors) * 1.0
        # A stray row differs from the others of its stratum, and not from those of all strata.
        highest, lowest = np.full((2, len(cohort.within.names)), -np.inf)
        np.maximum.at(highest, cohort.within.codes, values)
        np.maximum.at(lowest, cohort.within.codes, -values)
        self._ranges, self._spread = highest + lowest, float(values.std())
        self._ends = np.array([[values.min()], [values.max()]])

    def means(self, pair: PooledPair) -> Means:
        return self._means(pair, max(float(self._ranges.max()), 2 * self._spread))

    def means_of_one(self, pair: PooledPair) -> Means:
        """Return the means within a single stratum, whose stray row is like its own rows."""
        return self._means(pair, float(self._ranges[pair.strata[0]]) or 2 * self._spread)

    def _means(self, pair: PooledPair, widest: float) -> Means:
        means, groups = pair.means(self._values), list(pair.groups)
        present, units = np.unique(self._units[pair.rows], return_inverse=True)
        errors, twice = _couples(pair, self._values[pair.rows] - means[pair.sides], units)
        covariances = errors.T @ errors - twice
        if (common := self._common) is not None:
            shared = np.outer(means, errors.T @ common[present])
            covariances += np.outer(means, means) * (common @ common) - shared - shared.T
        shares = np.bincount(2 * units + pair.sides, pair.shares, 2 * len(present)).reshape(-1, 2)
        unseen = self._unseen[groups]
        # The errors of either group's mean are seen only through the rows of both.
        counts = np.full(2, max(1 / ((shares**2).sum(axis=0) + unseen).max(), 1))
        found = Means.padded(
            means,
            Errors(covariances, (errors**2).T @ errors),
            sizes=pair.effective_sizes,
            units=counts,
            furthest=np.minimum(np.abs(self._ends - means).max(axis=0), widest),
            spread=self._spread,
            unseen_clusters=unseen,
            unseen_shares=self._cohort.unseen_shares[groups],
        )
        # Yates's continuity correction: half a row of each group.
        return replace(found, slack=found.slack + found.stray / 2)


@dataclass(frozen=True)
class PooledBounds:
    """Each pair of groups has strata of its own, and so bounds of its own."""

    parts: dict[Pair, MeanBounds]

    @property
    def comparisons(self) -> int:
        return sum(part.comparisons for part in self.parts.values())

    @property
    def worst_pair(self) -> Pair:
        gaps = [part.gap for part in self.parts.values()]
        groups = list(self.parts)[int(np.nanargmax(gaps))]
        low, high = self.parts[groups].worst_pair
        return groups[low], groups[high]

    def upper(self, scale: float = 1.0) -> tuple[float, Pair]:
        found = [(*part.upper(scale), groups) for groups, part in self.parts.items()]
        bound, (low, high), groups = max(found)
        return bound, (groups[low], groups[high])

    def lower(self, alpha: float, scale: float = 1.0) -> float:
        return max(part.lower(alpha, scale) for part in self.parts.values())

    def contrasts(self, scale: Scale, random: np.random.Generator) -> Contrasts:
        scales = np.broadcast_to(scale, np.shape(scale) or max(map(max, self.parts)) + 1)
        found = [part.contrasts(scales[list(two)], random) for two, part in self.parts.items()]
        found.sort(key=lambda one: -float((one.estimates + one.margins).max()))
        return Contrasts.joined(found[:FOLLOWED])
