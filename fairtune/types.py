"""Type names that the whole package shares."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

#: Only for what is read from or written to JSON or TOML. Everything else is a typed record.
Json: TypeAlias = dict[str, Any]
#: Some groups of each attribute, by name.
Groups: TypeAlias = dict[str, list[str]]
#: A model's hyperparameters by name. Each family says which it has.
Params: TypeAlias = dict[str, Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

TaskKind: TypeAlias = Literal["classification", "regression"]
#: Which predictions of a regression are favourable.
Direction: TypeAlias = Literal["higher", "lower", "unknown"]
Verdict: TypeAlias = Literal["confirmed", "unconfirmed", "not_met"]
UtilityName: TypeAlias = Literal[
    "accuracy",
    "balanced_accuracy",
    "f1",
    "auc",
    "neg_log_loss",
    "neg_mse",
    "profit",
    "neg_deviance",
    "gini",
]
