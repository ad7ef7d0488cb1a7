"""Whether this process has what a job needs, which is known without importing anything."""

from importlib.util import find_spec

from fairtune import family_names, plugins
from fairtune.models.own import offers
from fairtune.models.registry import BUILT_IN


def lack(needed: str) -> str | None:
    """Return why a worker here can't meet one of a job's requirements, if it can't."""
    group, _, name = needed.partition(":")
    if group == "families" and family_names.is_own(name):
        if offers.offered(name):
            return None
        return (
            f"It needs your own model {family_names.label(name)}, as it was when the study was "
            f"submitted. Start a worker with {family_names.flag(name)}."
        )
    if group == "families" and name in BUILT_IN and (extra := BUILT_IN[name].extra):
        missing = f"The family {name!r} needs another package: pip install 'fairtune[{extra[0]}]'"
        return None if find_spec(extra[1]) else missing
    if plugins.is_installed(needed):
        return None
    return f"It needs the plug-in {needed}. Install that for the worker."
