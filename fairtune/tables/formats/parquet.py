"""Parquet files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtune import size_limits
from fairtune.errors import InputError
from fairtune.results.data import FileForm
from fairtune.tables import text
from fairtune.tables.formats.raw import Block, Request
from fairtune.tables.text import Arrow

_BLOCK_CELLS = 2_000_000


def _unpacked_bytes(cells: Arrow) -> int:
    if not pa.types.is_dictionary(cells.type) or pa.types.is_primitive(cells.type.value_type):
        return int(cells.nbytes)
    return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)


def _decoded(cells: Arrow) -> Arrow:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _blocks(path: Path, whole: bool) -> Iterator[Block]:
    import pyarrow.parquet

    source, form = str(path), FileForm(format="parquet")
    about = pyarrow.parquet.read_metadata(path)
    schema = about.schema.to_arrow_schema()
    size_limits.enforce_shape(about.num_rows if whole else 0, len(schema), source)
    if whole:
        size = sum(about.row_group(index).total_byte_size for index in range(about.num_row_groups))
        size_limits.enforce_size(size, path.stat().st_size, source)
    # Text stays in its dictionaries until its size is known.
    texts = [one.name for one in schema if one.type in (pa.string(), pa.large_string())]
    start, size = 1, 0
    with pyarrow.parquet.ParquetFile(path, read_dictionary=texts) as file:
        for batch in file.iter_batches(_BLOCK_CELLS // max(len(schema), 1), use_threads=False):
            size = size * whole + sum(map(_unpacked_bytes, batch.columns))
            size_limits.enforce_size(size, size, source)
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
