"""File formats. A file's first bytes say which it is, whatever its name."""

from collections.abc import Iterator
from pathlib import Path

from fairtune import limits
from fairtune.data.formats import delimited, typed, workbook
from fairtune.data.formats.decoding import enforce_size
from fairtune.data.formats.raw import Block, Request
from fairtune.errors import InputError

__all__ = ["Block", "Request", "read_blocks"]

_READERS = {b"PAR1": typed.read_blocks, b"PK\x03\x04": workbook.read_blocks}


def _magic(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file. Name the table's file.")
        with path.open("rb") as stream:
            return stream.read(4)
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        reason = getattr(error, "strerror", error)
        raise InputError(f"Can't read {path}: {reason}. Check the path.") from error


def read_blocks(path: Path, request: Request) -> Iterator[Block]:
    """Yield a file's rows, a few megabytes at a time."""
    magic = _magic(path)
    if magic == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{path} is an old or encrypted Excel file. Save it as xlsx or CSV.")
    if request.whole:
        enforce_size(path.stat().st_size, path)
    rows = 0
    for block in _READERS.get(magic, delimited.read_blocks)(path, request):
        rows += len(block.lines)
        if request.whole:
            limits.enforce_shape(rows, len(block.names), str(path))
        yield block
