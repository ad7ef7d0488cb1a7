"""Tables whose cells have types: Parquet files and DataFrames."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtune import limits
from fairtune.errors import InputError
from fairtune.tables import text
from fairtune.tables.formats.raw import Block, Request
from fairtune.tables.text import Arrow

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_CELLS = 2_000_000


def plain_cells(cells: Arrow) -> Arrow:
    """Return cells of any type as float64 if they are floats, and otherwise as text."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return plain_cells(cells.cast(kind.value_type))
    if pa.types.is_float64(kind) or pa.types.is_string(kind):
        return cells
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return cells.cast(pa.string()).cast(pa.float64())  # a float32 0.1 means 0.1
    if pa.types.is_boolean(kind):
        return text.strings(["False", "True"]).take(cells.cast(pa.int8()))
    if pa.types.is_timestamp(kind):
        cells = cells.cast(pa.timestamp(kind.unit))  # UTC
    try:
        spelt = cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return text.strings("" if cell is None else text.spell(cell) for cell in cells.to_pylist())
    if pa.types.is_timestamp(kind):
        return text.replace(text.replace(spelt, r"\.0+$", ""), " 00:00:00$", "")
    return spelt


def series_cells(series: pd.Series[Any]) -> Arrow:
    """Return a DataFrame's column as an Arrow array. Objects of mixed types become text."""
    try:
        cells = pa.array(series, from_pandas=True)
        if not isinstance(cells.type, pa.BaseExtensionType):
            return cells
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        pass
    pairs = zip(series, series.isna(), strict=True)
    return text.strings("" if missing else text.spell(cell) for cell, missing in pairs)


def _unpacked_bytes(cells: Arrow) -> int:
    if not pa.types.is_dictionary(cells.type) or pa.types.is_primitive(cells.type.value_type):
        return int(cells.nbytes)
    return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)


def _decoded(cells: Arrow) -> Arrow:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _blocks(path: Path, whole: bool) -> Iterator[Block]:
    import pyarrow.parquet

    source, form = str(path), {"format": "parquet"}
    about = pyarrow.parquet.read_metadata(path)
    schema = about.schema.to_arrow_schema()
    limits.enforce_shape(about.num_rows if whole else 0, len(schema), source)
    if whole:
        size = sum(about.row_group(index).total_byte_size for index in range(about.num_row_groups))
        limits.enforce_size(size, path.stat().st_size, source)
    # Text stays in its dictionaries until its size is known.
    texts = [one.name for one in schema if one.type in (pa.string(), pa.large_string())]
    start, size = 1, 0
    with pyarrow.parquet.ParquetFile(path, read_dictionary=texts) as file:
        for batch in file.iter_batches(_BLOCK_CELLS // max(len(schema), 1), use_threads=False):
            size = size * whole + sum(map(_unpacked_bytes, batch.columns))
            limits.enforce_size(size, size, source)
            cells = list(map(_decoded, batch.columns))
            yield Block(schema.names, cells, start + np.arange(len(batch)), form)
            start += len(batch)
    if start == 1:
        yield Block(schema.names, [text.strings([])] * len(schema), np.arange(0), form)


def read_blocks(path: Path, request: Request) -> Iterator[Block]:
    """Read a Parquet file."""
    try:
        yield from _blocks(path, request.whole)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{path} is a damaged Parquet file ({error}). Copy or export it again."
        ) from error
