"""Numbers as people write them: separators, decimal commas, currency, percent signs, brackets."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtune.errors import InputError
from fairtune.tables import text
from fairtune.tables.cells import is_number, is_text
from fairtune.tables.column import Column
from fairtune.tables.text import Arrow
from fairtune.types import Bools, Floats

_CODES = "usd|eur|gbp|jpy|cny|chf|cad|aud|nzd|inr|brl|mxn|sek|nok|dkk|pln|czk|zar"
_UNIT = rf"(?:%|(?:us|r|a|c|au|ca|nz|hk)?\p{{Sc}}|{_CODES}|kr\.?|zł|kč)"
#: Reads as two different numbers under the two decimal marks.
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_DECORATED = rf"{_UNIT}|[−–∞)]|-$"
_PLACEHOLDERS = (99, 999, 9_999, 99_999, 999_999, 9_999_999)
#: The rows that show the decimal mark. A table of over 100 columns needs fewer.
_SAMPLE = 2_000


@dataclass(frozen=True)
class Parsed:
    """A column's distinct values as numbers."""

    #: NaN for a value that is not one.
    values: Floats
    #: The values that could be read in two ways, and so were not read.
    ambiguous: Bools
    #: The signs that stood beside the numbers, such as "%"; "" for numbers without one.
    units: frozenset[str] = frozenset({""})

    @property
    def fits(self) -> Bools:
        return np.asarray(~np.isnan(self.values) | self.ambiguous)


def _bare(texts: Arrow) -> Arrow:
    """Return folded ``texts`` without their currency or percent sign, and any minus in front."""
    texts = text.replace(text.replace(texts, "[−–]", "-"), "∞", "inf")
    texts = text.replace(texts, rf"^([+(-]?) ?{_UNIT} ?", r"\1")
    texts = text.replace(texts, rf" ?{_UNIT}([)-]?)$", r"\1")
    return text.replace(texts, r"^\( ?(.*?) ?\)$|^([\d., '’]*\d)-$", r"-\1\2")


def _undecorated(folded: Arrow) -> Arrow:
    return text.rewrite(folded, text.matches(folded, _DECORATED), _bare)


def _fitting(bare: Arrow) -> dict[str, Bools]:
    """Tell for each decimal mark which texts are numbers under it."""
    return {
        mark: text.matches(
            bare, rf"^[+-]?(?:{text.number_pattern(mark)}(?:e[+-]?\d+)?|inf|infinity)$"
        )
        for mark in ".,"
    }


def _either(bare: Arrow) -> Bools:
    return text.matches(bare, _EITHER)


def _evidence(lead: int, either: int) -> str | None:
    """Return the decimal mark under which more values are numbers. The point has this ``lead``.

    One or two values do not outweigh many like 52,000 that fit ``either``, since they may be slips.
    """
    if not lead or (abs(lead) <= 2 and either >= 10):
        return None
    return "." if lead > 0 else ","


def decimal_mark(columns: Iterable[Arrow]) -> str | None:
    """Return the decimal mark that the first rows of some columns of raw cells show, if any."""
    columns = list(filter(is_text, columns))
    rows = _SAMPLE * 100 // min(max(len(columns), 100), 1_000)
    samples = [pc.unique(cells[:rows]).drop_null() for cells in columns]
    if not samples:
        return None
    # All columns are matched at once, since compiling a pattern costs more than using it.
    texts = pa.concat_arrays(samples)
    column = np.repeat(np.arange(len(samples)), list(map(len, samples)))
    marked = text.matches(texts, r"\d[.,]\d")
    texts, column = texts.filter(marked), column[marked]
    bare = _undecorated(text.fold(text.tidy(texts)))
    fitting = _fitting(bare)
    sizes, fits, points, commas, either = (
        np.bincount(column, chosen, len(samples))
        for chosen in (None, fitting["."] | fitting[","], *fitting.values(), _either(bare))
    )
    numeric = fits > 0.9 * sizes
    votes = Counter(map(_evidence, (points - commas)[numeric], either[numeric]))
    return None if votes["."] == votes[","] else max(".,", key=votes.__getitem__)


def _plain_numbers(column: Column) -> Floats | None:
    """Return a column's values if they are all blanks or numbers as Python writes them."""
    values = np.full(len(column.values), np.nan)
    try:
        numbers = np.asarray(column.texts.filter(~column.blank).cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    values[~column.blank] = numbers
    return None if np.isnan(numbers).any() else values


def read_numbers(column: Column, decimal: str | None = None) -> Parsed:
    """Read every value that is a number. ``decimal`` is the mark that the user stated."""
    nothing = np.zeros(len(column.values), bool)
    values = np.full(len(nothing), np.nan)
    if is_number(column.values):
        return Parsed(np.asarray(column.values, np.float64), nothing)
    if column.is_typed:
        return Parsed(values, nothing)
    if (decimal or column.source.decimal) == "." and (plain := _plain_numbers(column)) is not None:
        return Parsed(plain, nothing)
    folded = text.fold(column.texts)
    bare = _undecorated(folded)
    fitting = _fitting(bare)
    lead, either = int(fitting["."].sum()) - int(fitting[","].sum()), _either(bare)
    mark = decimal or _evidence(lead, int(either.sum())) or column.source.decimal
    ambiguous = nothing if mark else either
    fits = fitting[mark or "."] & ~ambiguous
    values[fits] = np.asarray(
        text.without_separators(bare.filter(fits), mark or ".").cast(pa.float64())
    )
    units = pc.extract_regex(folded.filter(fits), f"(?P<unit>{_UNIT})").flatten()[0]
    return Parsed(values, ambiguous, frozenset(pc.unique(units.fill_null("")).to_pylist()))


def settled(column: Column, reading: Parsed, what: str, remedy: str | None) -> Floats:
    """Return a reading row by row, refusing values that it could not read.

    Without a ``remedy`` to offer, those are missing instead, with a warning.
    """
    strays = ~reading.fits & ~column.blank
    if strays.any():
        rows = column.rows_with(strays)
        others = int(rows.sum()) - 1
        problem = f"{column.at(rows, in_warning=not remedy)}, which is not {what}"
        if others:
            problem += f" ({text.counted(others, 'more cell')} like it)"
        if remedy:
            raise InputError(f"{problem}. {remedy}")
        column.source.warn(f"{problem}. Such cells count as missing.")
    return column.per_row(reading.values)


def _warn_of_placeholder(column: Column, values: Floats) -> None:
    """Say so if the least or the greatest value is one like -9999 or 999, far from the others."""
    least, most = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)
    found = {}
    if -least in _PLACEHOLDERS:
        others = values[values > least]
        found[f"{least:.0f}, far below"] = len(others) and others.min() > least / 2
    if most in _PLACEHOLDERS:
        others = values[values < most - 3]  # surveys also use 997 and 998
        found[f"{most:.0f}, far above"] = len(others) > 1 and abs(others).max() < most / 4
    for what in filter(found.get, found):
        column.source.warn(
            f"{column.name!r} holds {what} its other values. "
            "If that means unknown, list it in `missing`."
        )


def parse_numbers(
    column: Column,
    decimal: str | None = None,
    *,
    remedy: str | None = "Correct it, or list it in `missing`.",
    reading: Parsed | None = None,
) -> Floats:
    """Return a column as float64, with NaN where it is missing. Infinities stay."""
    reading = reading or read_numbers(column, decimal)
    if reading.ambiguous.any():
        raise InputError(
            f"{column.at(column.rows_with(reading.ambiguous))}, where the mark could separate "
            'decimals or thousands. Set `decimal` to "." or ",".'
        )
    if len(signs := sorted(reading.units - {""})) > 1 or reading.units >= {"%", ""}:
        column.source.warn(
            f"The numbers in {column.name!r} do not all have the same sign beside them "
            f"({text.listing(signs)}). Signs are dropped and nothing is converted."
        )
    _warn_of_placeholder(column, reading.values)
    return settled(column, reading, "a number", remedy)


def parse_weights(column: Column, decimal: str | None = None) -> Floats:
    """Return a column of weights as they are given."""
    weights = parse_numbers(column, decimal)
    if (bad := ~((weights >= 0) & (weights < np.finfo(np.float32).max))).any():
        raise InputError(
            f"{column.at(bad)}, but a weight must be a finite number, 0 or more. Correct it, or "
            "leave such rows out with `keep`."
        )
    return weights
