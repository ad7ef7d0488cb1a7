"""From margins to the scores between 0 and 1 that the penalty compares.

Each way is blind to the changes of a model that its metric is blind to, so that the penalty
rewards none of them.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fairtune.models.problem import Problem
from fairtune.types import Floats, Ints

#: Margins are squashed by a sigmoid this many of their standard deviations wide.
_WIDTH = 0.3
#: The most rows from which the threshold of a selection rate is taken.
_SORTED_ROWS = 8192
#: The margins of one segment are taken to have at least this share of the variance of all.
_LEAST_VARIANCE = 0.01
#: The largest amount starts at this share of the scores' range. The groups then lie so close that
#: their divergence is mostly the distance between their means.
_LARGEST_AMOUNT = 0.125
_NEWTON_STEPS, _STEP = 3, 1e-4


class Squashed(NamedTuple):
    train: Floats
    validation: Floats
    #: From a gradient in the training rows' scores to that in their margins.
    backward: Callable[[Floats], Floats]


def squashing_of(problem: Problem) -> Callable[[Floats, Floats], Squashed]:
    """Return the function of the training and the validation margins that suits the metric."""
    if problem.metric.of_amounts:
        return _Amounts(problem)
    if problem.segments and problem.metric.of_decisions:
        return _BySegment(problem)
    return lambda train, validation: _sigmoid(problem, train, validation, problem.train_weights)


def _sigmoid(
    problem: Problem, train: Floats, validation: Floats, weights: Floats, least: float = 1e-6
) -> Squashed:
    """It is steepest at the threshold or, for a metric of all scores, at the mean.

    ``weights`` have a mean of 1, and ``least`` is added to the margins' variance.
    """
    centred = train - weights @ train / len(train)
    # The width follows the spread, so that shrinking the margins gains nothing.
    variance = weights @ centred**2 / len(train) + least
    width = _WIDTH * math.sqrt(variance)
    centre, stride = float(train[0] - centred[0]), 1 + len(train) // _SORTED_ROWS
    if problem.metric.of_decisions:
        centre = problem.cut(train[::stride], weights[::stride])
    scores = expit((train - centre) / width)

    def backward(by_score: Floats) -> Floats:
        slopes = scores * (1 - scores)
        gradient = by_score * slopes / width
        # The centre and the width move with the margins too.
        if not problem.metric.of_decisions:
            gradient -= gradient.sum() * weights / weights.sum()
        elif problem.rule.threshold is None:
            gradient -= gradient.sum() * weights * slopes / (weights @ slopes)
        gradient -= gradient @ (train - centre) * weights * centred / (variance * len(train))
        return np.asarray(gradient)

    return Squashed(scores, expit((validation - centre) / width), backward)


class _BySegment:
    """Where each segment has its own threshold, each has its own sigmoid."""

    def __init__(self, problem: Problem) -> None:
        assert problem.segments is not None
        self._problem, weights = problem, problem.train_weights
        parts = (problem.segments.rows(one.features) for one in (problem.train, problem.validation))
        self._segments: list[tuple[Ints, Ints, Floats]] = [
            (train, validation, weights[train] / weights[train].mean())
            for train, validation in zip(*parts, strict=True)
            if weights[train].any()
        ]

    def __call__(self, train: Floats, validation: Floats) -> Squashed:
        rate, least = self._problem.rule.selection_rate, _LEAST_VARIANCE * train.var() + 1e-6
        scores, parts = (np.full(len(train), rate), np.full(len(validation), rate)), []
        for own, others, weights in self._segments:
            part = _sigmoid(self._problem, train[own], validation[others], weights, least)
            scores[0][own], scores[1][others] = part.train, part.validation
            parts.append((own, part))

        def backward(by_score: Floats) -> Floats:
            gradient = np.zeros(len(train))
            for own, part in parts:
                gradient[own] = part.backward(by_score[own])
            return gradient

        return Squashed(*scores, backward)


class _Amounts:
    """Predictions in their own units, since shrinking them to their mean does close a ratio.

    Adding the same to all would close it too, at the cost of the balance. So the margins are
    first moved until the mean prediction is that of the first call, which is the baseline's.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self._shares = problem, problem.train_weights / len(problem.train)
        self._mean_and_top: tuple[float, float] | None = None

    def _amounts(self, margins: Floats) -> Floats:
        return np.maximum(self._problem.link.scores(margins) * self._problem.schema.sign, 0)

    def _slopes(self, margins: Floats) -> Floats:
        return (self._amounts(margins + _STEP) - self._amounts(margins - _STEP)) / (2 * _STEP)

    def __call__(self, train: Floats, validation: Floats) -> Squashed:
        shares, shift = self._shares, 0.0
        if self._mean_and_top is None:
            first = self._amounts(train)
            self._mean_and_top = float(shares @ first), float(first.max() or 1) / _LARGEST_AMOUNT
        mean, top = self._mean_and_top
        for _ in range(_NEWTON_STEPS):
            slopes = self._slopes(train + shift)
            lacking = mean - float(shares @ self._amounts(train + shift))
            shift += lacking / (float(shares @ slopes) or np.inf)

        def backward(by_score: Floats) -> Floats:
            gradient = by_score * slopes / top
            return np.asarray(gradient - gradient.sum() * shares * slopes / (shares @ slopes or 1))

        scores = [np.minimum(self._amounts(one + shift) / top, 1) for one in (train, validation)]
        return Squashed(scores[0], scores[1], backward)
