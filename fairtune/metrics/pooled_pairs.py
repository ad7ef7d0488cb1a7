"""Two groups' comparison within strata, pooled with Mantel and Haenszel's weights.

A stratum counts as n₁ · n₂ / (n₁ + n₂). The difference of the two means that this gives is also a
regression's coefficient of the group, with a fixed effect for each stratum.

In other words, every two people of different groups who share a stratum are compared, with the
weight 1 / (n₁ + n₂). A random part of a table holds the same share of such couples in every
stratum, so it takes that weight from the whole table. With its own, it would all but leave out the
small strata, in which it seldom has both groups.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairtune.metrics.membership import Membership
from fairtune.metrics.pairs import GroupPairs, Pair
from fairtune.metrics.within import Within
from fairtune.types import Bools, Floats, Ints

#: With fewer rows of a group in the shared strata, the figures would be those of one or two people.
FEWEST_ROWS = 3


@dataclass(frozen=True)
class PooledPair:
    """The r rows of two groups in the s strata that hold both."""

    #: Two of a cohort's groups. A reference is the second.
    groups: Pair
    #: (r,) positions among the cohort's rows.
    rows: Ints
    #: (r,) 0 in the first group and 1 in the second.
    sides: Ints
    weights: Floats
    #: (r,) each row's place in ``strata``, which is (s,) indices into the strata's names.
    places: Ints
    strata: Ints
    #: (s,) n₁ + n₂.
    sizes: Floats

    @cached_property
    def totals(self) -> Floats:
        """(s, 2) each group's weight in each stratum."""
        return self.sums(1.0)

    @cached_property
    def couple_weights(self) -> Floats:
        """(s,) what a couple of two rows of weight 1 counts. All couples add up to 1."""
        return np.asarray(1 / self.sizes / (self.totals.prod(axis=1) / self.sizes).sum())

    @cached_property
    def stratum_weights(self) -> Floats:
        """(s,) each stratum's share of the comparison."""
        return np.asarray(self.couple_weights * self.totals.prod(axis=1))

    @cached_property
    def shares(self) -> Floats:
        """(r,) each row's share of its group's pooled mean."""
        facing = self.totals[self.places, 1 - self.sides]
        return np.asarray(self.weights * facing * self.couple_weights[self.places])

    @property
    def effective_sizes(self) -> Floats:
        """(2,) how many equal rows each group's are worth, by Kish's formula."""
        return np.asarray(1 / np.bincount(self.sides, self.shares**2, 2))

    def sums(self, values: Floats | Bools | float) -> Floats:
        """Return (s, 2) the weighted sums of (r,) ``values``."""
        cells = np.bincount(2 * self.places + self.sides, self.weights * values)
        return cells.reshape(-1, 2).astype(np.float64)

    def means(self, values: Floats | Bools) -> Floats:
        """Return (2,) the pooled means of some values of the cohort's rows."""
        return np.bincount(self.sides, self.shares * values[self.rows], 2).astype(np.float64)

    def swapped(self) -> "PooledPair":
        return replace(self, groups=(self.groups[1], self.groups[0]), sides=1 - self.sides)

    def only(self, place: int) -> "PooledPair":
        """Return the comparison within one of the strata."""
        kept = self.places == place
        return replace(
            self,
            rows=self.rows[kept],
            sides=self.sides[kept],
            weights=self.weights[kept],
            places=np.zeros(kept.sum(), np.intp),
            strata=self.strata[[place]],
            sizes=self.sizes[[place]],
        )


def pooled_pairs(
    members: Membership, pairs: GroupPairs, within: Within, groups: Ints, label: int | None
) -> dict[Pair, PooledPair | None]:
    """Return each pair that is compared, once. It is ``None`` if too few rows share a stratum.

    Args:
        members: A cohort's rows.
        pairs: Which of its groups are compared.
        within: The strata of those rows.
        groups: The attribute's number for each of the groups.
        label: The true label that the rows have, if the cohort is limited to one.
    """
    count, found = len(within.names), dict[Pair, PooledPair | None]()
    rows_of = [np.flatnonzero(members.codes == group) for group in range(members.groups)]
    own = [np.bincount(within.codes[rows], members.weights[rows], count) for rows in rows_of]
    known = [within.table_totals(group, label) for group in groups]
    sizes = [mine if whole is None else whole for mine, whole in zip(own, known, strict=True)]
    for first, second in zip(*(side.tolist() for side in pairs.ordered()), strict=True):
        if (second, first) in found:
            continue
        shared = (own[first] > 0) & (own[second] > 0)
        rows = np.concatenate([rows_of[first], rows_of[second]])
        rows = rows[shared[within.codes[rows]]]
        pair = PooledPair(
            (first, second),
            rows,
            (members.codes[rows] == second).astype(np.intp),
            members.weights[rows],
            (np.cumsum(shared) - 1)[within.codes[rows]],
            np.flatnonzero(shared),
            (sizes[first] + sizes[second])[shared] * 1.0,
        )
        found[first, second] = (
            pair if np.bincount(pair.sides, minlength=2).min() >= FEWEST_ROWS else None
        )
    return found
