"""The errors that reach users. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class FairtuneError(Exception):
    """Something failed that is not the input's fault, such as an unreachable storage."""

    exit_status = 1


class InputError(FairtuneError, ValueError):
    """A file, a setting or an argument can't be used as it is."""

    exit_status = 2


class DivergedError(FairtuneError):
    """Training produced values that are not finite."""


def suggest(word: str, known: Iterable[str], *, most: int = 12) -> str:
    """Return a sentence that offers the nearest of ``known``, or lists them if none is near."""
    names = list(known)
    folded = {name.casefold(): name for name in names}
    if nearest := get_close_matches(word.casefold(), folded, n=1):
        return f"Did you mean {folded[nearest[0]]!r}?"
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return f"Choose from {', '.join(map(repr, names[:most]))}{more}."
