"""Dates in the usual spellings, as days in UTC. Day 0 is that of spreadsheets, 1899-12-30.

pandas can't read them alike. Told that the day comes first, it still takes 01/31/2024 and turns
2024-01-02 into February, and its century for 1/2/70 moves with today's date. Arrow's ``strptime``
takes one exact format.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtune.errors import InputError
from fairtune.spec.table import DateOrder
from fairtune.tables import text
from fairtune.tables.cells import spelt
from fairtune.tables.column import Column
from fairtune.tables.numbers import Parsed, settled
from fairtune.tables.text import Arrow
from fairtune.types import Floats

#: A date with dots, in which the day usually comes first.
DOTTED = r"^\d\d?\. ?\d\d?\."
#: The first of the hundred years that two digits can mean: usually, and for dates long past.
FIRST_YEAR, EARLY_FIRST_YEAR = 1969, 1930
#: From this two-digit year on, the living were born in either century.
_DOUBTFUL_BIRTH = 20
_BIRTH = re.compile(
    r"birth|born|(^|[\W_])(dob|bday)|(?-i:[a-z]D)ob|geburt|naissance|nacimiento", re.IGNORECASE
)
_DAY_ZERO = np.datetime64("1899-12-30")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH_NAME = (
    "(?P<name>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
)
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:t|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<noon>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zh>\d\d):?(?P<zm>\d\d)?)?)?"
)
#: In ``first`` and ``then`` the day and the month can be either way round.
_SPELLINGS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    rf"(?P<first>\d\d?)[-/](?P<then>\d\d?)[-/]{_YEAR}",
    r"(?P<first>\d\d?)\. ?(?P<then>\d\d?)\. ?(?P<year>\d{4})",
    r"(?P<first>\d\d)\.(?P<then>\d\d)\.(?P<year>\d\d)",
    rf"{_WEEKDAY}{_DAY}[- /]?{MONTH_NAME},?[- /]?{_YEAR}",
    rf"{_WEEKDAY}{MONTH_NAME}[- ]{_DAY},?[- ]{_YEAR}",
    r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
    rf"{MONTH_NAME}[- ](?P<year>\d{{4}})",
)
_PARTS = ("year", "month", "day", "first", "then", "hour", "minute", "second", "zh", "zm")
_WORDS = {"name": MONTHS, "noon": ("am", "pm"), "sign": ("+", "-")}


def _parts(texts: Arrow) -> dict[str, Floats]:
    """Return each part of each date as a number, or NaN. A word is its index in ``_WORDS``."""
    parts: dict[str, Floats] = {part: np.full(len(texts), np.nan) for part in (*_PARTS, *_WORDS)}
    for spelling in _SPELLINGS:
        pattern = f"^{spelling}{_TIME}$"
        if not (found := text.matches(texts, pattern)).any():
            continue
        groups = pc.extract_regex(texts.filter(found), pattern)
        for part, cells in zip(groups.type.names, groups.flatten(), strict=True):
            if part in _WORDS:
                numbers = pc.index_in(cells, value_set=text.strings(_WORDS[part]))
            else:
                numbers = pc.if_else(pc.equal(cells, ""), None, cells)
            parts[part][found] = numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return parts


def _moments(moments: Arrow) -> Floats:
    """Return typed dates as days, rounded just as their spellings would be."""
    stamps = np.asarray(moments)
    days, minutes = stamps.astype("datetime64[D]"), stamps.astype("datetime64[m]")
    seconds = (stamps - minutes) / np.timedelta64(1, "s")
    time = ((minutes - days).astype(float) + seconds / 60) / 1440
    return np.asarray((days - _DAY_ZERO).astype(float) + time)


def _order(texts: Arrow, first: Floats, then: Floats) -> DateOrder | None:
    day_first, month_first = int((first > 12).sum()), int((then > 12).sum())
    if day_first != month_first:
        return "dmy" if day_first > month_first else "mdy"
    return "dmy" if text.matches(texts, DOTTED).any() else None


def _time_of_day(parts: dict[str, Floats]) -> Floats:
    hour, minute, second, zh, zm, sign = (
        np.nan_to_num(parts[part]) for part in ("hour", "minute", "second", "zh", "zm", "sign")
    )
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(np.isnan(parts["noon"]), hour, hour % 12 + 12 * parts["noon"])
    minutes = 60 * hour + minute + second / 60 - (1 - 2 * sign) * (60 * zh + zm)
    return np.where(valid, minutes / 1440, np.nan)


def is_birth_date(name: str) -> bool:
    return bool(_BIRTH.search(name))


def first_year_of(column: Column) -> int:
    """Return the first year that a column's two-digit years can mean, and warn if that matters.

    It is the early one for births, and for years that run on from the sixties to the seventies.
    """
    if column.is_typed:
        return FIRST_YEAR
    years = _parts(text.fold(column.texts))["year"]
    runs_on = ((years >= 59) & (years < 69)).any() and ((years >= 69) & (years < 79)).any()
    is_birth = is_birth_date(column.name)
    first = EARLY_FIRST_YEAR if runs_on or is_birth else FIRST_YEAR
    least = _DOUBTFUL_BIRTH if is_birth else EARLY_FIRST_YEAR % 100
    if (doubtful := (years >= least) & (years < FIRST_YEAR % 100)).any():
        year = int(years[doubtful][0])
        column.source.warn(
            f"{column.name!r} has two-digit years, which are read as {first} to {first + 99}. If "
            f"that is wrong for the year {year:02}, write four digits."
        )
    return first if (years < 100).any() else FIRST_YEAR


def _days(year: Floats, month: Floats, day: Floats, first_year: int) -> Floats:
    year = np.where(year < 100, first_year + (year - first_year) % 100, year)
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64)
    start, end = (
        ((months + step).astype("datetime64[M]") - _DAY_ZERO).astype(np.float64) for step in (0, 1)
    )
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(valid, start + day - 1, np.nan)


def read_dates(
    cells: Arrow, order: DateOrder | None = None, first_year: int = FIRST_YEAR
) -> tuple[Parsed, DateOrder | None]:
    """Read every cell that is a date. Also return the order of day and month that was used."""
    if pa.types.is_timestamp(cells.type):
        return Parsed(_moments(cells), np.zeros(len(cells), bool)), None
    texts = text.fold(spelt(cells))
    parts = _parts(texts)
    first, then = parts["first"], parts["then"]
    either = ~np.isnan(first)
    order = (order or _order(texts, first, then)) if either.any() else None
    ambiguous = either & (first != then) & (order is None)
    if order == "mdy":
        first, then = then, first
    month = np.where(either, then, np.fmax(parts["month"], parts["name"] + 1))
    day = np.where(either, first, np.nan_to_num(parts["day"], nan=1))
    days = _days(parts["year"], month, day, first_year) + _time_of_day(parts)
    return Parsed(np.where(ambiguous, np.nan, days), ambiguous), order


def parse_dates(
    column: Column,
    order: DateOrder | None = None,
    *,
    first_year: int | None = None,
    remedy: str | None = "Correct it, list it in `missing`, or set `date_order`.",
) -> Floats:
    """Return a column as days, with NaN where it is missing."""
    reading, used = read_dates(column.values, order, first_year or first_year_of(column))
    if reading.ambiguous.any():
        raise InputError(
            f"{column.at(column.rows_with(reading.ambiguous))}, where the day or the month could "
            'come first. Set `date_order` to "dmy" or "mdy".'
        )
    first = {"dmy": " with the day first", "mdy": " with the month first", None: ""}[used]
    return settled(column, reading, f"a date{first}", remedy)
