"""How two models differ on the same rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fairtune.metrics.cohorts import subsamples
from fairtune.metrics.effective_size import t_score
from fairtune.metrics.outcomes import Outcomes
from fairtune.metrics.target import target_value
from fairtune.metrics.utilities import utility
from fairtune.results.figures import Difference, PairedDifference
from fairtune.types import Json, UtilityName

_SUBSAMPLES = 200
#: A subsample is half of the rows, but no more than this many.
_MOST_ROWS = 10_000

Figure = Callable[[Outcomes], float | None]


def _difference(figure: Figure, first: Outcomes, second: Outcomes) -> float | None:
    one, other = figure(first), figure(second)
    return None if one is None or other is None else one - other


def compare_paired(
    first: Outcomes,
    second: Outcomes,
    utility_name: UtilityName,
    metric: str,
    confidence: float = 0.95,
    seed: int = 0,
) -> PairedDifference:
    """Compare two models' outcomes for the same rows, leaving out rows that either can't score.

    Both are measured on the same subsamples, so the noise that they share cancels.
    """
    scored = np.isfinite(first.scores) & np.isfinite(second.scores)
    first, second, rows = first.take(scored), second.take(scored), int(scored.sum())
    figures: dict[str, Figure] = {
        "utility": partial(utility, utility_name),
        "metric": partial(target_value, metric),
    }
    clusters, units = None, rows
    if first.clusters is not None and rows:
        clusters = np.unique(first.clusters, return_inverse=True)[1]
        units = int(clusters.max()) + 1
    share = min(0.5, max(_MOST_ROWS / max(rows, 1), 30 / max(units, 1)))
    drawn: dict[str, list[float]] = {key: [] for key in figures}
    for chosen, factor in subsamples(rows, clusters, share, _SUBSAMPLES, seed):
        parts = first.take(chosen), second.take(chosen)
        for key, figure in figures.items():
            if (difference := _difference(figure, *parts)) is not None:
                drawn[key].append(difference * np.sqrt(factor))

    quantile = float(t_score((1 - confidence) / 2, min(units, _SUBSAMPLES)))

    def compared(key: str, name: str) -> Difference:
        figure = figures[key]
        difference, interval = _difference(figure, first, second), None
        if difference is not None and len(drawn[key]) >= _SUBSAMPLES // 2:
            reach = quantile * float(np.std(drawn[key], ddof=1))
            interval = [difference - reach, difference + reach]
        return Difference(
            name=name,
            first=figure(first),
            second=figure(second),
            difference=difference,
            interval=interval,
        )

    return PairedDifference(
        rows=rows, utility=compared("utility", utility_name), metric=compared("metric", metric)
    )


def paired_difference(
    first: Outcomes,
    second: Outcomes,
    utility_name: UtilityName,
    metric: str,
    confidence: float = 0.95,
    seed: int = 0,
) -> Json:
    """Return how two models differ on the same rows, as ``against_baseline`` in ``result.json``.

    Args:
        first: One model's outcomes.
        second: The other's, for the same rows.
        utility_name: The utility to compare.
        metric: The fairness metric to compare.
        confidence: Of the two-sided intervals.
        seed: Of the subsamples behind them.
    """
    return compare_paired(first, second, utility_name, metric, confidence, seed).to_json()
