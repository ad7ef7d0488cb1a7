"""How large the whole table's clusters are. One part may hold none of the largest."""

from dataclasses import dataclass

import numpy as np

from fairtune.types import Floats, Ints

#: Of each group, so many clusters are kept.
_KEPT = 64
#: The first axis of both arrays: all rows, then the rows with each true label.
_LABELS = (None, 1, 0)


@dataclass(frozen=True)
class ClusterSizes:
    #: (3, k) each group's rows in the table.
    rows: Ints
    #: (3, k, _KEPT) the shares of its weight that its heaviest clusters hold, largest first.
    shares: Floats

    @classmethod
    def of(
        cls, codes: Ints, groups: int, clusters: Ints, labels: Floats, weights: Floats | None
    ) -> "ClusterSizes":
        """Describe one attribute of a whole table, whose rows are in the groups ``codes``."""
        weights = np.ones(len(codes)) if weights is None else weights
        rows, shares = np.zeros((3, groups), np.int64), np.zeros((3, groups, _KEPT))
        for index, label in enumerate(_LABELS):
            kept = (codes >= 0) & (weights > 0) & (label is None or labels == label)
            rows[index] = np.bincount(codes[kept], minlength=groups)
            joint = clusters[kept].astype(np.int64) * groups + codes[kept]
            cells, of_row = np.unique(joint, return_inverse=True)
            heavy = np.bincount(of_row, weights[kept])
            for group in np.flatnonzero(rows[index]):
                own = -np.sort(-heavy[cells % groups == group])
                shares[index, group, : len(own)] = own[:_KEPT] / own.sum()
        return cls(rows, shares)

    def within(self, label: int | None, groups: Ints) -> tuple[Ints, Floats]:
        """Return ``rows`` and ``shares`` for some ``groups``, among the rows with ``label``."""
        index = _LABELS.index(label)
        return self.rows[index, groups], self.shares[index, groups]
