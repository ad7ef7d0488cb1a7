"""The strata within which groups are compared, such as jobs.

They are the user's, and have nothing to do with those by which a table is split.
"""

from dataclasses import dataclass, replace

import numpy as np

from fairtune.types import Bools, Floats, Ints


@dataclass(frozen=True)
class Within:
    columns: tuple[str, ...]
    #: The s strata: each value of the column, or each combination of the columns' values.
    names: tuple[str, ...]
    #: (n,) each row's stratum.
    codes: Ints
    #: Where the rows are a random part of a table, (c, 3) each combination of a stratum, a group
    #: and a true label that the table has, and (c,) its weight. Any label but 0 and 1 is -1.
    table_cells: Ints | None = None
    table_weights: Floats | None = None

    def take(self, rows: Ints | Bools) -> "Within":
        return replace(self, codes=self.codes[rows])

    def of_a_table(self, groups: Ints, labels: Floats, weights: Floats) -> "Within":
        """Record the sizes of the strata, so that a part of these rows will still know them."""
        kinds = np.where(np.isin(labels, (0, 1)), labels, -1).astype(np.int64)
        keys = (self.codes.astype(np.int64) * (groups.max() + 2) + groups + 1) * 3 + kinds + 1
        _, first, cells = np.unique(keys, return_index=True, return_inverse=True)
        table_cells = np.column_stack([self.codes, groups, kinds])[first]
        totals = np.bincount(cells, weights).astype(np.float64)
        return replace(self, table_cells=table_cells, table_weights=totals)

    def alone(self) -> "Within":
        """Return the strata as if these rows were no part of a larger table."""
        return Within(self.columns, self.names, self.codes)

    def table_totals(self, group: int, label: int | None) -> Floats | None:
        """Return (s,) a group's weight in each stratum of the table, among rows with ``label``."""
        if self.table_cells is None or self.table_weights is None:
            return None
        strata, groups, labels = self.table_cells.T
        kept = (groups == group) & (label is None or labels == label)
        return np.bincount(strata[kept], self.table_weights[kept], len(self.names)) * 1.0
