"""How two models differ on the same rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fairtune.bounds.effective_size import t_score
from fairtune.fairness.limit import Limit
from fairtune.metrics.cohorts import subsamples
from fairtune.metrics.outcomes import Outcomes
from fairtune.metrics.utilities import constant_outcomes, utility
from fairtune.results.figures import Difference, PairedDifference
from fairtune.types import UtilityName

_SUBSAMPLES = 200
#: A subsample is half of the rows, but no more than this many.
_MOST_ROWS = 10_000

Figure = Callable[[Outcomes], float | None]


def _difference(figure: Figure, first: Outcomes, second: Outcomes) -> float | None:
    one, other = figure(first), figure(second)
    return None if one is None or other is None else one - other


def _compare(
    first: Outcomes, second: Outcomes, figures: dict[str, Figure], confidence: float, seed: int
) -> list[Difference]:
    """Both are measured on the same subsamples, so the noise that they share cancels.

    Subsamples keep their rows' weights and ignore strata, which can only widen an interval.
    """
    rows = len(first.scores)
    clusters, units = None, rows
    if first.clusters is not None and rows:
        clusters = np.unique(first.clusters, return_inverse=True)[1]
        units = int(clusters.max()) + 1
    share = min(0.5, max(_MOST_ROWS / max(rows, 1), 30 / max(units, 1)))
    drawn: dict[str, list[float]] = {name: [] for name in figures}
    for chosen, factor in subsamples(rows, clusters, share, _SUBSAMPLES, seed):
        parts = first.take(chosen), second.take(chosen)
        for name, figure in figures.items():
            if (difference := _difference(figure, *parts)) is not None:
                drawn[name].append(difference * np.sqrt(factor))

    quantile = float(t_score((1 - confidence) / 2, min(units, _SUBSAMPLES)))

    def compared(name: str, figure: Figure) -> Difference:
        difference, interval = _difference(figure, first, second), None
        if difference is not None and len(drawn[name]) >= _SUBSAMPLES // 2:
            reach = quantile * float(np.std(drawn[name], ddof=1))
            interval = [difference - reach, difference + reach]
        return Difference(
            name=name,
            first=figure(first),
            second=figure(second),
            difference=difference,
            interval=interval,
        )

    return [compared(name, figure) for name, figure in figures.items()]


def compare_paired(
    first: Outcomes,
    second: Outcomes,
    utility_name: UtilityName,
    metric: str | Limit,
    confidence: float = 0.95,
    seed: int = 0,
) -> PairedDifference:
    """Compare two models' outcomes for the same rows, leaving out rows that either can't score."""
    scored = np.isfinite(first.scores) & np.isfinite(second.scores)
    limit = Limit(metric, 0.0) if isinstance(metric, str) else metric
    figures: dict[str, Figure] = {
        utility_name: partial(utility, utility_name),
        limit.metric: limit.value,
    }
    useful, fair = _compare(first.take(scored), second.take(scored), figures, confidence, seed)
    return PairedDifference(rows=int(scored.sum()), utility=useful, metric=fair)


def against_constant(
    utility_name: UtilityName, outcomes: Outcomes, confidence: float = 0.95
) -> Difference:
    """Compare a model with the best answer that is the same for everybody.

    The model is better beyond chance if the two-sided interval lies above 0.
    """
    outcomes = replace(outcomes.scored(), sensitive=())
    constant = constant_outcomes(utility_name, outcomes)
    figures: dict[str, Figure] = {utility_name: partial(utility, utility_name)}
    return _compare(outcomes, constant, figures, confidence, seed=0)[0]
