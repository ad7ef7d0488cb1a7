"""Rows that annotate a table and are no part of its data: units, totals and repeated names."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtune.tables import text
from fairtune.tables.text import Arrow

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_NUMBER = r"^[^\pL\d]*\d[^\pL]*$"
#: How many rows under the first show that a column holds numbers.
_SAMPLE = 50


def _cell(column: Arrow, row: int) -> str:
    return text.tidy_one(str(column[row].as_py() or ""))


def _starts_with_units(columns: Mapping[str, Arrow]) -> bool:
    """Tell whether the first row has words over every column of numbers, and not all one word."""
    words = set()
    for column in columns.values():
        under = [cell for cell in column[1 : _SAMPLE + 1].to_pylist() if cell and str(cell).strip()]
        if len(under) > 2 and text.matches(text.strings(map(str, under)), _NUMBER).mean() > 0.9:
            first = _cell(column, 0).casefold()
            if text.matches(text.strings([first]), _NUMBER)[0]:
                return False
            words.add(first)
    return len(words - {"", *text.BLANKS}) > 1


def ends_with_totals(columns: Mapping[str, Arrow]) -> bool:
    """Tell whether the last row starts with "Total", where no other row does."""
    for column in columns.values():
        if len(column) and (last := _cell(column, -1)):
            return bool(
                _TOTAL.fullmatch(last) and pc.sum(pc.equal(column, column[-1])).as_py() == 1
            )
    return False


def _repeated_names(columns: Mapping[str, Arrow]) -> list[int]:
    """Return the rows that repeat the header, as where files were joined end to end."""
    if len(columns) < 2:
        return []
    name, column = next(reversed(list(columns.items())))
    if not pa.types.is_string(column.type):
        return []
    found = pc.equal(pc.utf8_trim_whitespace(column), name).fill_null(False)
    return [
        row
        for row in np.flatnonzero(np.asarray(found)).tolist()
        if all(_cell(column, row) == name for name, column in columns.items())
    ]


def extra_rows(columns: Mapping[str, Arrow]) -> dict[int, str]:
    """Return the rows of a whole file that are not data, each with what it is."""
    found = {0: "a row of units or descriptions"} if _starts_with_units(columns) else {}
    found |= dict.fromkeys(_repeated_names(columns), "a copy of the header")
    if ends_with_totals(columns):
        found[len(next(iter(columns.values()))) - 1] = "a row of totals"
    return found
