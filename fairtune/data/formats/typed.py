"""Tables whose cells have types: Parquet files and DataFrames."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from fairtune import limits
from fairtune.data import text
from fairtune.data.formats.decoding import enforce_size
from fairtune.data.formats.raw import Block, Request
from fairtune.data.text import Arrow
from fairtune.errors import InputError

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


def read_blocks(path: Path, request: Request) -> Iterator[Block]:
    """Read a Parquet file."""
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            about, names = file.metadata, file.schema_arrow.names
            limits.enforce_shape(about.num_rows if request.whole else 0, len(names), str(path))
            if request.whole:
                groups = map(about.row_group, range(about.num_row_groups))
                enforce_size(sum(group.total_byte_size for group in groups), path)
            start, form = 1, {"format": "parquet"}
            for batch in file.iter_batches(_BLOCK_CELLS // max(len(names), 1), use_threads=False):
                yield Block(names, batch.columns, start + np.arange(len(batch)), form)
                start += len(batch)
            if start == 1:
                yield Block(names, [text.strings([])] * len(names), np.arange(0), form)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{path} is a damaged Parquet file ({error}). Copy or export it again."
        ) from error
