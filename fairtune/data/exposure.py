"""The time at risk. It turns a total into a rate, and is a factor of the row's weight."""

import numpy as np

from fairtune.errors import InputError
from fairtune.tables.numbers import parse_numbers
from fairtune.tables.table import Table
from fairtune.types import Floats


def exposure_of(table: Table, name: str) -> Floats:
    """Return each row's exposure, or ones for new rows that lack the column."""
    if not table.find(name):
        table.source.warn(
            f"{table.source.name} lacks the exposure {name!r}, so its rows count alike."
        )
        return np.ones(len(table))
    exposure = _checked(table, name)
    if (blank := np.isnan(exposure)).any():
        raise InputError(
            f"{table.column(name).at(blank)}, but every row needs its `exposure`. Fill it in, or "
            "leave such rows out with `keep`."
        )
    return exposure


def rates_of(table: Table, totals: Floats, target: str, name: str) -> Floats:
    """Return the ``totals`` per unit of exposure. A row that was never at risk has no rate."""
    if not table.find(name):
        raise InputError(
            f"{target!r} is a total over the exposure {name!r}, which {table.source.name} lacks. "
            "Add that column."
        )
    exposure, column = _checked(table, name), table.column(name)
    if (impossible := (exposure == 0) & (np.abs(totals) > 0)).any():
        raise InputError(
            f"{column.at(impossible)}, but {target!r} is not 0 there, and nothing can happen in an "
            "exposure of 0. Correct it, or leave such rows out with `keep`."
        )
    if (blank := np.isnan(exposure) & ~np.isnan(totals)).any():
        raise InputError(
            f"{column.at(blank)}, but {target!r} is a total that needs its `exposure`. Fill it in, "
            "or leave such rows out with `keep`."
        )
    return np.asarray(totals / np.where(exposure > 0, exposure, np.nan))


def _checked(table: Table, name: str) -> Floats:
    exposure = parse_numbers(table.column(name), table.options.decimal)
    if (bad := (exposure < 0) | (exposure > np.finfo(np.float32).max)).any():
        raise InputError(
            f"{table.column(name).at(bad)}, but an exposure must be a finite number, 0 or more. "
            "Correct it, or leave such rows out with `keep`."
        )
    return exposure
