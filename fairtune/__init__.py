"""From a table and a fairness limit to the most useful model that meets it."""

from fairtune.errors import FairtuneError, InputError
from fairtune.version import __version__

__all__ = ["FairtuneError", "InputError", "__version__"]
