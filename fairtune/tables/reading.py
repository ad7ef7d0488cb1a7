"""The one reader: files or a DataFrame in, a ``Table`` out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtune import limits
from fairtune.errors import InputError
from fairtune.spec.section import name_key
from fairtune.spec.table import TableOptions
from fairtune.tables import text
from fairtune.tables.column import Piece, Source
from fairtune.tables.extra_rows import ends_with_totals, extra_rows
from fairtune.tables.formats import Block, Request, read_blocks
from fairtune.tables.formats.typed import plain_cells, series_cells
from fairtune.tables.numbers import decimal_mark
from fairtune.tables.table import UNNAMED, Table, check_options, find_name
from fairtune.tables.text import Arrow
from fairtune.types import Json

if TYPE_CHECKING:
    import pandas as pd

Cells = dict[str, list[Arrow]]

#: A number that may well hold a thousands separator: 1,234, or 52.000 with its needless zero.
_DOUBTFUL = r"^\W*[1-9]\d{0,2}(?:,\d{3}|\.\d\d0)\W*$"


@dataclass(frozen=True, eq=False)
class _Origin:
    """What a chunk's ``attrs`` remember of its file."""

    piece: Piece
    decimal: str | None
    warnings: Sequence[str]

    def __deepcopy__(self, memo: object) -> _Origin:
        return self  # pandas copies attrs at every step


def _as_text(cells: Arrow) -> Arrow:
    if pa.types.is_string(cells.type):
        return cells
    return text.replace(text.spell_numbers(cells.fill_null(np.nan)), "^nan$", "")


def _joined(parts: Sequence[Arrow]) -> Arrow:
    """Return arrays of text or of floats as one chunked array, which is text if any is."""
    chunks = [chunk for part in parts for chunk in getattr(part, "chunks", [part])]
    if len({chunk.type for chunk in chunks}) > 1:
        chunks = [_as_text(chunk) for chunk in chunks]
    return pa.chunked_array(chunks, chunks[0].type if chunks else pa.string())


def _has_values(cells: Arrow) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells.cast(pa.string()), r"\S")).as_py())


def _trimmed(cells: Arrow) -> Arrow:
    return pc.utf8_trim_whitespace(cells) if pa.types.is_string(cells.type) else cells


def _by_name(names: Sequence[str], columns: Sequence[Arrow], source: Source) -> Cells:
    """Name the columns. One without a name is left out, and one that is repeated is kept once."""
    cells: Cells = {}
    alike: dict[str, list[Arrow]] = {}
    for number, (written, column) in enumerate(zip(names, columns, strict=True), 1):
        name = text.tidy_one(written)
        earlier = alike.setdefault(name_key(name), [])
        if UNNAMED.fullmatch(name):
            if _has_values(column):
                source.warn(f"Column {number} of {source.name} has no name, so it is left out.")
        elif any(_trimmed(column).equals(_trimmed(other)) for other in earlier):
            source.warn(f"{source.name} has column {name!r} twice, with equal values. One is used.")
        else:
            earlier.append(column)
            cells.setdefault(name, []).append(column)
    return cells


def _piece(path: Path, blocks: Sequence[Block]) -> Piece:
    form = blocks[0].form
    lines = np.concatenate([block.lines for block in blocks])
    return Piece(str(path), lines, "line" if form["format"] == "csv" else "row", path.parent, form)


def _usual_decimal(form: Json, columns: Sequence[Arrow]) -> str | None:
    """Return the decimal mark of a file whose numbers do not show it, if its form does."""
    if form.get("delimiter") == ",":
        return "."
    if form.get("delimiter") == ";":
        return None
    texts = (cells for cells in columns if pa.types.is_string(cells.type))
    doubts = (pc.match_substring_regex(cells, _DOUBTFUL) for cells in texts)
    return None if any(pc.any(found).as_py() for found in doubts) else "."


def _without_extra_rows(cells: Cells, piece: Piece, source: Source) -> tuple[Cells, Piece]:
    if piece.form["format"] == "parquet":
        return cells, piece
    extra = extra_rows({name: same[0] for name, same in cells.items()})
    if not extra:
        return cells, piece
    for kind in dict.fromkeys(extra.values()):
        first, *others = (row for row in extra if extra[row] == kind)
        more = f", with {len(others):,} more like it" if others else ""
        source.warn(f"{source.where(first)} is {kind}, so it is left out{more}.")
    kept = ~np.isin(np.arange(len(piece.lines)), list(extra))
    fewer = {name: [one.filter(kept) for one in same] for name, same in cells.items()}
    return fewer, replace(piece, lines=piece.lines[kept])


def _read_file(path: Path, request: Request, whole: Source) -> Cells:
    blocks = list(read_blocks(path, request))
    piece = _piece(path, blocks)
    if not len(piece.lines):
        raise InputError(f"{path} is empty: it has column names but no rows. Export it again.")
    source = Source([piece], warnings=list(blocks[0].warnings))
    columns = [
        _joined([plain_cells(part) for part in parts])
        for parts in zip(*(block.cells for block in blocks), strict=True)
    ]
    cells, piece = _without_extra_rows(_by_name(blocks[0].names, columns, source), piece, source)
    if not cells:
        raise InputError(f"{path} has no named columns. Name them in its first line.")
    whole.pieces.append(piece)
    whole.warnings += source.warnings
    return cells


def _stacked(first: Cells, more: Cells, source: Source) -> Cells:
    found = {name: find_name(name, more) for name in first}
    odd = [name for name in first if len(more.get(found[name] or "", ())) != len(first[name])]
    if odd := odd or [name for name in more if name not in found.values()]:
        raise InputError(
            f"{source.pieces[0].name} and {source.pieces[-1].name} do not both have "
            f"{text.listing(odd)}. Give the files the same columns."
        )
    return {
        name: [_joined(pair) for pair in zip(same, more[found[name] or ""], strict=True)]
        for name, same in first.items()
    }


def read_table(paths: Sequence[Path], options: TableOptions, wanted: Sequence[str] = ()) -> Table:
    """Read files that have the same columns as one table. ``keep`` is left to ``keep_rows``.

    ``wanted`` are columns that the caller will ask for. They help to find the header.
    """
    source, request = Source([]), Request(options, wanted)
    cells = _read_file(paths[0], request, source)
    for path in paths[1:]:
        cells = _stacked(cells, _read_file(path, request, source), source)
    rows = sum(len(piece.lines) for piece in source.pieces)
    limits.enforce_shape(rows, len(cells), source.name)
    columns = [same[0] for same in cells.values()]
    source.decimal = (
        options.decimal or decimal_mark(columns) or _usual_decimal(source.pieces[0].form, columns)
    )
    table = Table(cells, source, options, np.arange(rows))
    check_options(table)
    return table


def table_from_frame(
    frame: pd.DataFrame,
    options: TableOptions,
    *,
    decimal: str | None = None,
    only: Callable[[str], bool] = lambda name: True,
) -> Table:
    """Return the table for a DataFrame, which is left unchanged. Every row is a data row.

    ``decimal`` is the mark for numbers in text that do not show their own, and ``only`` chooses
    columns by name.
    """
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise InputError(f"The table is a {type(frame).__name__}. Give a pandas DataFrame.")
    names = [text.tidy_one(text.spell(name)) for name in frame.columns]
    chosen = [index for index, name in enumerate(names) if only(name)]
    limits.enforce_shape(len(frame), len(chosen), "The DataFrame")
    columns = [_joined([plain_cells(series_cells(frame.iloc[:, index]))]) for index in chosen]
    source = Source([Piece("the DataFrame", np.arange(len(frame)), "row at position")])
    if isinstance(origin := frame.attrs.get("fairtune"), _Origin):
        source.decimal = options.decimal or origin.decimal
        if len(origin.piece.lines) == len(frame):
            source = Source([origin.piece], source.decimal, list(origin.warnings))
    else:
        source.decimal = (
            options.decimal or decimal_mark(columns) or decimal or _usual_decimal({}, columns)
        )
    cells = _by_name([names[index] for index in chosen], columns, source)
    return Table(cells, source, options, np.arange(len(frame)))


def read_chunks(path: Path, request: Request) -> Iterator[pd.DataFrame]:
    """Yield a file of any size as DataFrames of its cells as they stand. There is at least one."""
    import pandas as pd

    shown: str | None = request.options.decimal
    for block in read_blocks(path, request):
        shown = shown or decimal_mark(block.cells)
        is_alike = block.form.get("delimiter") == request.earlier.delimiter != ","
        earlier = request.earlier.decimal if is_alike else None
        decimal = shown or earlier or _usual_decimal(block.form, block.cells)
        names = [text.tidy_one(name) for name in block.names]
        frame = pa.table(list(block.cells), names=list(map(str, range(len(names))))).to_pandas(
            types_mapper=pd.ArrowDtype
        )
        frame.columns = names
        warnings = list(block.warnings)
        if ends_with_totals(dict(zip(names, block.cells, strict=True))):
            warnings.append(f"{path} seems to have a row of totals. It is scored like the others.")
        frame.attrs["fairtune"] = _Origin(_piece(path, [block]), decimal, warnings)
        yield frame
