"""Feather files, which are also called Arrow IPC files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from fairtune import size_limits
from fairtune.errors import InputError
from fairtune.results.data import FileForm
from fairtune.tables import text
from fairtune.tables.formats.parquet import decoded, unpacked_bytes
from fairtune.tables.formats.raw import Block, Request


def _blocks(path: Path, whole: bool) -> Iterator[Block]:
    import pyarrow.dataset

    source, form = str(path), FileForm(format="feather")
    file = pyarrow.dataset.dataset(path, format="feather")
    names = file.schema.names
    size_limits.enforce_shape(file.count_rows() if whole else 0, len(names), source)
    start, size = 1, 0
    with pa.OSFile(source) as stream:
        reader = pa.ipc.open_file(stream)
        for batch in map(reader.get_batch, range(reader.num_record_batches)):
            batch.validate(full=True)
            size = size * whole + sum(map(unpacked_bytes, batch.columns))
            size_limits.enforce_size(size, size, source)
            cells = list(map(decoded, batch.columns))
            yield Block(names, cells, start + np.arange(len(batch)), form)
            start += len(batch)
    if start == 1:
        yield Block(names, [text.strings([])] * len(names), np.arange(0), form)


def read_blocks(path: Path, request: Request) -> Iterator[Block]:
    """Read a Feather file of version 2, which pandas, polars and R write."""
    try:
        yield from _blocks(path, request.whole)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{path} is a Feather file that can't be read ({error}). Export it again, or save it "
            "as Parquet."
        ) from error
