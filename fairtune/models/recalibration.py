"""Platt's recalibration: one rising straight line in the margin, the same for everybody."""

from dataclasses import replace

import numpy as np

from fairtune.models.balance import level_for
from fairtune.models.problem import Link, Problem
from fairtune.tasks import Task
from fairtune.types import Floats

#: The line stays this steep, so that no two rows change places.
_LEAST_SLOPE = 0.01


def fit_line(task: Task, margins: Floats, labels: Floats, weights: Floats) -> tuple[float, float]:
    """Return the slope and the intercept that minimise the task loss."""
    centre, spread = float(margins.mean()), float(margins.std()) or 1.0
    used, sign = weights > 0, task.sign
    inputs = (margins[used, None] - centre) / spread
    line = task.linear_model().fit(inputs, sign * labels[used], weights[used] / weights.sum())
    slope, intercept = (sign * np.ravel(one)[0] for one in (line.coef_, line.intercept_))
    return float(slope / spread), float(intercept - slope * centre / spread)


def recalibrated(problem: Problem, margins: Floats, threshold: float) -> tuple[Link, float]:
    """Return the link for some validation margins, and the threshold that keeps every decision."""
    plain, (labels, weights) = problem.link, problem.labelled(problem.validation)
    slope, intercept = fit_line(plain.task, margins, labels, weights)
    if slope < _LEAST_SLOPE:
        mean = float(np.average(margins, weights=weights))
        slope, intercept = _LEAST_SLOPE, intercept + (slope - _LEAST_SLOPE) * mean
    intercept += level_for(plain.task, margins * slope + intercept, labels, weights)
    link = replace(plain, centre=plain.centre + plain.scale * intercept, scale=plain.scale * slope)
    return link, float(link.scores(np.array([plain.margin(threshold)]))[0])
