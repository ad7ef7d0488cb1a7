"""Features that give away one label only, as money recovered does for most bad loans.

Such a feature says nothing about the other rows, so its AUC is modest. It is known by values that
many rows of one label have, and next to none of the other. They are chosen on one half of the rows
and counted on the other half.
"""

import numpy as np

from fairtune.data.dataset import Rows
from fairtune.data.schema import Schema
from fairtune.types import Bools, Floats, Ints

#: The values must be this many times as common with one label as with the other.
_PURE = 100
#: They must cover this share of that label. The far end of an honest feature covers less.
_COVERED = 0.3
#: A number is cut at these quantiles of the other label's rows.
_LEVELS = np.array([0, 0.002, *np.arange(1, 16) / 16, 0.998, 1])


def one_sided(schema: Schema, rows: Rows) -> dict[str, float]:
    """Return such features of labelled rows in random order, each with the share that it covers.

    For a target that is mostly 0, the two labels are none and some.
    """
    numbers = zip(schema.own_numbers, rows.features.numbers.T, strict=False)
    columns = dict([*numbers, *zip(schema.categorical, rows.features.codes.T, strict=True)])
    is_zero = rows.labels == 0
    if not rows.task.is_classification and is_zero.mean() <= 0.5:
        return {}
    shares = {
        name: max(_covered(values, is_zero), _covered(values, ~is_zero))
        for name, values in columns.items()
    }
    return {name: share for name, share in shares.items() if share >= _COVERED}


def _covered(values: Floats | Ints, own: Bools) -> float:
    """Return the share of the ``own`` rows whose values the other rows all but lack, or 0."""
    first, marked = np.arange(len(own)) < len(own) // 2, np.zeros(len(own), bool)
    for taught in (first, ~first):
        if own[taught].all() or not own[taught].any():
            return 0.0
        bins = _bins(values, taught & ~own)
        ours, theirs = (
            np.bincount(bins[taught & side], minlength=bins.max() + 1) / (taught & side).sum()
            for side in (own, ~own)
        )
        marked[~taught] = (ours > _PURE * theirs)[bins[~taught]]
    share = float(marked[own].mean())
    # One row is added, so that a small table does not look pure by chance.
    return share if share >= _PURE * (marked[~own].sum() + 1) / (~own).sum() else 0.0


def _bins(values: Floats | Ints, others: Bools) -> Ints:
    """Blanks have a bin of their own, and so has each category and each value that is a cut."""
    if values.dtype.kind == "i":
        return np.asarray(values + 1, np.int64)
    known = values[others & ~np.isnan(values)]
    cuts = np.unique(np.quantile(known, _LEVELS, method="nearest")) if len(known) else known
    places = np.searchsorted(cuts, values, "left") + np.searchsorted(cuts, values, "right")
    return np.where(np.isnan(values), 0, places + 1)
