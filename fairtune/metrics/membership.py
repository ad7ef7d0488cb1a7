"""How rows belong to groups. Every figure by group is taken through this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairtune.types import Bools, Floats, Ints


@dataclass(frozen=True)
class Membership:
    """Each of m rows is in one of k groups, with a weight."""

    #: (m,) each row's group.
    codes: Ints
    groups: int
    weights: Floats
    #: (m,) numbered from 0. Rows of one cluster are not independent of each other.
    clusters: Ints | None
    #: Whether the rows are independent and count the same.
    plain: bool

    @cached_property
    def totals(self) -> Floats:
        """(k,) each group's weight."""
        return self.sums(self.weights)

    @cached_property
    def sizes(self) -> Floats:
        """(k,) how many equally weighted rows each group's rows are worth, by Kish's formula."""
        return self.totals**2 / self.sums(self.weights**2)

    def sums(self, values: Floats) -> Floats:
        """Add up (m,) ``values`` by group."""
        return np.bincount(self.codes, values, self.groups).astype(np.float64)

    def means(self, values: Floats | Bools) -> Floats:
        """Return each group's weighted mean of (m,) ``values``."""
        return self.sums(self.weights * values) / self.totals

    def histograms(self, bins: Ints, count: int) -> Floats:
        """Return (k, count) the share of each group's weight in each of the rows' (m,) ``bins``."""
        cells = np.bincount(self.codes * count + bins, self.weights, self.groups * count)
        return np.asarray(cells.reshape(self.groups, count) / self.totals[:, None])
