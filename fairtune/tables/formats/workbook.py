"""Excel workbooks."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fairtune import limits
from fairtune.errors import InputError, suggest
from fairtune.results.data import FileForm
from fairtune.tables import text
from fairtune.tables.formats.header import HEAD, Record, find_header, most_named
from fairtune.tables.formats.raw import Block, Request
from fairtune.tables.text import Arrow

_BLOCK_CELLS = 500_000
_SHEET_ROWS = 2**20


class _Number(str):
    """A cell that the sheet holds as a number, so that its decimal mark is in no doubt."""

    __slots__ = ()


def _cell(value: object) -> str:
    if value is None:
        return ""
    spelt = text.spell(value).removesuffix(" 00:00:00")
    return _Number(spelt) if type(value) in (int, float) else spelt


def _column(cells: Sequence[str]) -> Arrow:
    """Return floats if a column has only numbers and some have decimals, and otherwise text."""
    filled = [cell for cell in cells if cell]
    if all(isinstance(cell, _Number) for cell in filled) and any("." in cell for cell in filled):
        return pa.array([float(cell) if cell else None for cell in cells], pa.float64())
    return text.strings(cells)


def _is_comment(cells: Sequence[str], request: Request) -> bool:
    """Another file's comment mark counts only on a cell that stands alone in its row."""
    comment = request.comment if len(cells) == 1 else request.options.comment
    return bool(comment and cells[0].lstrip().startswith(comment))


def _records(sheet: Any, source: str, request: Request) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs state them wrongly
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        limits.enforce(line, _SHEET_ROWS, "rows in a sheet", source, "Save it as CSV.")
        cells = list(map(_cell, values))
        while cells and not cells[-1].strip():
            cells.pop()
        if cells and not _is_comment(cells, request):
            yield Record(line, cells)


def _choose_sheet(book: Any, request: Request, source: str) -> Any:
    """Return the stated sheet, or the only one that has the wanted columns."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if name := request.options.sheet:
        if name not in sheets:
            raise InputError(f"{source} has no `sheet` {name!r}. {suggest(name, sheets)}")
        return sheets[name]
    if request.earlier.sheet in sheets:
        return sheets[request.earlier.sheet]
    found = {}
    for title, sheet in sheets.items():
        if head := list(islice(_records(sheet, source, request), HEAD)):
            found[title] = most_named(head, request.wanted)
    best = [title for title in found if found[title] == max(found.values())]
    if not best:
        raise InputError(f"{source} is empty. Export the table again.")
    if len(best) > 1:
        raise InputError(
            f"{source} has several sheets that could be the table. Set `sheet` to one of "
            f"{text.listing(best)}."
        )
    return sheets[best[0]]


def _padded(record: Record, width: int, source: str) -> Sequence[str]:
    if len(record.cells) > width:
        raise InputError(
            f"{source}, row {record.line}: there is a value to the right of the last named column. "
            "Name its column, remove it, or set `header_row`."
        )
    return [*record.cells, *[""] * (width - len(record.cells))]


def _blocks(book: Any, request: Request, source: str) -> Iterator[Block]:
    sheet = _choose_sheet(book, request, source)
    records = _records(sheet, source, request)
    head = list(islice(records, HEAD + (request.options.header_row or 0)))
    header = find_header(head, request, source)
    form = FileForm(format="xlsx", sheet=sheet.title, header_row=header.line or None)
    rest = (record for record in chain(head, records) if record.line > header.line)
    width = len(header.names)
    size = _BLOCK_CELLS // width
    while True:
        block = list(islice(rest, size))
        rows = [_padded(record, width, source) for record in block]
        cells = [_column([row[index] for row in rows]) for index in range(width)]
        lines = np.array([record.line for record in block], np.int64)
        skipped = request.on_empty_rows(source) if (np.diff(lines) > 1).any() else []
        yield Block(header.names, cells, lines, form, [*header.warnings, *skipped])
        if len(block) < size:
            return


def read_blocks(path: Path, request: Request) -> Iterator[Block]:
    import openpyxl

    source = str(path)
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        limits.enforce(size, limits.WORKBOOK_BYTES, "bytes, unpacked", source, "Save it as CSV.")
        limits.enforce_size(size, path.stat().st_size, source)
        with (
            path.open("rb") as stream,
            closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book,
        ):
            yield from _blocks(book, request, source)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets out whatever its XML and zip readers raise
        raise InputError(
            f"{path} is not an xlsx workbook that can be read ({error}). If it is a zip archive, "
            "unpack it; if not, save it again as xlsx or CSV."
        ) from error
