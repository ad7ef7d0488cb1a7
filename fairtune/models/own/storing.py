"""Estimators as bytes, through skops. Stored data can't make this import or trust anything."""

import sys
from types import FunctionType
from typing import Any

import skops.io

from fairtune.errors import InputError

#: What scikit-learn's own fitted estimators hold besides its classes.
_PLAIN = {
    "collections.OrderedDict",
    "collections.defaultdict",
    "functools.partial",
    "numpy.dtype",
    "sklearn.utils.validation.check_array",
}
#: The functions of these packages only compute, as a search's `scoring` does.
_SCORING = ("sklearn.metrics.", "sklearn.feature_selection.")


def stored(estimator: Any) -> bytes:
    try:
        return bytes(skops.io.dumps(estimator))
    except Exception as error:
        raise InputError(
            f"The estimator can't be stored without pickle: {error} Replace that part of it."
        ) from error


def restored(content: bytes, given: Any = None) -> Any:
    """Return a stored estimator. ``given`` is the user's own, which vouches for its parts.

    Beyond what skops trusts, the file may name only what ``given`` holds, and what is already
    loaded: scikit-learn's scoring functions, and its classes or those of its parts' packages.
    """
    vouched = set() if given is None else set(skops.io.get_untrusted_types(data=stored(given)))
    for name in vouched:
        if _loaded(name) is None:
            raise InputError(
                f"The estimator holds {name}, which can't be stored without pickle. Define such a "
                "function or class by name, at the top level of a module."
            )
    packages = {"sklearn", *(name.partition(".")[0] for name in vouched if _is_estimator(name))}
    named = skops.io.get_untrusted_types(data=content)
    others = [n for n in named if n not in _PLAIN | vouched and not _is_part_of(n, packages)]
    if others and given is None:
        raise InputError(
            f"This model needs code from outside scikit-learn ({', '.join(others)}), which "
            "fairtune never imports by itself. Give the estimator that the study had: "
            "fairtune.load(folder, family=estimator), or --family MODULE:NAME."
        )
    if others:
        raise InputError(
            f"The fitted estimator holds {', '.join(others)}, which fairtune can't load safely: it "
            "is no part of the estimator that was given, nor a class from the same packages. "
            "Give the study's own estimator, or replace the step that makes it."
        )
    return skops.io.loads(content, trusted=named)


def _loaded(name: str) -> Any:
    module, _, own = name.rpartition(".")
    return vars(sys.modules[module]).get(own) if module in sys.modules else None


def _is_estimator(name: str) -> bool:
    return hasattr(_loaded(name), "get_params")


def _is_part_of(name: str, packages: set[str]) -> bool:
    if isinstance(found := _loaded(name), FunctionType):
        return found.__module__.startswith(_SCORING)
    return isinstance(found, type) and found.__module__.partition(".")[0] in packages
