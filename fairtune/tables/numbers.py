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
_PLAIN = r"^[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity))$"
#: Reads as two different numbers under the two decimal marks.
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_DECORATED = rf"{_UNIT}|[−–∞)]|-$"
_PLACEHOLDERS = (99, 999, 9_999, 99_999, 999_999, 9_999_999)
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


def _fitting(bare: Arrow) -> dict[str, Bools]:
    """Tell for each decimal mark which texts are numbers under it."""
    return {
        mark: text.matches(
            bare, rf"^[+-]?(?:{text.number_pattern(mark)}(?:e[+-]?\d+)?|inf|infinity)$"
        )
        for mark in ".,"
    }


def _evidence(bare: Arrow, fitting: dict[str, Bools]) -> str | None:
    """Return the decimal mark under which more of the values are numbers.

    One or two values do not outweigh many like 52,000, since they may be slips.
    """
    lead = int(fitting["."].sum()) - int(fitting[","].sum())
    if not lead or (abs(lead) <= 2 and text.matches(bare, _EITHER).sum() >= 10):
        return None
    return "." if lead > 0 else ","


def decimal_mark(columns: Iterable[Arrow]) -> str | None:
    """Return the decimal mark that the first rows of some columns of raw cells show, if any."""
    votes: Counter[str | None] = Counter()
    for cells in filter(is_text, columns):
        sample = pc.unique(cells[:_SAMPLE]).drop_null()
        sample = sample.filter(text.matches(sample, r"\d[.,]\d"))
        if len(sample):
            bare = _bare(text.fold(text.tidy(sample)))
            fitting = _fitting(bare)
            if (fitting["."] | fitting[","]).mean() > 0.9:
                votes[_evidence(bare, fitting)] += 1
    return None if votes["."] == votes[","] else max(".,", key=votes.__getitem__)


def read_numbers(column: Column, decimal: str | None = None) -> Parsed:
    """Read every value that is a number. ``decimal`` is the mark that the user stated."""
    nothing = np.zeros(len(column.values), bool)
    values = np.full(len(nothing), np.nan)
    if is_number(column.values):
        return Parsed(np.asarray(column.values, np.float64), nothing)
    if column.is_typed:
        return Parsed(values, nothing)
    plain = text.matches(column.texts, _PLAIN)
    if (plain | column.blank).all() and (decimal or column.source.decimal) == ".":
        values[plain] = np.asarray(column.texts.filter(plain).cast(pa.float64()))
        return Parsed(values, nothing)
    folded = text.fold(column.texts)
    bare = text.rewrite(folded, text.matches(folded, _DECORATED), _bare)
    fitting = _fitting(bare)
    mark = decimal or _evidence(bare, fitting) or column.source.decimal
    ambiguous = nothing if mark else text.matches(bare, _EITHER)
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
        problem = f"{column.at(rows)}, which is not {what}"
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
