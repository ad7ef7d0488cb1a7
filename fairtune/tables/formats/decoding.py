"""From a file's bytes to text."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import BinaryIO, TextIO

import chardet
from xopen import xopen

from fairtune import size_limits
from fairtune.errors import InputError
from fairtune.tables.formats import archive
from fairtune.tables.formats.raw import Request

_STEP = 2**20
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")


@contextmanager
def _unpacked(path: Path) -> Iterator[BinaryIO]:
    if archive.is_zip(path):
        with archive.open_table(path) as stream:
            yield stream
        return
    with io.FileIO(path) as stored:
        stored.name = ""  # or xopen would believe a name such as x.gz over the content
        with xopen(io.BufferedReader(stored), "rb", threads=0) as stream:
            yield stream


def _chunks(path: Path, whole: bool) -> Iterator[bytes]:
    """Yield a file's bytes. If it is to be held ``whole``, refuse it once they pass the limit."""
    source, size = str(path), 0
    try:
        with _unpacked(path) as stream:
            while chunk := stream.read(_STEP):
                size += len(chunk)
                if whole:
                    size_limits.enforce_size(size, path.stat().st_size, source)
                yield chunk
    except InputError:
        raise
    except Exception as error:  # each decompressor has errors of its own
        raise InputError(
            f"{path} is damaged or cut short ({error}). Copy or export it again."
        ) from error


def find_encoding(path: Path, request: Request) -> str:
    """Return the encoding of a file: one of Unicode's, or else ``request.legacy``."""
    # A file need not fit in memory, and a megabyte of plain ASCII says nothing of its encoding.
    telling = dropwhile(
        lambda chunk: chunk.isascii() and 0 not in chunk, _chunks(path, request.whole)
    )
    found = chardet.detect(
        b"".join(islice(telling, 2)),
        max_bytes=2 * _STEP,
        include_encodings=[*_UNICODE, request.legacy],
        no_match_encoding=request.legacy,
        compat_names=False,
    )
    return found["encoding"] or "utf-8"


def head_of(path: Path, encoding: str) -> str:
    """Return the start of a file's text, which shows what kind of text it is."""
    return next(_chunks(path, whole=False), b"")[:4096].decode(encoding, "ignore").lstrip("\ufeff")


def count_lines(path: Path, encoding: str, whole: bool, longest: int) -> int:
    """Decode a file without keeping it, so that its faults show before any row is used.

    A line of more than ``longest`` characters is refused.
    """
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    lines = unbroken = 0
    for chunk in chain(_chunks(path, whole), [b""]):
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            before = chunk[: getattr(error, "start", 0)].decode(encoding, "ignore")
            line = lines + max(before.count("\n"), before.count("\r")) + 1
            raise InputError(
                f"{path}, line {line}: this is not {encoding} text. If it is a table of text, "
                "correct that line or set `encoding`. Otherwise save it as CSV, Parquet or xlsx."
            ) from error
        lines += text.count("\n")
        last = len(text) - text.rfind("\n") - 1
        unbroken = last + (unbroken if last == len(text) else 0)
        size_limits.enforce(unbroken, longest, "bytes a line", str(path), "Is it a table?")
        size_limits.enforce_shape(lines - 1 if whole else 0, 1, str(path))
    return lines


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Open a file that ``count_lines`` has passed, with every kind of line end as a newline."""
    with _unpacked(path) as stream, io.TextIOWrapper(stream, encoding) as text:
        yield text
