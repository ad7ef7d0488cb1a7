"""From a file's bytes to text."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import BinaryIO, TextIO

import charset_normalizer
from xopen import xopen

from fairtune import limits
from fairtune.errors import InputError
from fairtune.tables.formats.raw import Request

_STEP = 2**20
#: The bytes up to and including the first that are not ASCII, in fours, so no character is cut.
_SAMPLE = re.compile(rb"(?:[\0-\x7f]{4})*+(?:.{4})*?(?:..[\0-\x7f]{2}|.{0,3}\Z)", re.DOTALL)
_CONTROL = re.compile("[\0-\x08\x0e-\x1a]")


@contextmanager
def _unpacked(path: Path) -> Iterator[BinaryIO]:
    with io.FileIO(path) as stored:
        stored.name = ""  # or xopen would believe a name such as x.gz over the content
        with xopen(io.BufferedReader(stored), "rb", threads=0) as stream:
            yield stream


def _chunks(path: Path, whole: bool) -> Iterator[bytes]:
    """Yield a file's bytes, and refuse it as soon as they pass a limit."""
    source, size, unbroken = str(path), 0, 0
    try:
        with _unpacked(path) as stream:
            while chunk := stream.read(_STEP):
                size += len(chunk)
                line_end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
                unbroken = len(chunk) - line_end - 1 + (unbroken if line_end < 0 else 0)
                limits.enforce(
                    unbroken, limits.LINE_BYTES, "bytes a line", source, "Is it a table?"
                )
                if whole:
                    limits.enforce_size(size, path.stat().st_size, source)
                yield chunk
    except InputError:
        raise
    except Exception as error:  # each decompressor has errors of its own
        raise InputError(
            f"{path} is damaged or cut short ({error}). Copy or export it again."
        ) from error


def find_encoding(path: Path, request: Request) -> str:
    """Return the encoding of a file: UTF-8, UTF-16 or UTF-32, or else ``request.legacy``."""
    # charset-normalizer tells unmarked UTF-16 only by the look of its letters, and by that test it
    # also takes some UTF-8 tables for Windows-1252. So that test is off, and zero bytes tell.
    start = next(_chunks(path, request.whole), b"")[:4096]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > max(len(start) / 4, 10 * min(even, odd)) and start[0] < 0xFE:
        return "utf-16-be" if even > odd else "utf-16-le"
    rest = dropwhile(bytes.isascii, _chunks(path, request.whole))
    telling = b"".join(islice(rest, 2))
    match = charset_normalizer.from_bytes(
        next(_SAMPLE.finditer(telling))[0],
        cp_isolation=["utf_8", "utf_16", "utf_32", codecs.lookup(request.legacy).name],
        steps=1,
        chunk_size=0,
        preemptive_behaviour=False,
    ).best()
    name = codecs.lookup(match.encoding).name if match else "utf-8"
    name = name if name.startswith("utf") else request.legacy
    if len(_CONTROL.findall(start.decode(name, "ignore"))) > max(len(start) / 20, 4):
        raise InputError(f"{path} is not a table. Save it as CSV, TSV, Parquet or xlsx.")
    return "utf-8-sig" if match and match.bom and name == "utf-8" else name


def count_lines(path: Path, encoding: str, whole: bool) -> int:
    """Decode a file without keeping it, so that its faults show before any row is used."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    lines = 0
    for chunk in chain(_chunks(path, whole), [b""]):
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            before = chunk[: getattr(error, "start", 0)].decode(encoding, "ignore")
            line = lines + max(before.count("\n"), before.count("\r")) + 1
            raise InputError(
                f"{path}, line {line}: this is not {encoding} text. "
                "Set `encoding` to the file's encoding, or save it again as UTF-8."
            ) from error
        lines += text.count("\n")
        limits.enforce_shape(lines - 1 if whole else 0, 1, str(path))
    return lines


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Open a file that ``count_lines`` has passed, with every kind of line end as a newline."""
    with _unpacked(path) as stream, io.TextIOWrapper(stream, encoding) as text:
        yield text
