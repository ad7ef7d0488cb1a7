"""The errors that reach users. Each message names the cause and the remedy."""

import errno
import re
from collections.abc import Iterable
from difflib import get_close_matches

#: PyTorch, LightGBM and the operating system raise errors of their own kinds.
_NO_MEMORY = re.compile(r"(?i)can(no|')t allocate memory|out of memory|bad[_ ]alloc")
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)


class FairtuneError(Exception):
    """Something failed that is not the input's fault, such as an unreachable storage."""

    exit_status = 1


class InputError(FairtuneError, ValueError):
    """A file, a setting or an argument can't be used as it is."""

    exit_status = 2


class DivergedError(FairtuneError):
    """Training produced values that are not finite."""


def memory_error(error: BaseException) -> FairtuneError | None:
    """Return an error with a remedy if ``error`` is for lack of memory, in whichever library."""
    if isinstance(error, FairtuneError):
        return None
    if not isinstance(error, MemoryError) and not _NO_MEMORY.search(str(error)):
        return None
    return FairtuneError(
        "Out of memory. Use fewer --workers, fewer rows or columns (`keep`, `drop`), a smaller "
        "`batch_size`, or a machine with more memory."
    )


def disk_error(error: BaseException) -> FairtuneError | None:
    """Return an error with a remedy if ``error`` comes from a disk that is full or failing."""
    if not isinstance(error, OSError) or error.errno not in _DISK_FAULTS:
        return None
    return FairtuneError(
        f"Can't use {error.filename or 'a file'}: {error.strerror}. Check that its disk has space "
        "and can be written to."
    )


def suggest(word: str, known: Iterable[str], *, most: int = 12) -> str:
    """Return a sentence that offers the nearest of ``known``, or lists them if none is near."""
    names = list(known)
    folded = {name.casefold(): name for name in names}
    if nearest := get_close_matches(word.casefold(), folded, n=1):
        return f"Did you mean {folded[nearest[0]]!r}?"
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return f"Choose from {', '.join(map(repr, names[:most]))}{more}."
