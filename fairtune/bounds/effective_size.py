"""Effective sample sizes: what weights, strata and clusters do to the precision of a rate."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import stdtrit

from fairtune.bounds.proportions import Pairs, z_score
from fairtune.metrics.cohorts import Cohort
from fairtune.metrics.membership import Membership
from fairtune.types import Bools, Floats, Ints

#: How many times as many rows: one figure, or (k,) one for each group.
Scale: TypeAlias = Floats | float
#: A cluster is large at this many times the weight of the lightest that ``ClusterSizes`` keeps.
_LARGE = 2.0


def t_score(alpha: float, units: Floats | float) -> Floats:
    """Return the quantile that replaces z when a variance is estimated from ``units`` clusters."""
    return -np.asarray(stdtrit(np.maximum(np.asarray(units) - 1, 1), alpha))


@dataclass(frozen=True)
class Cells:
    """Rows gathered by cluster and group. Without clusters, each row is a cell."""

    #: (m,) each row's cell.
    of_row: Ints
    #: (cells,) each cell's group, and its cluster.
    groups: Ints
    clusters: Ints
    #: (cells,) each cell's share of its group's weight.
    shares: Floats
    #: (k,) how many equally heavy clusters each group's clusters are worth.
    counts: Floats

    @classmethod
    def of(cls, members: Membership) -> "Cells":
        if members.clusters is None:
            rows = np.arange(len(members.codes))
            return cls(
                rows,
                members.codes,
                rows,
                members.weights / members.totals[members.codes],
                members.sizes,
            )
        of_row, groups, clusters, weights = members.by_cluster()
        shares = weights / members.totals[groups]
        return cls(of_row, groups, clusters, shares, 1 / np.bincount(groups, shares**2))

    def errors(self, members: Membership, values: Floats | Bools) -> Floats:
        """Return (cells,) what each cell adds to the error of its group's mean of ``values``."""
        residuals = members.weights * (values - members.means(values)[members.codes])
        return np.bincount(self.of_row, residuals) / members.totals[self.groups]

    def variances(self, errors: Floats) -> Floats:
        """Return (k,) the variances of the groups' means."""
        return np.bincount(self.groups, errors**2).astype(np.float64)

    def covariances(self, errors: Floats) -> Floats:
        """Return (k, k) the covariances of the groups' means."""
        from scipy.sparse import csr_array

        table = csr_array((errors, (self.clusters, self.groups)))
        return np.asarray((table.T @ table).toarray())


def cluster_counts(cohort: Cohort) -> tuple[Floats, Floats]:
    """Return (k,) how many equal clusters each group rests on, and (k,) what the part lacks.

    A part may hold fewer of the table's large clusters than its size would lead one to expect, and
    then shows nothing of their noise. It lacks the sum of the squared shares that they would have.
    A weighted row is a cluster of its own.
    """
    members, known = cohort.members, cohort.attribute.cluster_sizes
    unseen = np.zeros(members.groups)
    if members.clusters is None and known is None:
        return members.sizes, unseen
    cells = Cells.of(members)
    if known is not None:
        rows, shares = known.within(cohort.label, cohort.groups)
        sampled = np.minimum(members.sums(np.ones(len(members.codes))) / np.maximum(rows, 1), 1)
        large = _LARGE * shares[:, -1]
        expected = (shares**2 * (shares > large[:, None])).sum(axis=1) / sampled
        seen = cells.shares**2 * (cells.shares > (large / sampled)[cells.groups])
        unseen = np.maximum(expected - np.bincount(cells.groups, seen, members.groups), 0)
    counts = np.minimum(1 / (1 / cells.counts + unseen), members.sizes)
    return np.maximum(counts, 1), unseen


@dataclass(frozen=True)
class Rates:
    """k groups' rates, each as precise as a rate from ``sizes`` independent rows."""

    rates: Floats
    sizes: Floats
    #: (k, k) between the estimates; ``None`` when no groups share clusters.
    correlations: Floats | None = None
    #: (k,) how far the strata without rows could move each rate.
    slack: Floats | float = 0.0

    @classmethod
    def of(cls, cohort: Cohort, hits: Bools, alpha: float) -> "Rates":
        """Estimate the share of ``hits`` by group, for bounds at the level ``alpha``."""
        members = cohort.members
        rates, sizes = members.means(hits), members.sizes
        if (members.plain and cohort.sample is None) or not len(rates):
            return cls(rates, sizes)
        cells = Cells.of(members)
        errors = cells.errors(members, hits)
        variances, binomial = cells.variances(errors), rates * (1 - rates)
        # Kish's size is too large when the heavy rows are the unusual ones.
        seen = np.divide(binomial, variances, out=sizes.copy(), where=variances * binomial > 0)
        sizes = np.maximum(np.minimum(sizes, seen), 1)
        counts, unseen = cluster_counts(cohort)
        if members.clusters is None:
            if cohort.sample is not None:
                sizes = np.maximum(sizes, binomial / cohort.sample.variances(members, hits))
            # The heavy rows that are missing may be nearer a rate of a half, with more variance.
            lacking = unseen / np.maximum(4 * binomial, 0.5)
            sizes = np.maximum(sizes / (1 + sizes * lacking), 1)
            return cls(rates, sizes, slack=cohort.unseen_shares * np.maximum(rates, 1 - rates))

        # A few clusters can look alike by luck. Add one that is as unlike them as can be and use
        # Student's t, but never count a group as fewer rows than it has clusters.
        padded = variances * counts / np.maximum(counts - 1, 1e-9)
        padded += np.maximum(rates, 1 - rates) ** 2 * (counts**-2 + unseen)
        cautious = binomial / padded * (z_score(alpha) / t_score(alpha, counts)) ** 2
        sizes = np.minimum(sizes, np.maximum(cautious, counts))
        # The padding may weaken a correlation that narrows the bounds, not one that widens them.
        covariances = cells.covariances(errors)
        helpful, harmful = np.outer(padded, padded), np.outer(variances, variances) + 1e-300
        scale = np.sqrt(np.where(covariances > 0, helpful, harmful))
        # The large clusters that are missing may give to one group what they take from another.
        missing = np.maximum(rates, 1 - rates) * np.sqrt(unseen / padded)
        return cls(rates, sizes, np.maximum(covariances / scale - np.outer(missing, missing), -1))

    def pairs(self, low: Ints, high: Ints, scale: Scale = 1.0) -> Pairs:
        """Return the pairs of groups given, as if there were ``scale`` times as many rows."""
        sizes = np.maximum(self.sizes * scale, 1)
        shared = np.zeros(len(low)) if self.correlations is None else self.correlations[low, high]
        slack = np.broadcast_to(self.slack / scale, sizes.shape)
        return Pairs(
            self.rates[low],
            sizes[low],
            self.rates[high],
            sizes[high],
            shared,
            slack[low],
            slack[high],
        )
