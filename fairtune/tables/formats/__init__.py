"""File formats. A file's first bytes say which it is, whatever its name."""

from collections.abc import Iterator
from pathlib import Path

from fairtune import limits
from fairtune.errors import InputError
from fairtune.tables.formats import delimited, parquet, workbook
from fairtune.tables.formats.raw import Block, Request

__all__ = ["Block", "Request", "read_blocks"]

_READERS = {b"PAR1": parquet.read_blocks, b"PK\x03\x04": workbook.read_blocks}


def _magic(path: Path) -> bytes:
    try:
        if path.is_file() or not path.exists():
            with path.open("rb") as stream:
                return stream.read(4)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the path.") from error
    raise InputError(f"{path} is not a regular file. Name the table's file.")


def read_blocks(path: Path, request: Request) -> Iterator[Block]:
    """Yield a file's rows, a few megabytes at a time."""
    magic = _magic(path)
    if magic == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{path} is an old or encrypted Excel file. Save it as xlsx or CSV.")
    if request.whole:
        size = path.stat().st_size
        limits.enforce_size(size, size, str(path))
    rows = 0
    for block in _READERS.get(magic, delimited.read_blocks)(path, request):
        rows += len(block.lines)
        if request.whole:
            limits.enforce_shape(rows, len(block.names), str(path))
        yield block
