"""Measuring each model of a path on validation while it is trained."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairtune.fairness.limit import Limit
from fairtune.metrics import utility
from fairtune.models.paths import ModelPath
from fairtune.models.problem import Problem
from fairtune.search.sweep_state import SweepPlan
from fairtune.spec.study import Range, StudySpec
from fairtune.training.measurements import Measurements, PathPoint, Variety
from fairtune.training.trial_trainer import Run
from fairtune.types import Floats, Params

#: A path ends once its gap is under the first share of the limit, or in spare rounds the second.
_FAR_ENOUGH, _PLAINLY_WITHIN = 0.1, 0.5


@dataclass(frozen=True)
class SurveyedPath:
    params: Params
    models: ModelPath
    #: By λ, up to the fairest. There is at least one.
    points: list[PathPoint]
    #: The margins of the validation rows, by step.
    validation: list[Floats]


def far_enough(limit: Limit, plan: SweepPlan, *, is_spare: bool = False) -> float:
    """Return the gap at which a path ends."""
    # Where chance alone would break the limit, a narrower gap than chance gives is no fairer.
    if plan.noise > limit.allowed_gap:
        return plan.noise
    if is_spare:
        return max(_PLAINLY_WITHIN * limit.allowed_gap, plan.noise)
    return _FAR_ENOUGH * limit.allowed_gap


def survey(
    spec: StudySpec,
    problem: Problem,
    run: Run,
    baseline: Measurements,
    plan: SweepPlan,
    on_point: Callable[[PathPoint], None] | None = None,
) -> SurveyedPath:
    """Train a path until it is fair enough or collapses."""
    limit, written = spec.limit, spec.search.strength
    weakest = written.min if isinstance(written, Range) else written or 0.0
    points: list[PathPoint] = []
    added, margins = [], []
    for step, found in enumerate(run.rounds):
        added.append(found.points)
        margins.append(found.validation)
        if found.strength < weakest:
            continue
        outcomes = problem.validation_outcomes(found.validation)
        values = problem.limit.values(outcomes)
        value = problem.limit.joined(values)
        has_collapsed = Variety.of(outcomes, problem.link.scale).is_collapsed(baseline)
        if points and (has_collapsed or value is None):
            break
        points.append(
            PathPoint(
                step=step,
                strength=found.strength,
                utility=utility(spec.utility, outcomes) or 0.0,
                value=value,
                cvm=problem.limit.cvm(outcomes),
                values=values,
            )
        )
        if on_point:
            on_point(points[-1])
        least = min(one.gap(limit) for one in points)
        if has_collapsed or least <= far_enough(limit, plan, is_spare=found.is_spare):
            break
    # Beyond the last model that beats a constant, a path is fair only by being useless.
    while len(points) > 1 and points[-1].utility <= plan.constant_utility < baseline.utility:
        points.pop()
    fairest = int(np.argmin([point.gap(limit) for point in points]))
    models = ModelPath(run.checkpoints(), added, problem.start)
    return SurveyedPath(run.params, models, points[: fairest + 1], margins)
