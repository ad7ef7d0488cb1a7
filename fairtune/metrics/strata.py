"""What the whole table says about the rows that one part of it was drawn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from fairtune.tasks import Task
from fairtune.types import Bools, Floats, Ints

#: The label of a stratum whose rows have none, and of one whose rows have a regression target.
UNLABELLED, MEASURED = -1, 2


class Attribute(Protocol):
    """What strata need of a sensitive attribute: its name, and (n,) each row's group."""

    @property
    def name(self) -> str: ...

    @property
    def codes(self) -> Ints: ...


@dataclass(frozen=True)
class Strata:
    """A stratum is a combination of groups with a label. A part is a random sample of each.

    Only ``codes`` is about the part's n rows. The rest is about the table's s strata.
    """

    #: (n,) each row's stratum.
    codes: Ints
    #: The names of a attributes, and (s, a) each stratum's group in them, -1 where unknown.
    attributes: tuple[str, ...]
    groups: Ints
    #: (s,) 1, 0, ``UNLABELLED`` or ``MEASURED``.
    labels: Ints
    #: (s,) the table's rows that have a weight, the sum of their weights, and of their squares.
    rows: Ints
    weights: Floats
    squares: Floats
    #: (s,) how many of those rows are in the holdout.
    holdout: Floats

    @classmethod
    def of(
        cls, sensitive: Sequence[Attribute], labels: Floats, task: Task, weights: Floats | None
    ) -> "Strata":
        """Describe a whole table, none of which is held out yet. Missing ``labels`` are NaN."""
        kinds = np.where(
            np.isnan(labels), UNLABELLED, labels if task.is_classification else MEASURED
        )
        columns = np.column_stack([*(one.codes for one in sensitive), kinds]).astype(np.int64)
        codes = np.zeros(len(labels), np.int64)
        for column in columns.T:
            joint = codes * (column.max() + 2) + column + 1
            _, first, codes = np.unique(joint, return_index=True, return_inverse=True)
        weights = np.ones(len(codes)) if weights is None else np.asarray(weights, np.float64)
        return cls(
            codes,
            tuple(one.name for one in sensitive),
            columns[first, :-1],
            columns[first, -1],
            np.bincount(codes[weights > 0], minlength=len(first)),
            np.bincount(codes, weights).astype(np.float64),
            np.bincount(codes, weights**2).astype(np.float64),
            np.zeros(len(first)),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def holding_out(self, rows: Ints | Bools) -> "Strata":
        """Record which of the table's rows are the holdout's."""
        return replace(self, holdout=np.bincount(self.codes[rows], minlength=len(self)) * 1.0)

    def take(self, rows: Ints | Bools) -> "Strata":
        return replace(self, codes=self.codes[rows])

    def standing_for(self, weights: Floats | None) -> Floats:
        """Return (n,) how much of the table each row stands for, given the user's ``weights``."""
        weights = np.ones(len(self.codes)) if weights is None else weights
        present = np.bincount(self.codes, weights, len(self))
        return np.asarray(weights * (self.weights / np.where(present > 0, present, 1))[self.codes])
