"""Which family reads a saved model."""

from collections.abc import Mapping

from fairtune import family_names
from fairtune.errors import InputError
from fairtune.models import registry
from fairtune.models.own.estimators import FILE, Estimators
from fairtune.models.protocol import Family


def reader(name: str, files: Mapping[str, bytes], given: Family | None) -> Family:
    """``given`` is the user's object, which only a model of the user's own family takes."""
    if not family_names.is_own(name):
        return registry.find(name)
    if FILE in files:
        return given if isinstance(given, Estimators) else Estimators()
    if given is None or isinstance(given, Estimators):
        raise InputError(
            f"This model needs the code of {family_names.label(name)}, which fairtune never "
            "imports by itself. Give the object that its study had: "
            f"fairtune.load(folder, family=...), or {family_names.flag(name)}."
        )
    return given
