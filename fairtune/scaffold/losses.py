"""Recognising a target of counts or of costs, and the column of its time at risk."""

import re
from collections.abc import Sequence

import numpy as np

from fairtune.scaffold.template import Draft
from fairtune.tables import text
from fairtune.tables.kinds import kind_of
from fairtune.tables.numbers import read_numbers
from fairtune.tables.table import Table
from fairtune.types import Floats

_EXPOSURE = re.compile(
    r"exposure|(^|[\W_])expos?($|[\W_])|^expp?[\W_]?days|(time|days|months|years)[\W_]?at[\W_]?risk"
    r"|(policy|person|patient|vehicle|car|earned)[\W_]?(years|months|days)",
    re.I,
)
_COUNT = re.compile(r"count|claim|^n[\W_]|num|nb|visits|events|accidents", re.I)
#: No more whole numbers than this may as well be the codes of labels.
_FEW = 5
#: Whole numbers whose typical size is above this are amounts, and not counts.
_LARGEST_COUNT = 20
#: With this share of zeros, the zeros are more than the lower end of a scale.
_MANY_ZEROS = 0.2


def guess_loss(draft: Draft, table: Table, offered: Sequence[str]) -> None:
    """Set ``loss`` and ``exposure`` for a regression. ``offered`` columns have no role yet."""
    keys = draft.keys
    if "favourable" in keys or not len(values := _numbers(table, keys["target"])):
        return
    exposures = [name for name in offered if _EXPOSURE.search(name) and len(_numbers(table, name))]
    is_likely = bool(exposures or keys.get("exposure") or _COUNT.search(keys["target"]))
    if "loss" not in keys and (found := _loss_for(values, is_likely=is_likely)):
        draft.set("loss", *found)
    if not exposures or "exposure" in keys:
        return
    if keys.get("loss") not in ("poisson", "tweedie"):
        reason = "If the target is a total over this time at risk, set it. It is then no feature."
        draft.suggest("exposure", exposures[0], reason)
        return
    reason = (
        "Taken for the time at risk: the target is a total over it, and predictions are per unit "
        "of it. If the target is a rate already, write `weight` in place of `exposure`."
    )
    draft.set("exposure", exposures[0], reason)
    if "features" not in keys:
        draft.extend("drop", exposures[1:], f"{text.listing(exposures[1:])}: an exposure too.")


def _numbers(table: Table, name: str) -> Floats:
    """Return a column's known values, if they are all numbers and none is negative."""
    column = table.column(name)
    if kind_of(column, table.options) != "number":
        return np.empty(0)
    values = column.per_row(read_numbers(column, table.options.decimal).values)
    return np.empty(0) if (values < 0).any() else values[np.isfinite(values)]


def _loss_for(values: Floats, *, is_likely: bool) -> tuple[str, str] | None:
    """Return a loss and the reason. ``is_likely`` tells that the columns' names suggest counts."""
    distinct, is_whole = len(np.unique(values)), not (values % 1).any()
    has_zeros = bool(np.mean(values == 0) >= _MANY_ZEROS)
    if distinct <= 2 or (distinct <= _FEW and not (is_likely and has_zeros)):
        return None
    is_count = is_whole and np.median(values[values > 0]) <= _LARGEST_COUNT
    if is_count and (has_zeros or is_likely):
        return "poisson", "The target looks like a count. If it holds labels, set `favourable`."
    if has_zeros:
        return "tweedie", "The target is often 0 and otherwise an amount, as a cost of claims is."
    return None
