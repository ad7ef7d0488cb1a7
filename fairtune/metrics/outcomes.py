"""What every metric is computed from: a model's answers for some rows, and who those rows are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairtune.types import Bools, Floats, Ints, Task

#: Joins the names of attributes, and of groups, in a combination.
JOIN = " & "


@dataclass(frozen=True)
class Sensitive:
    """One sensitive column, or the combination of all of them, for some rows."""

    name: str
    groups: tuple[str, ...]
    #: (n,) index into ``groups``; -1 where the value is unknown.
    codes: Ints
    #: For each group, whether the target covers it. Fixed before training, from the whole table.
    #: All false for a combination that is only reported.
    in_target: tuple[bool, ...]
    #: (n,) for a continuous attribute that is used directly, NaN where unknown. Its ``groups``
    #: are then ranges that serve the report's tables alone.
    values: Floats | None = None

    @classmethod
    def joined(cls, parts: Sequence[Sensitive]) -> Sensitive:
        """Return one attribute for the rows of several parts, in turn."""
        values = [part.values for part in parts if part.values is not None]
        codes = np.concatenate([part.codes for part in parts])
        return replace(parts[0], codes=codes, values=np.concatenate(values) if values else None)

    @property
    def targeted(self) -> bool:
        """Whether the target and the penalty cover this attribute."""
        return any(self.in_target)

    def target_codes(self) -> Ints:
        """Return ``codes`` with -1 also for the groups that the target leaves out."""
        return np.where(np.array([*self.in_target, False])[self.codes], self.codes, -1)

    def take(self, rows: Ints | Bools) -> Sensitive:
        values = None if self.values is None else self.values[rows]
        return replace(self, codes=self.codes[rows], values=values)


@dataclass(frozen=True)
class Outcomes:
    """Scores and decisions, with all that is needed to judge them. Every array is (n,)."""

    #: Higher is more favourable. A probability, a regression output, or the decision as 0 or 1.
    scores: Floats
    selected: Bools
    sensitive: tuple[Sensitive, ...]
    #: 1 for favourable and 0 otherwise, or the regression target. An audit may have none, or NaN.
    labels: Floats | None = None
    task: Task = "classification"
    weights: Floats | None = None
    #: Rows with the same number are not independent of each other.
    clusters: Ints | None = None

    def take(self, rows: Ints | Bools) -> Outcomes:
        return Outcomes(
            self.scores[rows],
            self.selected[rows],
            tuple(attribute.take(rows) for attribute in self.sensitive),
            None if self.labels is None else self.labels[rows],
            self.task,
            None if self.weights is None else self.weights[rows],
            None if self.clusters is None else self.clusters[rows],
        )

    def scored(self) -> Outcomes:
        """Return the rows that have a finite score. Today's model may lack some."""
        finite = np.isfinite(self.scores)
        return self if finite.all() else self.take(finite)

    def row_weights(self) -> Floats:
        """Return ``weights`` as float64, or ones."""
        if self.weights is None:
            return np.ones(len(self.scores))
        return np.asarray(self.weights, dtype=np.float64)

    def having(self, label: int | None) -> Bools:
        """Mark the rows that count and have the true ``label``; ``None`` is any label."""
        counted = self.row_weights() > 0
        if label is None:
            return counted
        if self.labels is None or self.task == "regression":
            return np.zeros_like(counted)
        return counted & np.equal(self.labels, label)
