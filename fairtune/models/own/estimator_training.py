"""Fitting a user's estimator, and correcting it on its out-of-fold scores.

A flexible estimator has memorised its training rows. Its scores of them are unlike those of new
rows, and a correction that was learnt on them would not carry over.
"""

from __future__ import annotations

import json
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fairtune.data.dataset import Rows
from fairtune.errors import InputError
from fairtune.models.own.fitted import Corrections, Fitted, favourable_class, frame_for, margins_of
from fairtune.models.own.framing import Framing, check_rows_apart
from fairtune.models.own.storing import restored, stored
from fairtune.models.problem import Problem
from fairtune.models.protocol import Checkpoints, Learner, LearnerConfig, TrainConfig, Trained
from fairtune.models.space import defaults
from fairtune.models.trees import Trees
from fairtune.models.trees.boosting import columns_of
from fairtune.models.trees.forest import Forest
from fairtune.models.trees.training import TreeTrainer
from fairtune.tables import text
from fairtune.types import Floats, Ints, Params

_FOLDS = 5
_REHEARSED_ROWS = 500
_EARLY_STOPPING = ("early_stopping_rounds", "early_stopping_round", "callbacks")


@dataclass(frozen=True)
class _Correcting:
    """See ``Learner``."""

    fitted: Fitted
    trees: Learner

    def propose(self, gradient: Floats, hessian: Floats) -> Floats:
        return self.trees.propose(gradient, hessian)

    def accept(self, share: float) -> Floats | None:
        return self.trees.accept(share)

    def checkpoints(self) -> Checkpoints:
        return Corrections(self.fitted, self.trees.checkpoints())


class EstimatorTrainer:
    """A ``random_state`` that is unset counts as 0, so equal settings are fitted only once."""

    def __init__(self, estimator: Any, problem: Problem) -> None:
        self._estimator, self._problem, self._framing = estimator, problem, Framing.of(problem)
        self._labelled = np.flatnonzero(~np.isnan(problem.train.labels))
        self._last: dict[str, Fitted] = {}
        self._out_of_fold: dict[str, Floats] = {}

    def fit(self, config: TrainConfig) -> Trained:
        if (key := self._key(config.params)) not in self._last:
            estimator = self._fit(config.params, self._labelled)
            self._last = {key: Fitted(estimator, stored(estimator), self._framing)}
        return Trained(self._last[key])

    def out_of_fold(self, params: Params, margins: Floats) -> Floats:
        """See ``CrossFitted``. All the rows of one person are in one fold."""
        if (key := self._key(params)) not in self._out_of_fold:
            train, rows, margins = self._problem.train, self._labelled, margins.copy()
            people = None if train.clusters is None else train.clusters[rows]
            kind = StratifiedKFold if train.task.is_classification else KFold
            folds = (kind if people is None else GroupKFold)(_FOLDS, shuffle=True, random_state=0)
            for seen, unseen in folds.split(rows, train.labels[rows], people):
                estimator, features = (
                    self._fit(params, rows[seen]),
                    train.features.take(rows[unseen]),
                )
                margins[rows[unseen]] = margins_of(estimator, self._framing, features)
            self._out_of_fold[key] = margins
        return self._out_of_fold[key]

    def learner(self, config: LearnerConfig) -> Learner:
        assert isinstance(config.baseline, Fitted)
        params = defaults(Trees().space(len(self._problem.train)))
        params |= {key: config.params[key] for key in Trees.correction_keys}
        nothing = Forest([], [], 0.0, columns_of(self._problem)[0])
        trees = self._trees.learner(replace(config, baseline=nothing, params=params))
        return _Correcting(config.baseline, trees)

    def rehearse(self, params: Params) -> list[str]:
        """Fit, store and score a few rows. See ``Family.rehearse``."""
        self._check_kind()
        restored(stored(self._estimator), self._estimator)
        rows = np.random.default_rng(0).permutation(self._labelled)
        with warnings.catch_warnings(action="ignore"):
            try:
                estimator = self._fit(params, rows[:_REHEARSED_ROWS])
            except InputError:  # it may need more rows than those
                estimator = self._fit(params, rows)
        has_scores = any(hasattr(estimator, one) for one in ("predict_proba", "decision_function"))
        if self._problem.task.is_classification and not has_scores:
            raise _no_scores(estimator)
        loaded = Fitted(restored(stored(estimator), self._estimator), b"", self._framing)
        features = self._problem.train.features.take(rows[:_REHEARSED_ROWS])
        check_rows_apart(loaded.margins, features, "Let each step learn what it needs in fit.")
        notes = []
        if self._problem.is_weighted and not _weight_key(self._estimator):
            notes.append(
                "The estimator takes no sample_weight, so only its correction is weighted."
            )
        own = self._estimator.get_params().items()
        if any("monoton" in key and value is not None for key, value in own):
            notes.append(
                "The estimator's monotone constraints do not bind the trees that correct it. For "
                'a monotone model, use model.monotone with family = "trees" or "xgboost".'
            )
        return notes

    def _check_kind(self) -> None:
        estimator, name = self._estimator, type(self._estimator).__name__
        if not self._problem.train.task.is_classification:
            if is_classifier(estimator) or not hasattr(estimator, "predict"):
                raise InputError(
                    f"This study is a regression, and the {name} is no regressor. "
                    "Set data.favourable for a classification, or give a regressor."
                )
        elif is_regressor(estimator):
            raise _no_scores(estimator)
        for part in estimator.get_params().values():
            if hasattr(part, "fit") and not isinstance(part, type) and _stops_early(part):
                raise InputError(
                    f"Within another estimator, the {type(part).__name__} can't be given rows to "
                    "stop early on. Set its n_estimators instead, or give it by itself."
                )
            if isinstance(part, CountVectorizer | HashingVectorizer):
                raise InputError(
                    f"An estimator gets no raw text, so its {type(part).__name__} would have no "
                    "words to read. Take that step out and list the column in data.text, which "
                    "gives the estimator a vector for each text."
                )

    def _fit(self, params: Params, rows: Ints) -> Any:
        estimator, train = clone(self._estimator), self._problem.train
        own = estimator.get_params()
        seeds = {k: 0 for k, v in own.items() if k.endswith("random_state") and v is None}
        estimator.set_params(**seeds | self._class_weights(own) | self._settings(params))
        frame, outcomes = self._table(estimator, train.take(rows))
        more: Params = {}
        if self._problem.is_weighted and (key := _weight_key(estimator)):
            more[key] = self._problem.train_weights[rows]
        if _stops_early(estimator):
            validation = self._problem.validation
            labelled = validation.take(np.flatnonzero(~np.isnan(validation.labels)))
            more["eval_set"] = [self._table(estimator, labelled)]
            more |= {"verbose": False} if has_fit_parameter(estimator, "verbose") else {}
        try:
            estimator.fit(frame, outcomes, **more)
        except Exception as error:
            raise InputError(
                f"The estimator's fit failed: {str(error).rstrip('.')}. It gets a DataFrame of "
                "the features as they are, with blanks and text: "
                f"{text.listing(list(frame.columns), 30)}. "
                "Put any encoder or imputer that it needs in a pipeline before it."
            ) from error
        return estimator

    def _table(self, estimator: Any, rows: Rows) -> tuple[pd.DataFrame, Any]:
        frame = frame_for(estimator, self._framing, rows.features)
        outcomes = self._framing.outcomes(rows.labels)
        return frame, outcomes if favourable_class(estimator, self._framing) else 1 - outcomes

    def _class_weights(self, own: Params) -> Params:
        """Return those that name the table's labels, by the classes that stand for them."""
        first, labels = favourable_class(self._estimator, self._framing), self._framing.classes
        spelt = [*labels, *(self._problem.schema.labels or ())]
        classes = dict(zip(spelt, cycle([first, 1 - first]), strict=False))
        return {
            key: {classes[label]: weight for label, weight in weights.items()}
            for key, weights in own.items()
            if key.endswith("class_weight") and isinstance(weights, dict)
            if weights.keys() <= classes.keys()
        }

    def _settings(self, params: Params) -> Params:
        """Return those that are the estimator's. A tuple has come through JSON as a list."""
        own = self._estimator.get_params()
        return {k: tuple(v) if isinstance(v, list) else v for k, v in params.items() if k in own}

    def _key(self, params: Params) -> str:
        return json.dumps(self._settings(params), sort_keys=True)

    @cached_property
    def _trees(self) -> TreeTrainer:
        return TreeTrainer(self._problem)


def _no_scores(estimator: Any) -> InputError:
    return InputError(
        f"The {type(estimator).__name__} gives no scores: it has neither predict_proba nor "
        "decision_function. Give a classifier that has one of them."
    )


def _stops_early(estimator: Any) -> bool:
    """Tell whether it is a booster that watches some other rows. It gets the validation part."""
    own = estimator.get_params(deep=False)
    watches = any(own.get(key) for key in _EARLY_STOPPING)
    return watches and bool(has_fit_parameter(estimator, "eval_set"))


def _weight_key(estimator: Any) -> str | None:
    """Return the keyword under which its ``fit`` takes the rows' weights, if it does."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (key := _weight_key(last)) and f"{name}__{key}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
