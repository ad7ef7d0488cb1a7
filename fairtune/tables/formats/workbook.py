"""Excel workbooks."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

import numpy as np
import pyarrow as pa

from fairtune import size_limits
from fairtune.errors import InputError, suggest
from fairtune.results.data import FileForm
from fairtune.tables import text
from fairtune.tables.formats.header import HEAD, Header, Record, find_header, most_named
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
    """Tell whether a row is a comment. The training table's mark counts only in a lone cell."""
    comment = request.comment if len(cells) == 1 else request.options.comment
    return bool(comment and cells[0].lstrip().startswith(comment))


class _Formulas:
    """Finds the formulas that have no stored value, as programs other than spreadsheets write them.

    openpyxl gives values or formulas, so the sheet is read a second time, as far as need be.
    """

    def __init__(self, load_sheet: Callable[[], Any]) -> None:
        self._load_sheet, self._line = load_sheet, 0
        #: For each column that has one, by its index, the last such cell.
        self.found: dict[int, Any] = {}

    @cached_property
    def _rows(self) -> Any:
        sheet = self._load_sheet()
        sheet.reset_dimensions()
        return iter(sheet.iter_rows())

    def look_at(self, line: int, row: Sequence[Any]) -> None:
        blanks = [
            index
            for index, cell in enumerate(row)
            if cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")
        ]
        if blanks:
            written = next(islice(self._rows, line - self._line - 1, None))
            self._line = line
            self.found |= {at: written[at] for at in blanks if written[at].data_type == "f"}

    def faults(self, header: Header, source: str) -> dict[str, str]:
        return {
            text.tidy_one(header.names[index]): (
                f"{source}, cell {cell.coordinate}: column {header.names[index]!r} has a formula "
                "with no stored value. Open the workbook in a spreadsheet and save it again."
            )
            for index, cell in self.found.items()
            if cell.row > header.line and index < len(header.names)
        }


def _records(
    sheet: Any, source: str, request: Request, formulas: _Formulas | None = None
) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs state them wrongly
    for line, row in enumerate(sheet.iter_rows(), 1):
        size_limits.enforce(line, _SHEET_ROWS, "rows in a sheet", source, "Save it as CSV.")
        if formulas:
            formulas.look_at(line, row)
        cells = [_cell(cell.value) for cell in row]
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


def _refuse_too_many_cells(sheet: Any, header: Header, source: str) -> None:
    """Count a wide sheet's rows in its XML, where a blank cell takes no room, before loading it."""
    width, rows = len(header.names), -bool(header.line)
    size_limits.enforce_shape(0, width, source)
    if width * _SHEET_ROWS <= size_limits.CELLS:
        return
    with sheet._get_source() as stream:
        for _, element in iterparse(stream):
            if element.tag.endswith("}row"):
                rows += any(map(len, element))
                size_limits.enforce_shape(rows, width, source)
                element.clear()


def _blocks(load: Callable[..., Any], request: Request, source: str) -> Iterator[Block]:
    sheet = _choose_sheet(load(data_only=True), request, source)
    formulas = _Formulas(lambda: load(data_only=False)[sheet.title])
    records = _records(sheet, source, request, formulas)
    head = list(islice(records, HEAD + (request.options.header_row or 0)))
    header = find_header(head, request, source)
    form = FileForm(format="xlsx", sheet=sheet.title, header_row=header.line or None)
    width = len(header.names)
    if request.whole:
        _refuse_too_many_cells(sheet, header, source)
    rest = (
        Record(record.line, _padded(record, width, source))
        for record in chain(head, records)
        if record.line > header.line
    )
    size = _BLOCK_CELLS // width
    while True:
        block = list(islice(rest, size))
        cells = [_column([row[index] for _, row in block]) for index in range(width)]
        lines = np.array([record.line for record in block], np.int64)
        skipped = request.on_empty_rows(source) if (np.diff(lines) > 1).any() else []
        warnings = [*header.warnings, *skipped]
        yield Block(header.names, cells, lines, form, warnings, formulas.faults(header, source))
        if len(block) < size:
            return


def read_blocks(path: Path, request: Request) -> Iterator[Block]:
    import openpyxl

    source = str(path)
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        size_limits.enforce(
            size, size_limits.WORKBOOK_BYTES, "bytes, unpacked", source, "Save it as CSV."
        )
        size_limits.enforce_size(size, path.stat().st_size, source)
        with ExitStack() as stack:

            def load(*, data_only: bool) -> Any:
                stream = stack.enter_context(path.open("rb"))
                book = openpyxl.load_workbook(stream, read_only=True, data_only=data_only)
                return stack.enter_context(closing(book))

            yield from _blocks(load, request, source)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets out whatever its XML and zip readers raise
        raise InputError(
            f"{path} is not an xlsx workbook that can be read ({error}). Save it again as xlsx or "
            "CSV."
        ) from error
