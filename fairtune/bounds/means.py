"""Bounds on differences and ratios of groups' means, where no binomial distribution applies."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from fairtune.bounds.effective_size import Scale, cluster_counts, t_score
from fairtune.bounds.proportions import least_holding
from fairtune.metrics.cohorts import Cohort
from fairtune.types import Bools, Floats, Ints

#: A whole cluster is taken to lie at most this many standard deviations from the rest.
_FURTHEST_CLUSTER = 2.0
#: The furthest score that is assumed of a model that does not exist yet, in standard deviations.
_FURTHEST_ROW = 3.0


class Errors(NamedTuple):
    """``Means.covariances`` and ``Means.cubes``, as the rows at hand show them."""

    covariances: Floats
    cubes: Floats


@dataclass(frozen=True)
class Means:
    """One estimate of k groups' means. Strata are ignored, which can only widen a bound."""

    means: Floats
    #: (k, k) Σ uᵢuⱼ and Σ uᵢ²uⱼ over the errors u of the independent rows or clusters.
    covariances: Floats
    cubes: Floats
    #: (k,) how many of those each mean rests on.
    units: Floats
    #: (k,) the error of one more, as unlike the rest as any that was seen.
    stray: Floats
    #: (k,) how far the strata without rows could move each mean.
    slack: Floats

    @classmethod
    def of(
        cls, cohort: Cohort, values: Floats | Bools, unit_errors: Floats | None = None
    ) -> list["Means"]:
        """Return each estimate of the means of (m,) ``values``.

        If they are in an estimated unit, ``unit_errors`` is what each of the outcomes' n rows adds
        to its relative error.
        """
        from scipy.sparse import csr_array

        members, values = cohort.members, np.asarray(values, dtype=np.float64)
        clusters, rows = cohort.outcomes.clusters, len(cohort.rows)
        unit: Ints = np.arange(len(cohort.outcomes.scores))
        if clusters is not None:
            unit = np.unique(clusters, return_inverse=True)[1]
        gather = csr_array(
            (np.ones(rows), (unit[cohort.rows], np.arange(rows))), shape=(unit.max() + 1, rows)
        )
        units, unseen = cluster_counts(cohort)
        centres = members.means(values)
        furthest = np.maximum(values.max() - centres, centres - values.min())
        found = []
        for means, errors in zip(members.estimates(values), members.errors(values), strict=True):
            table = gather @ errors
            covariances = (table.T @ table).toarray()
            if unit_errors is not None:
                common = np.bincount(unit, unit_errors)
                shared = np.outer(means, table.T @ common)
                covariances += np.outer(means, means) * (common @ common) - shared - shared.T
            padded = cls.padded(
                means,
                Errors(covariances, (table.power(2).T @ table).toarray()),
                sizes=members.sizes,
                units=units,
                furthest=furthest,
                spread=float(values.std()),
                unseen_clusters=unseen,
                unseen_shares=cohort.unseen_shares,
            )
            found.append(padded)
        return found

    @classmethod
    def padded(
        cls,
        means: Floats,
        errors: Errors,
        *,
        sizes: Floats,
        units: Floats,
        furthest: Floats,
        spread: float,
        unseen_clusters: Floats,
        unseen_shares: Floats,
    ) -> "Means":
        """Add to the errors that a sample shows those that it may hide.

        Args:
            means: (k,) the estimates.
            errors: What the sample shows.
            sizes: (k,) how many equal rows each mean rests on.
            units: (k,) how many equal clusters it rests on.
            furthest: (k,) how far from it one more row could lie.
            spread: The standard deviation of all values.
            unseen_clusters: (k,) what the part lacks, as in ``cluster_counts``.
            unseen_shares: (k,) as in ``Cohort``.
        """
        typical = np.minimum(furthest, _FURTHEST_CLUSTER * spread)
        stray = np.maximum(furthest / sizes, typical / units)
        # The large clusters that are missing may give to one group what they take from another.
        missing = np.sqrt(unseen_clusters) * typical
        opposed = 2 * np.diag(missing**2) - np.outer(missing, missing)
        few = np.sqrt(units / np.maximum(units - 1, 0.5))
        covariances = errors.covariances * np.outer(few, few) + opposed
        return cls(means, covariances, errors.cubes, units, stray, unseen_shares * furthest)

    @classmethod
    def exact(cls, means: Floats) -> "Means":
        """Return means whose errors are of no interest."""
        zeros = np.zeros(len(means))
        return cls(means, np.diag(zeros), np.diag(zeros), zeros + 1, zeros, zeros)

    @classmethod
    def alike(
        cls, mean: float, spread: float, sizes: Floats, correlations: Floats | None
    ) -> "Means":
        """Return the means of groups of these sizes, whose values have one mean and spread."""
        zeros = np.zeros(len(sizes))
        shared = np.eye(len(sizes)) if correlations is None else correlations
        covariances = spread**2 * shared / np.sqrt(np.outer(sizes, sizes))
        stray = spread * _FURTHEST_ROW / sizes
        return cls(zeros + mean, covariances, np.diag(zeros), sizes, stray, zeros)

    def scaled(self, scale: Scale) -> "Means":
        """Return the same estimates from ``scale`` times as many rows."""
        scale = np.broadcast_to(scale, self.means.shape)
        both = np.outer(scale, scale)
        return replace(
            self,
            covariances=self.covariances / np.sqrt(both),
            cubes=self.cubes / both,
            units=self.units * scale,
            stray=self.stray / scale,
            slack=self.slack / scale,
        )

    def variances(self, low: Ints, high: Ints, ratio: Floats | float = 1.0) -> Floats:
        """Return the variances of ratio · high − low."""
        own = np.diag(self.covariances) + self.stray**2
        variances = ratio**2 * own[high] + own[low] - 2 * ratio * self.covariances[low, high]
        return np.asarray(np.maximum(variances, 1e-100))

    def _slopes(self, low: Ints, high: Ints, ratio: Floats | float = 1.0) -> Floats:
        """Return how fast those grow as that contrast rises: its third cumulant over its second."""
        cubes = self.cubes
        third = ratio**3 * (cubes[high, high] + self.stray[high] ** 3)
        third += 3 * ratio * (cubes[low, high] - ratio * cubes[high, low])
        third += self.stray[low] ** 3 - cubes[low, low]
        return np.asarray(np.maximum(third, 0) / self.variances(low, high, ratio))

    def reach(self, low: Ints, high: Ints, alpha: float, ratio: Floats | float = 1.0) -> Floats:
        """Return how far the upper bound of ratio · high − low lies above its estimate.

        With skewed values, a sample that errs low also has too low a variance. So the variance is
        taken at the bound, as in a score test: d = t · √(variance + slope · d).
        """
        quantiles = t_score(alpha, self.units)
        quantile = np.maximum(quantiles[low], quantiles[high])
        growth = quantile**2 * self._slopes(low, high, ratio) / 2
        reach = growth + np.sqrt(growth**2 + quantile**2 * self.variances(low, high, ratio))
        return np.asarray(reach + self.slack[low] + ratio * self.slack[high])

    def difference_upper(self, low: Ints, high: Ints, alpha: float) -> Floats:
        """Return one-sided upper bounds for high − low, each wrong with probability ``alpha``."""
        return self.means[high] - self.means[low] + self.reach(low, high, alpha)

    def ratio_lower(self, low: Ints, high: Ints, alpha: float) -> Floats:
        """Return one-sided lower bounds for low / high, by Fieller's method."""

        def holds(x: Floats) -> Bools:
            ratio = 1 / x - 1
            room = self.means[low] - ratio * np.maximum(self.means[high], 0)
            return np.asarray(room > self.reach(low, high, alpha, ratio))

        return 1 / least_holding(holds, len(low)) - 1

    def ratio_upper(self, low: Ints, high: Ints, alpha: float) -> Floats:
        with np.errstate(divide="ignore"):
            return 1 / self.ratio_lower(high, low, alpha)

    def equality_p_values(self, first: Ints, second: Ints) -> Floats:
        """Return the two-sided level at which the bounds of a difference reach 0."""
        above = self.means[first] > self.means[second]
        low, high = np.where(above, first, second), np.where(above, second, first)
        apart = self.means[low] - self.means[high] - self.slack[low] - self.slack[high]
        apart = np.maximum(apart, 0)
        errors = np.sqrt(self.variances(low, high) + self._slopes(low, high) * apart)
        freedom = np.maximum(np.minimum(self.units[low], self.units[high]) - 1, 1)
        return np.asarray(2 * stdtr(freedom, -apart / errors))

    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        """Return the ends of each mean's own interval, with ``alpha`` beyond each end."""
        errors = np.sqrt(np.diag(self.covariances) + self.stray**2)
        reach = t_score(alpha, self.units) * errors + self.slack
        return self.means - reach, self.means + reach
