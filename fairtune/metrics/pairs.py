"""Which pairs of groups are compared."""

from dataclasses import dataclass

import numpy as np

from fairtune.types import Floats, Ints

#: Two of a cohort's groups: the less favoured, then the more favoured.
Pair = tuple[int, int]


@dataclass(frozen=True)
class GroupPairs:
    """Each of ``groups`` groups against the ``reference``, or else against every other."""

    groups: int
    reference: int | None = None

    def __len__(self) -> int:
        return (self.groups if self.reference is None else 1) * (self.groups - 1)

    @property
    def least_gap(self) -> float:
        """Some pair is always on the wrong side of parity, unless there is a reference."""
        return 0.0 if self.reference is None else -np.inf

    def ordered(self) -> tuple[Ints, Ints]:
        """Return (p,) the group that may be the less favoured, and (p,) the one that it faces."""
        if self.reference is not None:
            others = np.delete(np.arange(self.groups), self.reference)
            return others, np.full_like(others, self.reference)
        low, high = np.nonzero(~np.eye(self.groups, dtype=bool))
        return low, high

    def furthest(self, figures: Floats) -> Pair:
        """Return the pair in which the first group's figure falls furthest below the second's."""
        order = np.argsort(figures, kind="stable")
        if self.reference is not None:
            return int(order[order != self.reference][0]), self.reference
        return int(order[0]), int(order[-1])
