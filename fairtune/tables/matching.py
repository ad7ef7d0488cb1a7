"""Finding the values that a setting names: ``missing``, ``recode``, ``keep`` and ``favourable``."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtune.errors import InputError, suggest
from fairtune.spec.table import TableOptions, Value, ValueRange
from fairtune.tables import text
from fairtune.tables.column import Column
from fairtune.tables.dates import parse_dates, read_dates
from fairtune.tables.numbers import parse_numbers
from fairtune.tables.text import Arrow
from fairtune.types import Bools, Ints


def _spelt(values: Sequence[Value]) -> Arrow:
    return text.tidy(text.strings(map(text.spell, values)))


def find_values(column: Column, values: Sequence[Value]) -> Ints:
    """Return for each of the column's values which of ``values`` it is, or -1."""
    spelt = _spelt(values)
    exact = text.index_in(column.texts, spelt)
    alike = text.index_in(column.keys, text.keys_of(spelt, codes=column.apart))
    return np.where(exact >= 0, exact, alike)


def absent_values(column: Column, values: Sequence[Value]) -> list[str]:
    """Return those of ``values`` that the column does not hold."""
    spelt = _spelt(values)
    keys = text.keys_of(spelt, codes=column.apart)
    present = text.among(keys, column.keys) | text.among(spelt, column.texts)
    return list(spelt.filter(~present).to_pylist())


def require_values(column: Column, values: Sequence[Value], key: str) -> None:
    """Refuse a setting that names a value which the column does not hold."""
    if absent := absent_values(column, values):
        commonest = column.texts.take(np.argsort(-column.counts, kind="stable")[:1000])
        known = list(dict.fromkeys(commonest.to_pylist()))
        advice = suggest(absent[0], known) if known else "The column is empty."
        if advice.startswith("Did") and len(known) <= 8:
            advice = f"It holds {text.listing(known)}. {advice}"
        raise InputError(
            f"`{key}` names {text.shown(absent[0])}, which does not occur in column "
            f"{column.name!r} of {column.source.name}. {advice}"
        )


def mark_missing(column: Column, values: Sequence[Value]) -> Column:
    return column.without(find_values(column, values) >= 0) if values else column


def recode(column: Column, renames: Mapping[str, Value]) -> Column:
    """Return the column with values renamed. A value renamed to nothing is missing."""
    found = find_values(column, list(renames))
    if not (found >= 0).any():
        return column
    new = _spelt(list(renames.values())).take(pa.array(found, mask=found < 0))
    texts = pc.coalesce(new, column.texts)
    distinct = pc.unique(texts)
    codes = np.append(text.index_in(texts, distinct), -1).astype(np.int32)[column.codes]
    return replace(column, codes=codes, values=distinct).without(text.matches(distinct, "^$"))


def within(column: Column, bounds: ValueRange, options: TableOptions) -> Bools:
    """Tell which rows lie within ``bounds``. Missing values do not."""
    ends = [bounds.min, bounds.max]
    if any(isinstance(end, str) for end in ends):
        values = parse_dates(column, options.date_order)
        low, high = (_day(end) if isinstance(end, str) else None for end in ends)
        if high is not None and len(str(bounds.max)) == len("2000-01-01"):
            high = float(np.nextafter(high + 1, 0))  # the whole of the last day
    else:
        values = parse_numbers(column, options.decimal)
        low, high = (None if end is None else float(end) for end in ends)
    return (values >= (-np.inf if low is None else low)) & (
        values <= (np.inf if high is None else high)
    )


def _day(date: str) -> float:
    day = float(read_dates(text.strings([date]))[0].values[0])
    if np.isnan(day):
        raise InputError(f"{date!r} is not a date. Write the ends of a range like 2024-01-31.")
    return day
