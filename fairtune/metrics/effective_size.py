"""What weights and clusters do to the precision of a group's rate: effective sample sizes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from fairtune.metrics.membership import Membership
from fairtune.metrics.proportions import Pairs, z_score
from fairtune.types import Bools, Floats, Ints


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
    #: (k,) how many equally heavy clusters each group's clusters are worth.
    counts: Floats

    @classmethod
    def of(cls, members: Membership) -> "Cells":
        if members.clusters is None:
            rows = np.arange(len(members.codes))
            return cls(rows, members.codes, rows, members.sizes)
        count = members.groups
        keys, of_row = np.unique(members.clusters * count + members.codes, return_inverse=True)
        squares = np.bincount(keys % count, np.bincount(of_row, members.weights) ** 2)
        return cls(of_row, keys % count, keys // count, members.totals**2 / squares)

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


@dataclass(frozen=True)
class Rates:
    """k groups' rates, each as precise as a rate from ``sizes`` independent rows."""

    rates: Floats
    sizes: Floats
    #: (k, k) between the estimates; ``None`` when no groups share clusters.
    correlations: Floats | None = None

    @classmethod
    def of(cls, members: Membership, hits: Bools, alpha: float) -> "Rates":
        """Estimate the share of ``hits`` by group, for bounds at the level ``alpha``."""
        rates, sizes = members.means(hits), members.sizes
        if members.plain or not len(rates):
            return cls(rates, sizes)
        cells = Cells.of(members)
        errors = cells.errors(members, hits)
        variances, binomial = cells.variances(errors), rates * (1 - rates)
        # Kish's size is too large when the heavy rows are the unusual ones.
        seen = np.divide(binomial, variances, out=sizes.copy(), where=variances * binomial > 0)
        sizes = np.maximum(np.minimum(sizes, seen), 1)
        if members.clusters is None:
            return cls(rates, sizes)

        # A few clusters can look alike by luck. Add one that is as unlike them as can be and use
        # Student's t, but never count a group as fewer rows than it has clusters.
        padded = variances * cells.counts / np.maximum(cells.counts - 1, 1e-9)
        padded += (np.maximum(rates, 1 - rates) / cells.counts) ** 2
        cautious = binomial / padded * (z_score(alpha) / t_score(alpha, cells.counts)) ** 2
        sizes = np.minimum(sizes, np.maximum(cautious, cells.counts))
        # The padding may weaken a correlation that narrows the bounds, not one that widens them.
        covariances = cells.covariances(errors)
        helpful, harmful = np.outer(padded, padded), np.outer(variances, variances) + 1e-300
        scale = np.sqrt(np.where(covariances > 0, helpful, harmful))
        return cls(rates, sizes, covariances / scale)

    def pairs(self, low: Ints, high: Ints, scale: float = 1.0) -> Pairs:
        """Return the pairs of groups given, as if there were ``scale`` times as many rows."""
        sizes = np.maximum(self.sizes * scale, 1)
        shared = np.zeros(len(low)) if self.correlations is None else self.correlations[low, high]
        return Pairs(self.rates[low], sizes[low], self.rates[high], sizes[high], shared)
