"""The model families by name. Looking one up imports neither torch nor LightGBM."""

import warnings
from collections.abc import Mapping

from fairtune import family_names, plugins
from fairtune.errors import InputError, suggest
from fairtune.models.networks.mlp import MLP
from fairtune.models.networks.resnet import RESNET18
from fairtune.models.own import ESTIMATOR_FILE, offers
from fairtune.models.own.estimators import Estimators
from fairtune.models.own.identity import digest
from fairtune.models.protocol import Family
from fairtune.models.scorecard import Scorecards
from fairtune.models.transformer import Transformers
from fairtune.models.trees import Trees
from fairtune.models.xgboost import XGBoost

BUILT_IN: dict[str, Family] = {
    "trees": Trees(),
    "scorecard": Scorecards(),
    "mlp": MLP,
    "xgboost": XGBoost(),
    "resnet18": RESNET18,
    "transformer": Transformers(),
}


def names() -> list[str]:
    return list({**BUILT_IN, **plugins.offered("families")})


def find(name: str) -> Family:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if family := offers.offered(name):
        return family
    if family_names.is_own(name) or ":" in name:
        raise InputError(
            f"{family_names.label(name)} is your own family, and this process was not given it. "
            "Run it as a study, with the object or its MODULE:NAME as the family."
        )
    if name in plugins.offered("families"):
        return plugins.load("families", name, Family)  # type: ignore[type-abstract]
    raise InputError(
        f"There is no model family {name!r}. {suggest(name, ['auto', *names()])} "
        "If it is a plug-in, install its package."
    )


def reader(name: str, files: Mapping[str, bytes], given: Family | None) -> Family:
    """Return the family that reads a saved model. ``given`` is the user's own object, if any."""
    if not family_names.is_own(name):
        return find(name)
    if ESTIMATOR_FILE in files:
        return given if isinstance(given, Estimators) else Estimators()
    if given is None or isinstance(given, Estimators):
        raise InputError(
            f"This model needs the code of {family_names.label(name)}, which fairtune never "
            "imports by itself. Give the object that its study had: "
            f"fairtune.load(folder, family=...), or {family_names.flag(name)}."
        )
    if given.is_network and digest(given) != family_names.digest_in(name):
        warnings.warn(
            f"The code or the settings of {family_names.label(name)} have changed since this "
            "model's study. If its module now scores otherwise, the verdict does not hold.",
            stacklevel=2,
        )
    return given


def title(name: str) -> str:
    """Return what a report calls a family, which need not be installed."""
    return (name in BUILT_IN and BUILT_IN[name].title) or family_names.label(name)


def requirements(name: str) -> tuple[str, ...]:
    """Return the extras, plug-ins or user's code that a worker needs for this family."""
    is_bundled = name in BUILT_IN and not BUILT_IN[name].extra
    return () if is_bundled else (plugins.requirement("families", name),)
