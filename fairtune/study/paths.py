"""What validation shows along the path that a trial leaves."""

from collections.abc import Callable, Sequence

import numpy as np

from fairtune.metrics import Outcomes, cvm, forecast, target_value, utility
from fairtune.models.problem import Problem
from fairtune.spec.study import StudySpec
from fairtune.training.measurements import PathPoint
from fairtune.types import Floats

#: A path goes on this far beyond its run's model, for a holdout that needs a safer start.
FURTHEST = 1.6
#: The mixes that are measured in each unit of a path, and those at which the test is foreseen.
_STEPS, _COARSE_STEPS, _FORECASTS = 20, 6, 5


def survey(
    spec: StudySpec,
    problem: Problem,
    margins: Callable[[float], Floats],
    furthest: float,
    holdout_ratio: float,
    *,
    coarse: bool,
) -> list[PathPoint]:
    """Measure a path from the baseline up to ``furthest``, or to where its gap grows again."""
    target, steps = spec.target, _COARSE_STEPS if coarse else _STEPS
    mixes: list[float] = []
    outcomes: list[Outcomes] = []
    values: list[float] = []
    for mix in np.linspace(0, furthest, round(furthest * steps) + 1).tolist():
        found = problem.validation_outcomes(margins(mix))
        value = target_value(target.metric, found)
        if value is not None and 0 < found.selected.sum() < len(found.selected):
            mixes.append(mix)
            outcomes.append(found)
            values.append(value)
    if not mixes:
        return []
    gaps = np.array([target.gap(value) for value in values])
    kept = int(gaps.argmin()) + 1
    chances = _chances(spec, outcomes[:kept], gaps[:kept], holdout_ratio)
    return [
        PathPoint(
            mix=mix,
            utility=utility(spec.utility, found) or 0.0,
            value=value,
            cvm=cvm(found, target.metric),
            chance=chance,
        )
        for mix, found, value, chance in zip(mixes, outcomes, values, chances, strict=False)
    ]


def likely_to_pass(points: Sequence[PathPoint]) -> PathPoint:
    """Return the first point that is nearly as likely to pass as any, or else the fairest."""
    likely = 0.8 * max(point.chance for point in points)
    return next((point for point in points if point.chance > likely), points[-1])


def _chances(
    spec: StudySpec, outcomes: Sequence[Outcomes], gaps: Floats, holdout_ratio: float
) -> list[float]:
    """Foresee the test at a few mixes within the limit, and draw a line between them."""
    target = spec.target
    within = np.flatnonzero(gaps <= target.gap(target.limit))
    if not len(within):
        return [0.0] * len(gaps)
    # The chance climbs most steeply just inside the limit.
    places = within[0] + (len(gaps) - 1 - within[0]) * np.linspace(0, 1, _FORECASTS) ** 1.5
    chosen = np.unique(places.round().astype(int))
    chances = [forecast(target, outcomes[index], holdout_ratio).chance for index in chosen]
    return list(np.interp(np.arange(len(gaps)), chosen, chances, left=0.0).tolist())
