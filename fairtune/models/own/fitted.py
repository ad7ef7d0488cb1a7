"""A fitted estimator, with the trees that correct it, as one model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer

from fairtune.data.dataset import Features
from fairtune.data.labels import is_no
from fairtune.data.schema import Schema
from fairtune.errors import InputError
from fairtune.models.own import ESTIMATOR_FILE
from fairtune.models.own.framing import Framing
from fairtune.models.own.storing import restored
from fairtune.models.protocol import Checkpoints, Scorer
from fairtune.models.start import LEAST_PROBABILITY
from fairtune.models.trees.forest import Forest
from fairtune.types import Floats


def frame_for(estimator: Any, framing: Framing, features: Features) -> pd.DataFrame:
    """Text becomes categories, unless the estimator may pick its columns by their type."""
    frame, parts = framing.frame(features), (estimator, *estimator.get_params().values())
    if any(isinstance(part, ColumnTransformer) for part in parts):
        return frame
    for name, levels in framing.schema.own_categories.items():
        if frame[name].dtype == object or isinstance(frame[name].dtype, pd.StringDtype):
            frame[name] = pd.Categorical(frame[name], sorted(levels))
    return frame


def favourable_class(estimator: Any, framing: Framing) -> int:
    """Return the class, 0 or 1, that the favourable label would be in the user's own fit.

    scikit-learn sorts the labels. XGBoost takes only 0 and 1, so there it is 1 unless it says no.
    """
    if not (labels := framing.classes):
        return 1
    parts = (estimator, *estimator.get_params().values())
    if any(type(part).__module__.startswith("xgboost.") for part in parts):
        return int(not is_no(labels[0]))
    return int(labels[0] > labels[1])


def margins_of(estimator: Any, framing: Framing, features: Features) -> Floats:
    if not len(features):
        return np.empty(0)
    frame, task = frame_for(estimator, framing, features), framing.schema.task
    try:
        if not task.is_classification:
            outputs = estimator.predict(frame)
        elif hasattr(estimator, "predict_proba"):
            chances = np.asarray(estimator.predict_proba(frame), float)[:, 1]
            outputs = task.margins(chances.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
        else:
            outputs = estimator.decision_function(frame)
        sign = 1 if favourable_class(estimator, framing) else -1
        return framing.margins(sign * np.asarray(outputs, float).reshape(len(frame)))
    except ValueError as error:
        raise InputError(f"The estimator can't score these rows: {error}") from error


@dataclass(frozen=True, eq=False)
class Fitted:
    """See ``Scorer``."""

    estimator: Any
    #: The estimator as skops wrote it. It would not write the same bytes again.
    content: bytes
    framing: Framing
    correction: Scorer | None = None

    def margins(self, features: Features) -> Floats:
        own = self.uncorrected(features)
        return own + self.correction.margins(features) if self.correction else own

    def uncorrected(self, features: Features) -> Floats:
        return margins_of(self.estimator, self.framing, features)

    def contributions(self, features: Features) -> Floats:
        own = self.framing.contributions(self.uncorrected, features)
        return own + self.correction.contributions(features) if self.correction else own

    def files(self) -> dict[str, bytes]:
        added = self.correction.files() if self.correction else {}
        return {ESTIMATOR_FILE: self.content, **self.framing.files(self.uncorrected), **added}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], schema: Schema, given: Any) -> Fitted:
        correction = Forest.from_files(files) if "trees.json" in files else None
        estimator = restored(files[ESTIMATOR_FILE], given)
        return cls(estimator, files[ESTIMATOR_FILE], Framing.from_files(files, schema), correction)


@dataclass(frozen=True)
class Corrections:
    """One estimator with each step of its correction. See ``Checkpoints``."""

    fitted: Fitted
    steps: Checkpoints

    def at(self, step: int) -> Fitted:
        return replace(self.fitted, correction=self.steps.at(step))

    def margins(self, features: Features) -> Callable[[int], Floats]:
        own, added = self.fitted.uncorrected(features), self.steps.margins(features)
        return lambda step: own + added(step)

    def files(self) -> dict[str, bytes]:
        return self.fitted.files() | self.steps.files()
