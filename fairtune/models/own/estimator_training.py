"""Fitting a user's estimator, and correcting it on its out-of-fold scores.

A flexible estimator has memorised its training rows. Its scores of them are unlike those of new
rows, and a correction that was learnt on them would not carry over.
"""

from __future__ import annotations

import json
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fairtune.errors import InputError
from fairtune.models.own.fitted import Corrections, Fitted, frame_for, margins_of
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
        elif is_regressor(estimator) or not (
            hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        ):
            raise InputError(
                f"The {name} gives no scores: it has neither predict_proba nor decision_function. "
                "Give a classifier that has one of them."
            )

    def _fit(self, params: Params, rows: Ints) -> Any:
        estimator, train = clone(self._estimator), self._problem.train
        own = estimator.get_params()
        seeds = {k: 0 for k, v in own.items() if k.endswith("random_state") and v is None}
        estimator.set_params(**seeds | self._settings(params))
        frame, key = (
            frame_for(estimator, self._framing, train.features.take(rows)),
            _weight_key(estimator),
        )
        weights = (
            {key: self._problem.train_weights[rows]} if key and self._problem.is_weighted else {}
        )
        try:
            estimator.fit(frame, self._framing.outcomes(train.labels[rows]), **weights)
        except Exception as error:
            raise InputError(
                f"The estimator's fit failed: {str(error).rstrip('.')}. It gets a DataFrame of "
                "the features as they are, with blanks and text: "
                f"{text.listing(list(frame.columns), 30)}. "
                "Put any encoder or imputer that it needs in a pipeline before it."
            ) from error
        return estimator

    def _settings(self, params: Params) -> Params:
        """Return those that are the estimator's. A tuple has come through JSON as a list."""
        own = self._estimator.get_params()
        return {k: tuple(v) if isinstance(v, list) else v for k, v in params.items() if k in own}

    def _key(self, params: Params) -> str:
        return json.dumps(self._settings(params), sort_keys=True)

    @cached_property
    def _trees(self) -> TreeTrainer:
        return TreeTrainer(self._problem)


def _weight_key(estimator: Any) -> str | None:
    """Return the keyword under which its ``fit`` takes the rows' weights, if it does."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (key := _weight_key(last)) and f"{name}__{key}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
