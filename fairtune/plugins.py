"""Model families and penalties that other installed packages offer through entry points."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Literal, TypeVar

from fairtune.errors import InputError

Group = Literal["families", "penalties"]
T = TypeVar("T")


@cache
def offered(group: Group) -> dict[str, EntryPoint]:
    """Return the installed entry points of ``fairtune.<group>`` by name, without loading any."""
    return {point.name: point for point in entry_points(group=f"fairtune.{group}")}


def load(group: Group, name: str, expected: type[T]) -> T:
    """Import one installed entry point, which must be an instance of ``expected``."""
    point = offered(group)[name]
    try:
        found = point.load()
    except Exception as error:
        raise InputError(
            f"The plug-in {name!r} ({point.value}) failed to import: {error}. Reinstall it."
        ) from error
    if not isinstance(found, expected):
        raise InputError(
            f"The plug-in {name!r} ({point.value}) must be a {expected.__name__}, "
            f"but is a {type(found).__name__}. Correct its entry point."
        )
    return found


def requirement(group: Group, name: str) -> str:
    """Return the text under which a job records that it needs a plug-in."""
    return f"{group}:{name}"


def is_installed(needed: str) -> bool:
    """Tell whether this process has the plug-in that :func:`requirement` named."""
    groups: tuple[Group, ...] = ("families", "penalties")
    return any(needed == requirement(group, name) for group in groups for name in offered(group))
