"""Boosting with the penalty's gradient, taken over the whole training set in every round."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
import torch

from fairtune.errors import DivergedError
from fairtune.models.objective import FairnessTerm, LossInputs, task_loss
from fairtune.models.problem import Problem
from fairtune.models.protocol import PenaltyConfig, TrainConfig, Trained
from fairtune.models.trees.forest import Forest, matrix
from fairtune.types import Floats, Params

_MOST_ROUNDS = 500
#: Early stopping looks every so many rounds, and gives up after so many looks without a gain.
_LOOK_EVERY, _PATIENCE = 10, 3
#: A penalised model also has to learn who is in which group, so it gets more rounds.
_PENALISED_ROUNDS = 1.3
_LEAST_PENALISED_ROUNDS = 120
#: Steps shrink over the last part of a penalised fit. Otherwise a strong penalty overshoots in
#: turn on each side of parity, and the last round lands anywhere.
_COOLING_SHARE, _COOLEST = 0.25, 0.15
#: For the same reason the penalty's gradient is a running average, with this weight on the newest.
_FOLLOW = 0.3
#: λ rises from a small share of its value over the first half. Early on the scores hardly vary, and
#: a strong penalty would keep the trees from learning anything.
_WARMING_SHARE, _COLDEST = 0.5, 0.001
_FOLDS = 4
_BINNING = {"verbosity": -1, "feature_pre_filter": False, "data_random_seed": 0}


def _current(evaluate: Callable[..., Any]) -> Floats:
    """Return the running predictions that LightGBM shows to an evaluation function."""
    seen: list[Floats] = []

    def keep(predictions: Floats, _: object) -> tuple[str, float, bool]:
        seen.append(predictions)
        return "", 0.0, False

    evaluate(keep)
    return seen[0]


def _grow(booster: lightgbm.Booster, gradient: Floats, hessian: Floats) -> None:
    booster.update(fobj=lambda *_: (gradient, hessian))


class TreeTrainer:
    """Bins the table once, and trains any number of models on it."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._threads = torch.get_num_threads()
        self._loss_inputs = LossInputs.of(problem.train, problem, torch.float64)
        self._validation_loss_inputs = LossInputs.of(problem.validation, problem, torch.float64)
        schema = problem.schema
        numbers, codes = len(schema.numeric), len(schema.categorical)
        self._signs = [problem.monotone.get(name, 0) for name in schema.numeric] + [0] * codes
        binning = {**_BINNING, "num_threads": self._threads}
        self._train = lightgbm.Dataset(
            matrix(problem.train.features),
            categorical_feature=list(range(numbers, numbers + codes)),
            params=binning,
        ).construct()
        self._validation = self._train.create_valid(
            matrix(problem.validation.features), params=binning
        ).construct()

    def fit(self, config: TrainConfig) -> Trained:
        if config.penalty is not None:
            return self._fit_penalised(config, config.penalty)
        if config.params["rounds"] is None:
            return self._fit_until_no_gain(config)
        booster = self._booster(config.params, config.seed)
        for _ in range(config.params["rounds"]):
            _grow(booster, *self._task_derivatives(self._margins(booster)))
        return self._trained([booster], {})

    def _fit_until_no_gain(self, config: TrainConfig) -> Trained:
        booster = self._booster(config.params, config.seed).add_valid(self._validation, "")
        losses: list[float] = []
        while len(losses) * _LOOK_EVERY < _MOST_ROUNDS:
            for _ in range(_LOOK_EVERY):
                _grow(booster, *self._task_derivatives(self._margins(booster)))
            margins = torch.from_numpy(_current(booster.eval_valid) + self._problem.prior)
            loss = task_loss(self._problem.train.task, margins, self._validation_loss_inputs)
            losses.append(float(loss))
            # The first look within a hair of the best: more rounds than that only cost time.
            best = int(np.argmax(np.array(losses) <= min(losses) * 1.0005)) + 1
            if len(losses) - best >= _PATIENCE:
                break
        rounds = best * _LOOK_EVERY
        for _ in range(booster.current_iteration() - rounds):
            booster.rollback_one_iter()
        penalised = min(
            max(_LEAST_PENALISED_ROUNDS, round(rounds * _PENALISED_ROUNDS)), _MOST_ROUNDS
        )
        return self._trained([booster], {"rounds": penalised})

    def _fit_penalised(self, config: TrainConfig, penalty: PenaltyConfig) -> Trained:
        params, rows = config.params, len(self._problem.train)
        rounds = params["rounds"] or self._fit_until_no_gain(config).settled["rounds"]
        term = FairnessTerm(self._problem, penalty)
        penalty_gradient: _PlainGradient | _CrossFittedGradient
        if params["aside"]:
            penalty_gradient = _CrossFittedGradient(term, self._loss_inputs, config.seed)
        else:
            penalty_gradient = _PlainGradient(term, self._loss_inputs)
        boosters = [
            self._booster(params, config.seed + i) for i in range(len(penalty_gradient.fitted))
        ]
        averaged = np.zeros((len(boosters), rows))
        for done in range(rounds):
            margins = np.stack([self._margins(booster) for booster in boosters])
            warm_up = _COLDEST ** max(0.0, 1 - done / (rounds * _WARMING_SHARE))
            averaged += _FOLLOW * (
                penalty_gradient(margins) * (penalty.strength * warm_up * rows) - averaged
            )
            if not np.isfinite(averaged).all():
                raise DivergedError("The penalty's gradient is not finite. Lower λ.")
            step = np.clip((1 - done / rounds) / _COOLING_SHARE, _COOLEST, 1)
            for i, booster in enumerate(boosters):
                gradient, hessian = self._task_derivatives(margins[i])
                share = penalty_gradient.fitted[i]
                _grow(
                    booster,
                    (gradient + averaged[i]) * (share * step),
                    (hessian + np.abs(averaged[i])) * share,
                )
        return self._trained(boosters, {})

    def _task_derivatives(self, margins: Floats) -> tuple[Floats, Floats]:
        loss_inputs = self._loss_inputs
        if self._problem.train.task == "classification":
            chance = torch.sigmoid(torch.from_numpy(margins))
            gradient, hessian = chance - loss_inputs.labels, chance * (1 - chance)
        else:
            gradient = torch.from_numpy(margins) - loss_inputs.labels
            hessian = torch.ones_like(gradient)
        if loss_inputs.weights is not None:
            gradient, hessian = gradient * loss_inputs.weights, hessian * loss_inputs.weights
        return gradient.numpy(), hessian.numpy()

    def _margins(self, booster: lightgbm.Booster) -> Floats:
        return _current(booster.eval_train) + self._problem.prior

    def _booster(self, params: Params, seed: int) -> lightgbm.Booster:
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
        if any(self._signs):
            settings["monotone_constraints"] = self._signs
        return lightgbm.Booster(settings, self._train)

    def _trained(self, boosters: list[lightgbm.Booster], settled: Params) -> Trained:
        margins = np.mean([self._margins(booster) for booster in boosters], axis=0)
        return Trained(Forest(boosters, self._problem.prior, self._threads), margins, settled)


class _PlainGradient:
    """The penalty's gradient for one booster that fits every row."""

    fitted = (1.0,)

    def __init__(self, term: FairnessTerm, loss_inputs: LossInputs) -> None:
        self._term, self._loss_inputs = term, loss_inputs

    def __call__(self, margins: Floats) -> Floats:
        """Map margins (1, n) to the gradient (1, n)."""
        leaf = torch.from_numpy(margins[0]).requires_grad_()
        (gradient,) = torch.autograd.grad(self._term(leaf, self._loss_inputs), leaf)
        return gradient.numpy()[None]


class _CrossFittedGradient:
    """The gradient for several boosters, each of which leaves one fold of the rows aside.

    The penalty measures every row by the booster that does not fit it, so memorising gains nothing.
    """

    def __init__(self, term: FairnessTerm, loss_inputs: LossInputs, seed: int) -> None:
        rows = len(loss_inputs.labels)
        fold = np.random.default_rng(seed).permutation(rows) % _FOLDS
        #: (folds, n) whether each booster fits each row.
        self.fitted = np.arange(_FOLDS)[:, None] != fold
        aside, self._inside = np.flatnonzero(~self.fitted), np.flatnonzero(self.fitted)
        self._order = np.concatenate([aside, self._inside])
        self._loss_inputs, factor = loss_inputs.measured_on(
            torch.from_numpy(aside % rows), torch.from_numpy(self._inside % rows)
        )
        self._factor = factor * (_FOLDS - 1)
        self._term = term

    def __call__(self, margins: Floats) -> Floats:
        """Map margins (folds, n) to the gradient (folds, n), which is 0 for the rows aside."""
        leaf = torch.from_numpy(margins.ravel()[self._order]).requires_grad_()
        (gradient,) = torch.autograd.grad(self._term(leaf, self._loss_inputs), leaf)
        result = np.zeros(margins.size)
        result[self._inside] = gradient.numpy()[-len(self._inside) :] * self._factor
        return result.reshape(margins.shape)
