"""Which pairs of groups are compared."""

from dataclasses import dataclass

import numpy as np

from fairtune.types import Floats, Ints

#: Two of a cohort's groups: the less favoured, then the more favoured.
Pair = tuple[int, int]


@dataclass(frozen=True)
class GroupPairs:
    """Every one of ``groups`` groups against every other, both ways round."""

    groups: int

    def __len__(self) -> int:
        return self.groups * (self.groups - 1)

    def ordered(self) -> tuple[Ints, Ints]:
        """Return (p,) the group that may be the less favoured, and (p,) the one that it faces."""
        low, high = np.nonzero(~np.eye(self.groups, dtype=bool))
        return low, high

    def furthest(self, figures: Floats) -> Pair:
        """Return the pair in which the first group's figure falls furthest below the second's."""
        order = np.argsort(figures, kind="stable")
        return int(order[0]), int(order[-1])

    def widest(self, figures: Floats) -> float:
        """Return how far that is."""
        low, high = self.furthest(figures)
        return float(figures[high] - figures[low])
