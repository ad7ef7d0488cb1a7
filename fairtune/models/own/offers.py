"""The families that this process was given by its user."""

import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from fairtune.errors import InputError
from fairtune.family_names import digest_in, named
from fairtune.models.own.estimators import Estimators
from fairtune.models.own.identity import digest
from fairtune.models.protocol import Family


@dataclass(frozen=True)
class Reference:
    """``MODULE:NAME`` as a user wrote it, and a folder in which to look for the module last."""

    text: str
    folder: Path = Path()

    def imported(self) -> Any:
        module, _, name = self.text.partition(":")
        if not all(part.isidentifier() for part in (*module.split("."), name)):
            raise InputError(f"The family {self.text!r} is not MODULE:NAME, such as models:mine.")
        if (folder := str(self.folder.resolve())) not in sys.path:
            sys.path.append(folder)
        try:
            return getattr(import_module(module), name)
        except Exception as error:
            raise InputError(
                f"The family {self.text!r} can't be imported: {type(error).__name__}: {error}. Its "
                f"module must be installed, or lie in {folder}."
            ) from error


_OFFERED: dict[str, Family] = {}
_REFERENCES: dict[str, Reference] = {}


def as_family(given: Any) -> Family:
    """Return the family for an object, or for the ``MODULE:NAME`` of one."""
    if isinstance(given, str):
        given = Reference(given).imported()
    if isinstance(given, Family):
        return given
    if isinstance(given, type) or not (hasattr(given, "get_params") and hasattr(given, "fit")):
        kind = (
            f"the class {given.__name__}"
            if isinstance(given, type)
            else f"a {type(given).__name__}"
        )
        raise InputError(
            f"The family is {kind}. Give a family's name, a scikit-learn estimator such as "
            "LogisticRegression(), a TorchFamily, or a TorchModel for a module with its own loop."
        )
    from sklearn.base import clone

    fresh = clone(given)
    for part in (fresh, *fresh.get_params().values()):
        if hasattr(part, "fit") and clone(part, safe=False) is part and not isinstance(part, type):
            raise InputError(
                f"The {type(part).__name__} keeps what it learnt before the study, so it may have "
                "seen the holdout. Give it unfitted. To correct a finished model, put its scores "
                "in a column, and use data.incumbent with model.start_from."
            )
    return Estimators(fresh)


def offer(given: Any) -> str:
    """Let this process train an object, or a ``Reference`` to one. Return its name in a study."""
    own = given.imported() if isinstance(given, Reference) else given
    family = as_family(own)
    _OFFERED[key := digest(family)] = family
    if isinstance(given, Reference):
        _REFERENCES[key] = given
        return named(given.text, key)
    return named(type(own).__name__, key)


def offered(name: str) -> Family | None:
    return _OFFERED.get(digest_in(name))


def reference(name: str) -> Reference | None:
    """Return where the family came from, if this process imported it."""
    return _REFERENCES.get(digest_in(name))
