"""An ``XGBClassifier`` or an ``XGBRegressor`` as the settings of the family ``xgboost``."""

import math
from typing import Any

from fairtune.data.labels import is_no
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


def keys_of(estimator: Any, favourable: object = None) -> Json | None:
    """Return the keys of ``[model]`` for its parameters, or None if some have no key.

    Its constraints are on class 1 and ours on the ``favourable`` label, which may be class 0.
    """
    kind = type(estimator)
    if kind.__module__ != "xgboost.sklearn" or kind.__name__ not in _OBJECTIVES:
        return None
    usual: Json = {
        "objective": _OBJECTIVES[kind.__name__],
        "booster": "gbtree",
        "tree_method": "hist",
        "scale_pos_weight": 1,
    }
    given = {
        _RENAMED.get(key, key): value
        for key, value in estimator.get_params().items()
        if value is not None and key not in _IGNORED and not (key in usual and value == usual[key])
    }
    if not math.isnan(given.pop("missing")) or not isinstance(given.get("monotone", {}), dict):
        return None
    labels = favourable if isinstance(favourable, list | tuple) else [favourable]
    if "monotone" in given and all(map(is_no, labels)):
        given["monotone"] = {name: -sign for name, sign in given["monotone"].items()}
    if estimator.early_stopping_rounds:
        given.pop("n_estimators", None)
    return (
        {"family": "xgboost", **given}
        if given.keys() <= {"monotone", *XGBoost().space(100)}
        else None
    )
