"""An ``XGBClassifier`` or an ``XGBRegressor`` as the settings of the family ``xgboost``."""

import math
from typing import Any

from fairtune.models.xgboost import XGBoost
from fairtune.types import Json

_OBJECTIVES = {"XGBClassifier": "binary:logistic", "XGBRegressor": "reg:squarederror"}
#: What the study decides, and what changes no model.
_IGNORED = {
    "device",
    "early_stopping_rounds",
    "enable_categorical",
    "eval_metric",
    "importance_type",
    "n_jobs",
    "random_state",
    "validate_parameters",
    "verbosity",
}
_RENAMED = {"gamma": "min_split_loss", "monotone_constraints": "monotone"}


def keys_of(estimator: Any) -> Json | None:
    """Return the keys of ``[model]`` for its parameters, or None if some have no key."""
    kind = type(estimator)
    if kind.__module__ != "xgboost.sklearn" or kind.__name__ not in _OBJECTIVES:
        return None
    usual = {"objective": _OBJECTIVES[kind.__name__], "booster": "gbtree", "tree_method": "hist"}
    given = {
        _RENAMED.get(key, key): value
        for key, value in estimator.get_params().items()
        if value is not None and key not in _IGNORED and not (key in usual and value == usual[key])
    }
    if not math.isnan(given.pop("missing")) or not isinstance(given.get("monotone", {}), dict):
        return None
    if estimator.early_stopping_rounds:
        given.pop("n_estimators", None)
    return (
        {"family": "xgboost", **given}
        if given.keys() <= {"monotone", *XGBoost().space(100)}
        else None
    )
