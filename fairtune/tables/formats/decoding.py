"""From a file's bytes to text: compression and character encodings."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, TextIO, cast

from fairtune import limits
from fairtune.errors import InputError
from fairtune.tables.formats.raw import Request

_STEP = 2**20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@contextmanager
def _open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as stream:
        magic = stream.read(10)
        stream.seek(0)
        try:
            if magic.startswith(b"\x1f\x8b"):
                yield cast(IO[bytes], gzip.GzipFile(fileobj=stream))
            elif magic.startswith(b"BZh") and magic.endswith(b"1AY&SY"):
                yield bz2.BZ2File(stream)
            elif magic.startswith(b"\xfd7zXZ"):
                yield lzma.LZMAFile(stream)  # noqa: SIM115 (it holds only the stream)
            else:
                yield stream
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise InputError(
                f"{path} is damaged or cut short ({error}). Copy or export it again."
            ) from error


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Open a file that ``survey`` has passed, with every kind of line end as a newline."""
    with _open_bytes(path) as stream, io.TextIOWrapper(stream, encoding) as text:
        yield text


def _declared(path: Path) -> str | None:
    """Return the encoding that the start of the file shows, by a mark or by its zero bytes."""
    with _open_bytes(path) as stream:
        start = stream.read(4096)
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > max(len(start) / 4, 10 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    if sum(byte < 9 or 13 < byte < 27 for byte in start) > max(len(start) / 20, 4):
        raise InputError(f"{path} is not a table. Save it as CSV, TSV, Parquet or xlsx.")
    return None


class _UndecodableError(Exception):
    def __init__(self, line: int, after_accents: bool) -> None:
        self.line, self.after_accents = line, after_accents

    def explained(self, path: Path, encoding: str) -> InputError:
        return InputError(
            f"{path}, line {self.line}: this is not {encoding} text. "
            "Set `encoding` to the file's encoding, or save it again as UTF-8."
        )


def _count_lines(path: Path, encoding: str, whole: bool) -> int:
    """Decode the file without keeping it, and refuse it as soon as it passes a limit."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    source, stored = str(path), path.stat().st_size
    size = lines = unbroken = 0
    accents = False
    with _open_bytes(path) as stream:
        while True:
            content = stream.read(_STEP)
            try:
                text = decoder.decode(content, final=not content)
            except UnicodeError as error:
                before = content[: getattr(error, "start", 0)].decode(encoding, "ignore")
                line = lines + max(before.count("\n"), before.count("\r")) + 1
                raise _UndecodableError(line, accents or not before.isascii()) from error
            if not content:
                return lines
            size += len(content)
            lines += text.count("\n")
            accents = accents or not text.isascii()
            unbroken = len(text.rpartition("\n")[2]) + (0 if "\n" in text else unbroken)
            limits.enforce(unbroken, limits.LINE_BYTES, "bytes a line", source, "Is it a table?")
            if whole:
                limits.enforce_size(size, stored, source)
                limits.enforce_shape(lines - 1, 1, source)


class Survey(NamedTuple):
    #: It decodes the whole file.
    encoding: str
    lines: int
    warnings: Sequence[str] = ()


def survey(path: Path, request: Request) -> Survey:
    """Find a file's encoding: the one that is stated or marked, else UTF-8, else Windows-1252."""
    known = request.options.encoding or _declared(path)
    try:
        return Survey(known or "utf-8", _count_lines(path, known or "utf-8", request.whole))
    except _UndecodableError as failure:
        if known or (failure.after_accents and not request.earlier.encoding):
            raise failure.explained(path, known or "utf-8") from None
    guess = request.earlier.encoding or "cp1252"
    try:
        lines = _count_lines(path, guess, request.whole)
    except _UndecodableError as failure:
        raise failure.explained(path, f"utf-8 or {guess}") from None
    name = "Windows-1252" if guess == "cp1252" else guess
    doubt = f"{path} is not UTF-8, so it was read as {name}. If letters look wrong, set `encoding`."
    return Survey(guess, lines, [doubt])
