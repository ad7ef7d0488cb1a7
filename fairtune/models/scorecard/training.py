"""Fitting a scorecard by backfitting: a Newton step for one feature's shape at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from fairtune.data.dataset import Features
from fairtune.models.correction import correct
from fairtune.models.problem import Problem
from fairtune.models.protocol import TrainConfig, Trained
from fairtune.models.scorecard.shapes import Scorecard
from fairtune.types import Floats, Ints

_MOST_PASSES = 60
#: The baseline is done when a pass moves the margins by less than this, on average.
_SETTLED = 4e-3
#: The share of a Newton step that a round of a correction takes.
_CORRECTION_RATE = 0.3
#: No step moves any points further. A rare category's Newton step can be far too long.
_LONGEST_STEP = 1.5
#: A piece of a shape has at least this many training rows.
_PIECE_ROWS = 20
#: Keeps a step defined where no row has any curvature.
_DAMPING = 1e-3


@dataclass(frozen=True)
class _Column:
    """Each row's place among a feature's points: at ``index``, or a share ``beyond`` it."""

    size: int
    index: Ints
    beyond: Floats | None = None
    #: 1 or −1 if the points may only rise or fall.
    sign: int = 0

    @classmethod
    def of_numbers(cls, values: Floats, knots: Floats, sign: int) -> _Column:
        place = np.interp(values, knots, np.arange(len(knots)))
        place[np.isnan(values)] = len(knots)
        index = place.astype(np.intp)
        return cls(len(knots) + 1, index, place - index, sign)

    @classmethod
    def of_codes(cls, codes: Ints, levels: int, sign: int) -> _Column:
        """Categories that must keep their order are fitted as the knots of a number."""
        beyond = np.zeros(len(codes)) if sign else None
        return cls(levels + 1, codes.astype(np.intp) % (levels + 1), beyond, sign)

    def spread(self, points: Floats) -> Floats:
        """Return each row's points."""
        if self.beyond is None:
            return points.take(self.index)
        return points.take(self.index) + np.diff(points, append=0).take(self.index) * self.beyond

    def step(
        self, points: Floats, start: Floats, rows: tuple[Floats, Floats], ridge: float
    ) -> Floats:
        """Return the Newton step for the rows' gradient and Hessian.

        The ridge holds the points near ``start``: for a number, the steps from knot to knot.
        """
        gradient, hessian = rows
        slope, bend = self._sums(gradient), self._sums(hessian)
        if self.beyond is None:
            return -(slope + ridge * (points - start)) / (bend + ridge)
        leaning = hessian * self.beyond
        passed, first = self._sums(gradient * self.beyond), self._sums(leaning)
        second = self._sums(leaning * self.beyond)
        slope += np.roll(passed, 1) - passed
        between = np.diag((first - second)[:-1], 1)
        system = np.diag(bend - 2 * first + second + np.roll(second, 1)) + between + between.T
        held = np.diff(np.eye(self.size), axis=0)
        held[-1, :-1] = -1 / (self.size - 1)  # a blank is held near the mean of the knots
        stiffness = ridge * held.T @ held
        system += stiffness + _DAMPING * np.eye(self.size)
        step = np.linalg.solve(system, -slope - stiffness @ (points - start))
        if (self.sign * np.diff((points + step)[:-1]) >= 0).all():
            return step
        return self._monotone(points + step, system) - points

    def _monotone(self, wanted: Floats, system: Floats) -> Floats:
        """Return the nearest points that go one way, by the measure of the Newton step."""
        rising = np.tril(np.ones((self.size, self.size)))
        rising[-1, :-1] = 0
        rising[:, 1:-1] *= self.sign
        least = np.r_[-np.inf, np.zeros(self.size - 2), -np.inf]
        root = np.linalg.cholesky(system).T
        steps = lsq_linear(root @ rising, root @ wanted, (least, np.inf), method="bvls").x
        return np.asarray(rising @ np.maximum(steps, least))

    def _sums(self, values: Floats) -> Floats:
        return np.bincount(self.index, values, self.size).astype(np.float64, copy=False)


def _columns(
    problem: Problem, features: Features, knots: Sequence[Floats], signs: Sequence[int]
) -> list[_Column]:
    schema, numbers = problem.schema, features.numbers.T.astype(np.float64, order="C")
    for index, typical in problem.typical.items():
        np.nan_to_num(numbers[index], copy=False, nan=typical)
    levels, codes = schema.categorical.values(), features.codes.T
    return [
        *map(_Column.of_numbers, numbers, knots, signs),
        *map(_Column.of_codes, codes, map(len, levels), signs[len(knots) :]),
    ]


def _knots(values: Floats, pieces: int) -> Floats:
    """Return quantiles of the rows and of the distinct values, so that long tails get some."""
    known = np.sort(values[~np.isnan(values)]).astype(np.float64)
    if not len(known):
        return np.zeros(1)
    distinct, starts = np.unique(known, return_index=True)
    if len(distinct) > pieces + 1:
        rank = (starts / len(known) + np.arange(len(distinct)) / len(distinct)) / 2
        chosen = np.searchsorted(rank, np.linspace(0, rank[-1], pieces + 1))
        # The outermost knots leave a few rows beyond them, so that an outlier stretches no piece.
        ends = np.searchsorted(distinct, known[[_outliers(known), -1 - _outliers(known)]])
        if ends[0] < ends[1]:
            chosen = chosen.clip(*ends)
        distinct = distinct[np.unique(chosen.clip(max=len(distinct) - 1))]
    return distinct


def _outliers(known: Floats) -> int:
    return min(_PIECE_ROWS // 2, len(known) // 100)


class _Backfitting:
    """A scorecard in training. See ``correction.Learner``."""

    def __init__(
        self, problem: Problem, start: Scorecard, ridge: float, rate: float, signs: Sequence[int]
    ) -> None:
        self._problem, self._start, self._ridge, self._rate = problem, start, ridge, rate
        self._columns, self._validation = (
            _columns(problem, rows.features, start.knots, signs)
            for rows in (problem.train, problem.validation)
        )
        self._offset, self._points = start.offset, [points.copy() for points in start.points]
        self.train = self._margins(self._columns, problem.offsets[0])

    def margins(self) -> tuple[Floats, Floats]:
        return self.train, self._margins(self._validation, self._problem.offsets[1])

    def _margins(self, columns: Sequence[_Column], offsets: Floats) -> Floats:
        margins = offsets + self._offset
        for column, points in zip(columns, self._points, strict=True):
            margins += column.spread(points)
        return margins

    def step(self, gradient: Floats, hessian: Floats, share: float) -> None:
        rate, gradient = share * self._rate, gradient.copy()
        level = float(np.clip(-gradient.sum() / (hessian.sum() + _DAMPING), -1, 1))
        self._offset += rate * level
        moved = np.full(len(gradient), level)
        gradient += hessian * level
        for column, points, start in zip(
            self._columns, self._points, self._start.points, strict=True
        ):
            step = column.step(points, start, (gradient, hessian), self._ridge)
            step *= _LONGEST_STEP / max(np.abs(step).max(), _LONGEST_STEP)
            points += rate * step
            change = column.spread(step)
            moved += change
            gradient += hessian * change
        self.train = self.train + rate * moved

    def scorecard(self) -> Scorecard:
        """Return the model, with its points centred and a typical value for an unseen blank."""
        offset, centred, weights = self._offset, [], self._problem.train_weights
        for column, points in zip(self._columns, self._points, strict=True):
            mean = float(np.average(column.spread(points), weights=weights))
            offset += mean
            centred.append(points - mean)
        for index, typical in self._problem.typical.items():
            centred[index][-1] = np.interp(typical, self._start.knots[index], centred[index][:-1])
        return Scorecard(offset, self._start.knots, centred)


class ScorecardTrainer:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    def fit(self, config: TrainConfig) -> Trained:
        problem, params = self._problem, config.params
        if config.penalty is None:
            learner = self._baseline(params["pieces"], params["ridge"])
        else:
            assert config.baseline is not None
            baseline = config.baseline()
            assert isinstance(baseline, Scorecard)
            learner = _Backfitting(
                problem,
                baseline,
                params["correction_ridge"],
                _CORRECTION_RATE,
                problem.signs(config.held),
            )
            correct(learner, problem, config, learner.train)
        return Trained(learner.scorecard(), learner.train)

    def _baseline(self, pieces: int, ridge: float) -> _Backfitting:
        problem = self._problem
        pieces = max(1, min(pieces, len(problem.train) // _PIECE_ROWS))
        knots = [_knots(values, pieces) for values in problem.train.features.numbers.T]
        sizes = (*map(len, knots), *map(len, problem.schema.categorical.values()))
        start = Scorecard(problem.prior, knots, [np.zeros(size + 1) for size in sizes])
        learner = _Backfitting(problem, start, ridge, 1.0, problem.signs({}))
        for _ in range(_MOST_PASSES):
            before = learner.train
            learner.step(*problem.task_derivatives(before), 1.0)
            if np.abs(learner.train - before).mean() < _SETTLED:
                break
        return learner
