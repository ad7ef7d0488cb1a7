"""Boosting: the baseline until it stops gaining, and a few small trees that correct it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import lightgbm
import numpy as np
import torch

from fairtune.models.correction import correct
from fairtune.models.effects import effects, values_of
from fairtune.models.problem import Problem
from fairtune.models.protocol import TrainConfig, Trained
from fairtune.models.trees import SMALL_TABLE
from fairtune.models.trees.forest import Forest, matrix
from fairtune.types import Floats

_MOST_ROUNDS = 500
#: Early stopping looks every so many rounds, and gives up after so many looks without a gain.
_LOOK_EVERY, _PATIENCE = 10, 2
_CORRECTION_RATE = 0.4
#: Monotone trees can only add to a feature's effect. So that a correction can also weaken one, it
#: keeps this share and learns the rest again. The user's directions must hold for every row, so for
#: them it is a share of the whole baseline. For a held direction it is one of the mean effect.
_KEPT_IF_MONOTONE = 0.2
_BINNING = {"verbosity": -1, "feature_pre_filter": False, "data_random_seed": 0}


def _current(evaluate: Callable[..., Any]) -> Floats:
    """Return the running predictions that LightGBM shows to an evaluation function."""
    seen: list[Floats] = []

    def keep(predictions: Floats, _: object) -> tuple[str, float, bool]:
        seen.append(predictions)
        return "", 0.0, False

    evaluate(keep)
    return seen[0]


class _Boosting:
    """Trees that add to some starting margins. See ``correction.Learner``."""

    def __init__(self, booster: lightgbm.Booster, train: Floats, validation: Floats) -> None:
        self.booster, self._train, self._validation = booster, train, validation

    @property
    def train(self) -> Floats:
        return _current(self.booster.eval_train) + self._train

    @property
    def validation(self) -> Floats:
        return _current(self.booster.eval_valid) + self._validation

    def margins(self) -> tuple[Floats, Floats]:
        return self.train, self.validation

    def step(self, gradient: Floats, hessian: Floats, share: float = 1.0) -> None:
        self.booster.update(fobj=lambda *_: (gradient * share, hessian))


class TreeTrainer:
    """Bins the table once, and trains any number of models on it."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._threads = torch.get_num_threads()
        schema = problem.schema
        # Two categories are split as a number is, since only a number can keep a direction.
        self._typical, unordered = dict(problem.typical), []
        for place, name in enumerate(schema.categorical):
            column, codes = len(schema.numeric) + place, problem.train.features.codes[:, place]
            if name not in schema.two_valued:
                unordered.append(column)
            elif codes.min() >= 0:
                self._typical[column] = float(codes.mean().round())
        binning = {**_BINNING, "num_threads": self._threads}
        self._train = lightgbm.Dataset(
            matrix(problem.train.features),
            categorical_feature=unordered,
            params=binning,
        ).construct()
        self._validation = self._train.create_valid(
            matrix(problem.validation.features, self._typical), params=binning
        ).construct()
        #: Each baseline's margins of the training and the validation rows.
        self._starts: WeakKeyDictionary[Forest, tuple[Floats, Floats]] = WeakKeyDictionary()

    def fit(self, config: TrainConfig) -> Trained:
        return self._baseline(config) if config.penalty is None else self._corrected(config)

    def _baseline(self, config: TrainConfig) -> Trained:
        problem, rounds = self._problem, config.params["rounds"]
        starts = (offsets + problem.prior for offsets in problem.offsets)
        learner = _Boosting(self._booster(config), *starts)
        if rounds is None:
            rounds = self._grow_until_no_gain(learner)
        else:
            self._grow(learner, rounds)
        forest = Forest([learner.booster], [1.0], problem.prior, self._typical, self._threads)
        train, validation = learner.margins()
        self._starts[forest] = train - problem.offsets[0], validation - problem.offsets[1]
        return Trained(forest, train, {"rounds": rounds}, validation)

    def _grow(self, learner: _Boosting, rounds: int) -> None:
        for _ in range(rounds):
            learner.step(*self._problem.task_derivatives(learner.train))

    def _grow_until_no_gain(self, learner: _Boosting) -> int:
        losses: list[float] = []
        while len(losses) * _LOOK_EVERY < _MOST_ROUNDS:
            self._grow(learner, _LOOK_EVERY)
            losses.append(self._problem.validation_loss(learner.validation))
            # The first look within a hair of the best: more rounds than that only cost time.
            best = int(np.argmax(np.array(losses) <= min(losses) * 1.0005)) + 1
            if len(losses) - best >= _PATIENCE:
                break
        for _ in range(learner.booster.current_iteration() - best * _LOOK_EVERY):
            learner.booster.rollback_one_iter()
        return best * _LOOK_EVERY

    def _corrected(self, config: TrainConfig) -> Trained:
        assert config.baseline is not None
        problem, params, baseline = self._problem, config.params, config.baseline()
        assert isinstance(baseline, Forest)
        if baseline not in self._starts:
            parts = problem.train.features, problem.validation.features
            self._starts[baseline] = baseline.margins(parts[0]), baseline.margins(parts[1])
        kept, leaves, rounds = 1.0, params["correction_leaves"], params["correction_rounds"]
        rate = _CORRECTION_RATE
        if problem.monotone:
            kept, leaves, rounds = _KEPT_IF_MONOTONE, max(leaves, params["leaves"]), 2 * rounds
        elif config.steering and len(problem.train) >= SMALL_TABLE:
            # Finer steps let the weights settle. On few rows they would settle on noise.
            rounds, rate = 2 * rounds, rate / 2
        train, validation = (
            offsets + baseline.offset + kept * (margins - baseline.offset)
            for offsets, margins in zip(problem.offsets, self._starts[baseline], strict=True)
        )
        boosters = []
        if config.held and not problem.monotone:
            weakening = self._weakening(baseline, config)
            train, validation = train + weakening.train, validation + weakening.validation
            boosters.append(weakening.booster)
        settings = {"leaves": leaves, "learning_rate": rate}
        config = replace(config, params=params | settings | {"correction_rounds": rounds})
        learner = _Boosting(self._booster(config), train, validation)
        correct(learner, problem, config, self._starts[baseline][0] + problem.offsets[0])
        boosters.append(learner.booster)
        forest = replace(
            baseline,
            boosters=[*baseline.boosters, *boosters],
            weights=[*(kept * weight for weight in baseline.weights), *[1.0] * len(boosters)],
            typical=self._typical,
        )
        return Trained(forest, learner.train, validation_margins=learner.validation)

    def _weakening(self, baseline: Forest, config: TrainConfig) -> _Boosting:
        """Return trees that take back most of the baseline's effect of each held feature."""
        problem, schema, rows = self._problem, self._problem.schema, len(self._problem.train)
        found = effects(baseline, schema, problem.validation.features, config.held)
        total = np.zeros(rows)
        for name, effect in found.items():
            values = values_of(schema, problem.train.features, name)
            own = np.interp(values, effect.values, effect.margins)
            total += np.nan_to_num(own - np.nanmean(own))
        params = config.params | {"leaves": 8, "learning_rate": 1.0, "column_share": 1.0}
        alone = [[schema.columns.index(name)] for name in found]
        booster = self._booster(TrainConfig(params, config.seed), interaction_constraints=alone)
        learner = _Boosting(booster, np.zeros(rows), np.zeros(len(problem.validation)))
        for _ in range(2 * len(found)):
            learner.step(learner.train + (1 - _KEPT_IF_MONOTONE) * total, np.ones(rows))
        return learner

    def _booster(self, config: TrainConfig, **more: object) -> lightgbm.Booster:
        params, signs = config.params, self._problem.signs(config.held)
        settings = {
            **_BINNING,
            "objective": "none",
            "metric": "none",
            "num_threads": self._threads,
            "deterministic": True,
            "force_col_wise": True,
            "seed": config.seed,
            "learning_rate": params["learning_rate"],
            "num_leaves": params["leaves"],
            "min_data_in_leaf": params["leaf_rows"],
            "feature_fraction": params["column_share"],
            "lambda_l2": params["l2"],
            "cat_smooth": params["category_smoothing"],
            "min_data_per_group": min(100, max(5, len(self._problem.train) // 100)),
            **more,
        }
        if any(signs):
            settings["monotone_constraints"] = signs
        return lightgbm.Booster(settings, self._train).add_valid(self._validation, "")
