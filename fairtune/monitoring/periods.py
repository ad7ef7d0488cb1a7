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
from fairtune.tables.dates import FIRST_YEAR, MONTH_NAME, MONTHS, read_dates
from fairtune.tables.table import Table
from fairtune.types import Ints

_MOST = 1000
_DIGITS = re.compile(r"\d+")
_MONTH = re.compile(rf"(?<![a-z]){MONTH_NAME}(?![a-z])")
#: What stands before the digits of a year, as in FY23, and before those of its part, as in Q3.
_YEAR_MARK = re.compile(r"(?:\b[fc]y|year|['’]) ?$")
_PART_MARK = re.compile(r"(?:\b(?:[qhmwpst]|wk|cw|qtr)|quarter|half|month|week|period) ?$")


@dataclass(frozen=True)
class Periods:
    names: list[str]
    #: (n,) index into ``names``.
    codes: Ints
    #: What to say if they came out of order.
    disorder: str | None = None


def _full_year(year: int) -> int:
    return year if year > 99 else FIRST_YEAR + (year - FIRST_YEAR) % 100


def _year_places(words: Sequence[str], numbers: Sequence[Sequence[str]]) -> list[int]:
    """Return which of a name's numbers could be its year. ``words`` are the text around them."""
    columns = list(zip(*numbers, strict=True))
    places = range(len(columns))
    if sure := [
        at for at in places if {*map(len, columns[at])} == {4} or _YEAR_MARK.search(words[at])
    ]:
        return sure[:1]
    if len(columns) != 2:
        return []
    marked = [at for at in places if _PART_MARK.search(words[at])]
    if words[1] in ("q", "h") and {*map(len, columns[0])} == {1}:  # as in 3Q23
        marked = [0]

    def could_be_year(at: int) -> bool:
        years = {_full_year(int(year)) for year in columns[at]}
        has_parts = marked == [1 - at] if marked else max(map(int, columns[1 - at])) <= 12
        follow_on = max(years) - min(years) < len(years)
        return {*map(len, columns[at])} == {2} and has_parts and follow_on

    return list(filter(could_be_year, places))


def _in_time(names: Sequence[str], table: Table) -> list[int] | None:
    """Return the order of names that are dates, or that differ only in their months and numbers.

    The year counts most wherever it stands, as in "Q4 2023", "11/23" and "Q3 FY23". The answer is
    ``None`` where the names do not show their order.
    """
    dates = read_dates(text.strings(names), table.options.date_order)[0].values
    if np.isfinite(dates).all():
        return list(np.argsort(dates, kind="stable").tolist())
    lowered = [name.casefold().replace("_", " ") for name in names]
    names = [_MONTH.sub(lambda m: f" m{MONTHS.index(m['name']) + 1} ", one) for one in lowered]
    if len({tuple(_DIGITS.split(name)) for name in names}) > 1:
        return None
    words, numbers = _DIGITS.split(names[0]), list(map(_DIGITS.findall, names))

    def order(year: int | None) -> list[int]:
        keys = [
            [0 if year is None else _full_year(int(own[year])), *map(int, own)] for own in numbers
        ]
        return sorted(range(len(names)), key=keys.__getitem__)

    if places := _year_places(words, numbers):
        return order(places[0]) if order(places[0]) == order(places[-1]) else None
    # Without a year, January may follow December, and 01/12 may be a day or a month.
    is_of_calendar = names != lowered or (len(words) == 3 and words[1] in ("/", ".", "-"))
    return None if is_of_calendar and order(None) != list(range(len(names))) else order(None)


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
