"""Keeping a multiplicative model in balance: its predictions add up to the training outcomes.

Only a Poisson model that has converged without a penalty does so by itself. Every other gets one
more factor, the same for everybody, which changes no ratio between two predictions.
"""

from dataclasses import replace

import numpy as np

from fairtune.data.schema import Schema
from fairtune.models.problem import Problem
from fairtune.models.scorecard.shapes import Scorecard
from fairtune.tasks import Task
from fairtune.types import Floats


def level_for(task: Task, margins: Floats, labels: Floats, weights: Floats) -> float:
    """Return what to add to the margins to bring these rows into balance."""
    if not task.is_multiplicative:
        return 0.0
    return task.best_constant(labels, weights) - task.best_constant(task.scores(margins), weights)


def training_level(problem: Problem, margins: Floats) -> float:
    """Return that for the margins of the training rows."""
    return level_for(problem.task, margins, *problem.labelled(problem.train))


def in_balance(problem: Problem, margins: Floats, gradient: Floats) -> Floats:
    """Return the training rows' gradient, given that the model is balanced after each step."""
    if not problem.task.is_multiplicative:
        return gradient
    totals = problem.task.scores(margins) * problem.labelled(problem.train)[1]
    return np.asarray(gradient - gradient.sum() * totals / totals.sum())


def with_level(schema: Schema, points: Scorecard | None, level: float) -> Scorecard | None:
    """Return the points that are added to a family's model, with ``level`` for everybody."""
    if not level:
        return points
    if points is None:
        sizes = [1] * len(schema.numeric) + [len(one) for one in schema.categorical.values()]
        points = Scorecard(
            0.0, [np.zeros(1)] * len(schema.numeric), [np.zeros(size + 1) for size in sizes]
        )
    return replace(points, offset=points.offset + level)
