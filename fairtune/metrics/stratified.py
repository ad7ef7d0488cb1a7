"""The precision of a part that was drawn from a table stratum by stratum.

A group's rate is Σ share · rate over its strata. The rates come from the part, but the shares come
from the whole table, so the differences between the strata add only the table's noise.
"""

from dataclasses import dataclass

import numpy as np

from fairtune.metrics.membership import Membership
from fairtune.metrics.outcomes import Outcomes
from fairtune.metrics.strata import Strata
from fairtune.types import Bools, Floats, Ints


@dataclass(frozen=True)
class StratifiedSample:
    #: Its ``codes`` are those of a cohort's m rows.
    strata: Strata
    #: (s,) the whole part's rows that have a weight, the sum of their weights, and of the squares.
    rows: Ints
    weights: Floats
    squares: Floats

    @classmethod
    def of(cls, outcomes: Outcomes, rows: Ints) -> "StratifiedSample | None":
        if (strata := outcomes.strata) is None:
            return None
        weights, count = outcomes.row_weights(), len(strata)
        return cls(
            strata.take(rows),
            np.bincount(strata.codes[weights > 0], minlength=count),
            np.bincount(strata.codes, weights, count).astype(np.float64),
            np.bincount(strata.codes, weights**2, count).astype(np.float64),
        )

    def unseen_shares(self, attribute: str, label: int | None, groups: Ints) -> Floats:
        """Return (k,) the share of each of ``groups`` that is in strata with no row in the part."""
        strata = self.strata
        weights = strata.weights * (label is None or strata.labels == label)
        if attribute not in strata.attributes:
            return np.full(len(groups), weights[self.rows == 0].sum() / weights.sum())
        codes = strata.groups[:, strata.attributes.index(attribute)] + 1
        unseen, whole = (
            np.bincount(codes, part, groups.max(initial=0) + 2)[groups + 1]
            for part in (weights * (self.rows == 0), weights)
        )
        return np.asarray(unseen / np.where(whole > 0, whole, 1))

    def growth(self, holdout_ratio: float) -> Floats:
        """Return (s,) how many rows the holdout has for each of the part's."""
        holdout = self.strata.holdout if self.strata.holdout.any() else self.rows
        planned = holdout * holdout_ratio * self.rows.sum() / holdout.sum()
        # A stratum that the holdout lacks is taken at its worst, which costs more than one row's.
        return np.asarray(np.where(planned > 0, planned, 0.25) / np.maximum(self.rows, 1))

    def variances(self, members: Membership, hits: Bools, growth: Floats | None = None) -> Floats:
        """Return (k,) the variances of the groups' rates, with ``growth`` times the rows."""
        joint = self.strata.codes.astype(np.int64) * members.groups + members.codes
        keys, cell = np.unique(joint, return_inverse=True)
        stratum, group = np.divmod(keys, members.groups)
        weights = members.weights
        rows, totals, squares, found, found_squares = (
            np.bincount(cell, values)
            for values in (None, weights, weights**2, weights * hits, weights**2 * hits)
        )
        rates = found / totals
        offsets = rates - members.means(hits)[group]

        # As in Kish's size, heavy rows may be the unusual ones even if the part does not show it.
        seen = found_squares * (1 - 2 * rates) + squares * rates**2
        within = np.maximum(seen, squares * rates * (1 - rates)) * rows / np.maximum(rows - 1, 1)
        # A few rows can agree by luck, so add half a row that does not.
        within += squares / (rows + 1) * (1 - 2 * rates) ** 2 / 2
        # The table does not tell how much of a stratum is in the cohort, if only some of it is.
        filled = totals / self.weights[stratum]
        within += squares * offsets**2 * (1 - filled)

        table = self.strata.squares[stratum] / self.strata.weights[stratum] ** 2
        sampled = table * self.weights[stratum] ** 2 / self.squares[stratum]
        leaning = np.maximum(2 * offsets * (found_squares - squares * rates), 0)
        between = squares * offsets**2 * filled + leaning
        more = 1.0 if growth is None else growth[stratum]
        parts = within / more + between * np.minimum(sampled, 1 / more)
        return np.asarray(np.bincount(group, parts, members.groups) / members.totals**2)
