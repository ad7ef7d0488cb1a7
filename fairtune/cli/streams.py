"""Standard output and standard error, made to write everything or raise an error.

Python's own streams drop the rest of a partial write when they are unbuffered, and report a failure
at exit only as a traceback.
"""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from fairtune.errors import FairtuneError


class _Checked(io.RawIOBase):
    def __init__(self, descriptor: int, title: str) -> None:
        self._descriptor, self._title, self._failed = descriptor, title, False

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, data: Any) -> int:
        if self._failed:  # the error has been raised, and what is still buffered must not repeat it
            return len(data)
        try:
            return os.write(self._descriptor, data)
        except OSError as error:
            self._failed = True
            if isinstance(error, BrokenPipeError):
                raise
            raise FairtuneError(
                f"Can't write to {self._title}: {error.strerror}. What was written is incomplete. "
                "Free some space or send it elsewhere, and run the command again."
            ) from error


def _checked(stream: TextIO | None, title: str) -> TextIO:
    """Python has no stream for a descriptor that was closed, and every write to that fails."""
    raw = _Checked(stream.fileno() if stream else -1, title)
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(
        io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True
    )


@contextmanager
def checked_streams() -> Iterator[None]:
    """Put checked streams in place of the standard ones, and flush them at the end."""
    original = sys.stdout, sys.stderr
    sys.stdout = _checked(sys.stdout, "standard output")
    sys.stderr = _checked(sys.stderr, "standard error")
    try:
        yield
    finally:
        ours, (sys.stdout, sys.stderr) = (sys.stdout, sys.stderr), original
        for stream in ours:
            stream.flush()
