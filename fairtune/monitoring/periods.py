"""Which period each row is in, and the periods' order."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fairtune import size_limits
from fairtune.errors import InputError
from fairtune.tables import text
from fairtune.tables.dates import read_dates
from fairtune.tables.table import Table
from fairtune.types import Ints

_MOST = 1000
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class Periods:
    names: list[str]
    #: (n,) index into ``names``.
    codes: Ints
    #: What to say if they came out of order.
    disorder: str | None = None


def _in_time(names: Sequence[str], table: Table) -> list[int] | None:
    """Return the order of names that are dates, or that differ only in their numbers."""
    dates = read_dates(text.strings(names), table.options.date_order)[0].values
    if np.isfinite(dates).all():
        return list(np.argsort(dates, kind="stable").tolist())
    if len({_DIGITS.sub("0", name).casefold() for name in names}) > 1:
        return None
    # A year counts most wherever it stands, as in "Q4 2023".
    numbers = [sorted(_DIGITS.findall(name), key=lambda one: len(one) != 4) for name in names]
    return sorted(range(len(names)), key=lambda index: list(map(int, numbers[index])))


def _first_misplaced(names: Sequence[str], order: Sequence[int] | None) -> str | None:
    for place, index in enumerate(order or ()):
        if place != index:
            return f"The periods are out of order: {names[place]!r} comes before {names[index]!r}."
    return None


def by_table(tables: Sequence[Table]) -> Periods:
    """Each table is a period, in the order given."""
    paths = [Path(table.source.name) for table in tables]
    names = [path.name for path in paths]
    if len(set(names)) < len(names):
        shared = os.path.commonpath([path.absolute().parent for path in paths])
        names = [str(path.absolute().relative_to(shared)) for path in paths]
    if len(set(names)) < len(names):
        names = [f"table {number}" for number in range(1, len(names) + 1)]
    bare = [re.sub(r"(\.[a-z]+)+$", "", name, flags=re.IGNORECASE) for name in names]
    disorder = _first_misplaced(names, _in_time(bare, tables[0]))
    remedy = "They are taken as given. Give the files oldest first, in the same order every time."
    codes = np.repeat(np.arange(len(tables)), list(map(len, tables)))
    return Periods(names, codes, disorder and f"{disorder} {remedy}")


def by_column(tables: Sequence[Table], name: str) -> Periods:
    """Each value of a column is a period, in the order of time if the values show it."""
    places: dict[str, int] = {}
    names: list[str] = []
    parts = []
    for table in tables:
        if not table.find(name):
            raise InputError(f"`period` names {name!r}, which {table.source.name} does not have.")
        column = table.raw(name)
        if (blank := (column.codes < 0) | column.rows_with(column.blank)).any():
            raise InputError(f"{column.at(blank)}. Give every row its period.")
        remedy = "Choose a column of months or quarters."
        size_limits.enforce(len(column.values), _MOST, "periods", f"The column {name!r}", remedy)
        keys = column.keys.to_pylist()
        for key, spelt in zip(keys, column.texts.to_pylist(), strict=True):
            if places.setdefault(key, len(names)) == len(names):
                names.append(spelt)
        parts.append(np.array([places[key] for key in keys])[column.codes])
    codes, order = np.concatenate(parts), _in_time(names, tables[0])
    if order is None:
        unclear = (
            f"The values of {name!r} do not show their order in time, so they are taken as they "
            f"first appear: {text.listing(names, 4)}. Write them like 2024-01."
        )
        return Periods(names, codes, unclear)
    disorder = _first_misplaced(names, order)
    return Periods(
        [names[index] for index in order],
        np.argsort(order)[codes],
        disorder and f"{disorder} They are taken in the order of time.",
    )
