"""CSV and its relatives.

Python's ``csv`` module decides what a file says and on which line it is wrong. A block in which
every line is plainly one whole row goes to Arrow's much faster parser instead.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fairtune import size_limits
from fairtune.errors import InputError
from fairtune.results.data import FileForm
from fairtune.tables import text
from fairtune.tables.extra_rows import closing_warning, is_closing
from fairtune.tables.formats.decoding import open_text
from fairtune.tables.formats.header import (
    HEAD,
    Header,
    Record,
    find_header,
    most_named,
    usual_width,
)
from fairtune.tables.formats.raw import Block, Request
from fairtune.tables.text import Arrow
from fairtune.types import Ints

_BLOCK = 4 * 2**20
_DELIMITERS = (",", ";", "\t", "|")


@dataclass
class _Parser:
    """Turns lines into records, and keeps count of the lines."""

    source: str
    delimiter: str
    comment: str | None
    line: int = 0
    #: A line with this many cells is a row, even if it starts as a comment does.
    row_width: int | None = None
    #: How many rows were skipped that had delimiters and nothing else.
    empty_rows: int = 0

    def is_comment(self, line: str) -> bool:
        if not self.comment or not line.lstrip().startswith(self.comment):
            return False
        cells = re.sub(r'"[^"]*"', "", line).count(self.delimiter) + 1
        return cells != self.row_width

    def records(self, lines: Iterable[str], until: float = np.inf) -> Iterator[Record]:
        """Yield the records that are not empty, up to the one that ends on or after ``until``."""
        start = 0
        padded = re.compile(rf'" +(?={re.escape(self.delimiter)}|$)')

        def feed() -> Iterator[str]:
            nonlocal start
            for line in lines:
                self.line += 1
                if not start and self.is_comment(line):
                    line = "\n"
                start = start or self.line
                yield padded.sub('"', line) if '" ' in line and self.delimiter != " " else line

        reader = csv.reader(feed(), delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield Record(start, cells)
                else:
                    self.empty_rows += len(cells) > 1
                start = 0
                if self.line >= until:
                    return
        except csv.Error as error:
            raise InputError(
                f"{self.source}, line {start}: a quote is not closed where its cell ends, or the "
                'cell is very long. Close the quote, and write a quote inside a cell as "".'
            ) from error


def _sample(head: Sequence[str], parser: _Parser) -> list[Record]:
    records: list[Record] = []
    with suppress(InputError):  # the last may be cut short; a real error is met again later
        records.extend(parser.records(head))
    return records


def _sense(delimiter: str, records: Sequence[Record], request: Request) -> tuple[int, ...]:
    """Rank a delimiter by the wanted names that it brings out, then by how even its rows are.

    A sniffer can't be told the names. CleverCSV and ``csv.Sniffer`` both take ``"a" , "b"`` for
    cells between spaces, and CleverCSV splits a single column of full names.
    """
    width, count = usual_width(records)
    if delimiter == " " and (width < 3 or count < len(records)):
        return ()
    names = most_named(records, request.wanted)
    fits = width == len(request.options.columns or ())
    return names, count * (width > 1), fits, width * (delimiter != " ")


def _layout(stream: TextIO, source: str, request: Request) -> tuple[str, Header]:
    """Return the delimiter and the header that make the most sense of the file's first lines."""
    above = (request.options.header_row or 1) - 1
    head: list[str] = []
    size = 0
    for line in islice(stream, above, above + HEAD):
        head.append(line.lstrip("\ufeff"))
        if (size := size + len(line)) > _BLOCK:
            break
    stated = request.options.delimiter
    if head and (announced := re.fullmatch(r'"?sep=([^\w"\n])"?\s*', head[0])):
        stated, head[0] = stated or announced[1], "\n"
    candidates = [stated] if stated else [*_DELIMITERS, " ", request.earlier.delimiter or ","]
    samples = {
        one: _sample(head, _Parser(source, one, request.comment, above)) for one in candidates
    }
    delimiter = max(samples, key=lambda one: _sense(one, samples[one], request))
    if not samples[delimiter]:  # raise the error that left it empty, if there was one
        list(_Parser(source, delimiter, request.comment, above).records(head))
    return delimiter, find_header(samples[delimiter], request, source)


def _quick_cells(block: str, parser: _Parser, width: int) -> list[Arrow] | None:
    """Return a block's columns if each of its lines is one row that needs no care."""
    if parser.delimiter == " " or not parser.delimiter.isascii() or block.startswith("\ufeff"):
        return None
    if parser.comment and parser.comment in block:
        return None
    if '"' in block:
        mark = f"\\x{ord(parser.delimiter):02x}"
        cell = rf'(?:"(?:[^"\n]|"")*"|[^"\n{mark}]*)'
        if not text.matches(text.strings([block]), rf"^{cell}(?:[\n{mark}]{cell})*$")[0]:
            return None
    names = [str(index) for index in range(width)]
    content = block.encode()
    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO(content),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(content) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter=parser.delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def _without_empty_rows(cells: list[Arrow], lines: Ints) -> tuple[list[Arrow], Ints]:
    empty = np.ones(len(lines), bool)
    for column in cells:
        empty &= np.asarray(pc.binary_length(pc.utf8_trim_whitespace(column))) == 0
        if not empty.any():
            return cells, lines
    return [column.filter(~empty) for column in cells], lines[~empty]


def _count_empty_rows(block: str, delimiter: str) -> int:
    """Count the lines that have delimiters and no values. Blank lines are not rows."""
    mark = re.escape(delimiter)
    return len(re.findall(rf'(?m)^[ "]*{mark}[ "{mark}]*$', block))


def _wrong_width(record: Record, header: Header, source: str) -> InputError:
    names = f"the header on line {header.line}" if header.line else "`columns`"
    return InputError(
        f"{source}, line {record.line}: {text.counted(len(record.cells), 'cell')} where {names} "
        f"has {len(header.names)}. Complete or remove the line, quote cells that hold the "
        "delimiter, or set `delimiter`, `header_row` or `comment`."
    )


def _careful_cells(
    records: Iterable[Record], header: Header, source: str, closing: list[Record]
) -> tuple[list[Arrow], Ints]:
    """Return the rows' columns. Short lines that no data follows are added to ``closing``."""
    width = len(header.names)
    rows, lines = [], []
    for record in records:
        if len(record.cells) < width and is_closing(record.cells, is_short=True):
            closing.append(record)
        elif len(record.cells) != width or (closing and not is_closing(record.cells)):
            raise _wrong_width([*closing, record][0], header, source)
        else:
            rows.append(record.cells)
            lines.append(record.line)
    columns = zip(*rows, strict=True) if rows else [()] * width
    return [text.strings(column) for column in columns], np.array(lines, np.int64)


def read_blocks(path: Path, request: Request, encoding: str, line_count: int) -> Iterator[Block]:
    source = str(path)
    with open_text(path, encoding) as stream:
        delimiter, header = _layout(stream, source, request)
    form = FileForm(
        format="csv", encoding=encoding, delimiter=delimiter, header_row=header.line or None
    )
    closing: list[Record] = []
    if request.whole:
        size_limits.enforce_shape(line_count - 1, len(header.names), source)
    parser = _Parser(source, delimiter, request.comment)
    if not request.options.comment and len(header.names) > 1:
        parser.row_width = len(header.names)  # another file's comment mark must cost no rows
    with open_text(path, encoding) as stream:
        if header.line:
            parser.line = sum(1 for _ in islice(stream, header.line - 1))
            next(parser.records(line.lstrip("\ufeff") for line in stream), None)
        block = _next_block(stream, header).lstrip("\ufeff")
        while True:
            count = block.count("\n") + (not block.endswith("\n"))
            cells = None if closing else _quick_cells(block, parser, len(header.names))
            if cells and len(cells[0]) == count:
                cells, lines = _without_empty_rows(cells, parser.line + 1 + np.arange(count))
                if len(lines) < count:
                    parser.empty_rows += _count_empty_rows(block, delimiter)
                parser.line += count
            else:
                records = parser.records(chain(io.StringIO(block), stream), parser.line + count)
                cells, lines = _careful_cells(records, header, source, closing)
            warnings = list(header.warnings)
            if parser.empty_rows:
                warnings += request.on_empty_rows(source)
            block = _next_block(stream, header)
            if closing and not block:
                line, (words, *_) = closing[0]
                warnings.append(closing_warning(f"{source}, line {line}", words, len(closing)))
            yield Block(header.names, cells, lines, form, warnings)
            if not block:
                return


def _next_block(stream: TextIO, header: Header) -> str:
    """Each column of a block has a fixed cost, so a wide table gets larger blocks."""
    return stream.read(_BLOCK * min(1 + len(header.names) // 200, 8)) + stream.readline()
