"""Finding the column names among a file's first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fairtune import size_limits
from fairtune.errors import InputError
from fairtune.spec.section import name_key
from fairtune.tables import text
from fairtune.tables.formats.raw import Request

#: How many rows are looked at, and among how many of them the header is searched for.
HEAD = 200
_TOP = 50


class Record(NamedTuple):
    line: int
    cells: Sequence[str]


@dataclass(frozen=True)
class Header:
    names: Sequence[str]
    #: The data starts after this line.
    line: int
    warnings: Sequence[str] = ()


def usual_width(records: Sequence[Record]) -> tuple[int, int]:
    """Return the most common number of cells, and how many records have it."""
    widths = Counter(len(record.cells) for record in records)
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def _keys(record: Record) -> set[str]:
    return {name_key(text.tidy_one(cell)) for cell in record.cells}


def _named(record: Record, names: Sequence[str]) -> int:
    """Count the ``names`` that are in a record."""
    return len(_keys(record) & {*map(name_key, names)})


def most_named(records: Sequence[Record], wanted: Sequence[str]) -> int:
    """Return the most of the ``wanted`` names that any one of the first records has."""
    return _named(_likeliest(records, wanted), wanted) if records else 0


def _filled(record: Record) -> int:
    return sum(map(bool, map(str.strip, record.cells)))


def looks_like_data(cells: Sequence[str]) -> bool:
    """Tell whether a row has numbers where a header would have names."""
    return sum(bool(re.fullmatch(r"\s*-?[\d.,]+\s*", cell)) for cell in cells) > len(cells) / 5


def _likeliest(records: Sequence[Record], wanted: Sequence[str]) -> Record:
    """Return the first well-filled record among those that have the most of the wanted names."""
    full, keys = max(map(_filled, records)), {*map(name_key, wanted)}
    best, most = records[0], (-1, False)
    for record in records[:_TOP]:
        if (found := (len(_keys(record) & keys), _filled(record) > 0.6 * full)) > most:
            best, most = record, found
        if most == (len(keys), True):
            break
    return best


def find_header(records: Sequence[Record], request: Request, source: str) -> Header:
    """Return the header for a file whose first records, none of them empty, are these."""
    options = request.options
    columns = options.columns or request.earlier.columns
    if options.header_row:
        header = _at_line(records, options.header_row, source)
        return _checked(Header(options.columns or header.cells, header.line), records, source)
    if not records:
        raise InputError(f"{source} is empty. Export the table again.")
    header = _likeliest(records, request.wanted or columns or ())
    if columns and not _is_header(header, columns, request.wanted):
        if not options.columns and (line := request.earlier.header_row):
            return _checked(Header(columns, _at_line(records, line, source).line), records, source)
        return _checked(Header(columns, 0), records, source)
    warnings = []
    if above := records.index(header):
        warnings.append(
            f"The column names of {source} were found on line {header.line}, and "
            f"{text.counted(above, 'line')} above them skipped. If that is wrong, set `header_row`."
        )
    may_rename = options.columns or len(set(header.cells)) < len(header.cells)
    names = columns if columns and may_rename and _renames(columns, header) else header.cells
    return _checked(Header(names, header.line, warnings), records, source)


def _renames(columns: Sequence[str], header: Record) -> bool:
    """Tell whether ``columns`` are this header's in its order, with a few of them named anew."""
    new, old = list(map(name_key, columns)), list(map(name_key, header.cells))
    if len(new) != len(old):
        return False
    return all(one == other or one not in old for one, other in zip(new, old, strict=True))


def _is_header(record: Record, columns: Sequence[str], wanted: Sequence[str]) -> bool:
    return _named(record, columns) > _filled(record) / 2 or _named(record, wanted) > len(wanted) / 2


def _at_line(records: Sequence[Record], line: int, source: str) -> Record:
    for record in records:
        if record.line == line:
            return record
    raise InputError(f"`header_row` is {line}, but that line of {source} has no names. Correct it.")


def _checked(header: Header, records: Sequence[Record], source: str) -> Header:
    """Return the header as wide as the rows, where only one of them ends in a separator."""
    size_limits.enforce_shape(0, len(header.names), source)
    rows = [record for record in records if record.line > header.line]
    names, (width, count) = list(header.names), usual_width(rows)
    if rows and count == len(rows):
        if width == len(names) + 1 and not any(row.cells[-1].strip() for row in rows):
            names.append("")
        elif width == len(names) - 1 and not names[-1].strip():
            names.pop()
    return Header(names, header.line, header.warnings)
