"""Boosting: the baseline until it stops gaining, and a few small trees that correct it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import lightgbm
import numpy as np
import torch

from fairtune.data.dataset import Features
from fairtune.models.problem import Problem
from fairtune.models.protocol import Checkpoints, Learner, LearnerConfig, TrainConfig, Trained
from fairtune.models.trees.forest import Forest, matrix
from fairtune.models.trees.prefixes import Prefixes
from fairtune.types import Floats, Params

_MOST_ROUNDS = 500
#: Early stopping looks every so many rounds, and gives up after so many looks without a gain.
_LOOK_EVERY, _PATIENCE = 10, 2
#: Monotone trees can only add to a feature's effect. So that a fine-tuning can also weaken one,
#: each step under ``monotone`` shrinks the model by this share, and its tree learns it again.
_DECAY = 0.04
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
    """Trees that add to some starting margins."""

    def __init__(self, booster: lightgbm.Booster, train: Floats, validation: Floats) -> None:
        self.booster, self._train, self._validation = booster, train, validation

    @property
    def train(self) -> Floats:
        return _current(self.booster.eval_train) + self._train

    @property
    def validation(self) -> Floats:
        return _current(self.booster.eval_valid) + self._validation

    def step(self, gradient: Floats, hessian: Floats) -> None:
        self.booster.update(fobj=lambda *_: (gradient, hessian))


class _Correction:
    """A tree for each step. See ``Learner``."""

    def __init__(self, booster: lightgbm.Booster, config: LearnerConfig, decay: float) -> None:
        assert isinstance(config.baseline, Forest)
        self._booster, self._baseline, self._decay = booster, config.baseline, decay
        #: What the model adds to its offset, and the sum of the trees at their full size.
        self._margins, self._grown = config.margins - self._baseline.offset, 0 * config.margins
        self._change, self._scale = self._grown, 1.0
        self._shares: dict[int, float] = {}
        self._steps: list[tuple[int, float]] = []

    def propose(self, gradient: Floats, hessian: Floats) -> Floats:
        booster, shrunk = self._booster, -self._decay * self._margins
        booster.update(fobj=lambda *_: (gradient + hessian * shrunk[: len(gradient)], hessian))
        grown = np.concatenate([_current(booster.eval_train), _current(booster.eval_valid)])
        self._change, self._grown = shrunk + grown - self._grown, grown
        return np.asarray(self._change)

    def accept(self, share: float) -> None:
        self._margins += share * self._change
        self._scale *= 1 - share * self._decay
        trees = self._booster.current_iteration()  # a step that finds no split adds no tree
        self._shares.setdefault(trees - 1, share / self._scale)
        self._steps.append((trees, self._scale))

    def checkpoints(self) -> Checkpoints:
        booster = self._booster
        for index, tree in enumerate(booster.dump_model()["tree_info"]):
            for leaf in range(tree["num_leaves"]):
                value = booster.get_leaf_output(index, leaf)
                booster.set_leaf_output(index, leaf, self._shares[index] * value)
        whole = replace(
            self._baseline,
            boosters=[*self._baseline.boosters, booster],
            weights=[*self._baseline.weights, 1.0],
        )
        return Prefixes(whole, self._steps)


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
        self._binning = binning
        self._validation = self._watching(problem.validation.features)

    def fit(self, config: TrainConfig) -> Trained:
        problem, rounds = self._problem, config.params["rounds"]
        starts = (offsets + problem.prior for offsets in problem.offsets)
        learner = _Boosting(self._booster(config.params, config.seed, self._validation), *starts)
        if rounds is None:
            rounds = self._grow_until_no_gain(learner)
        else:
            self._grow(learner, rounds)
        forest = Forest([learner.booster], [1.0], problem.prior, self._typical, self._threads)
        return Trained(forest, {"rounds": rounds}, learner.validation)

    def learner(self, config: LearnerConfig) -> Learner:
        params, is_monotone = config.params, bool(self._problem.monotone)
        changes = {
            "leaves": max(params["correction_leaves"], params["leaves"] * is_monotone),
            "learning_rate": 1.0,
            "category_smoothing": params["correction_smoothing"],
        }
        booster = self._booster(params | changes, config.seed, self._watching(config.watched))
        return _Correction(booster, config, _DECAY * is_monotone)

    def _watching(self, features: Features) -> lightgbm.Dataset:
        rows = matrix(features, self._typical)
        return self._train.create_valid(rows, params=self._binning).construct()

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

    def _booster(self, params: Params, seed: int, watched: lightgbm.Dataset) -> lightgbm.Booster:
        signs = self._problem.signs({})
        settings = {
            **_BINNING,
            "objective": "none",
            "metric": "none",
            "num_threads": self._threads,
            "deterministic": True,
            "force_col_wise": True,
            "seed": seed,
            "learning_rate": params["learning_rate"],
            "num_leaves": params["leaves"],
            "min_data_in_leaf": params["leaf_rows"],
            "feature_fraction": params["column_share"],
            "lambda_l2": params["l2"],
            "cat_smooth": params["category_smoothing"],
            "min_data_per_group": min(100, max(5, len(self._problem.train) // 100)),
        }
        if any(signs):
            settings["monotone_constraints"] = signs
        return lightgbm.Booster(settings, self._train).add_valid(watched, "")
