"""Each feature's share of the gap between two groups' mean log-odds.

Rows of the two groups are paired at random. In each pair, the features of one row are replaced by
those of the other, one at a time in a random order, and each feature is credited with the step
that it makes. The steps of a pair add up to its difference, whatever the model. Their mean is the
feature's Shapley value for the change from one group's distribution to the other's.
"""

from dataclasses import dataclass

import numpy as np

from fairtune.explanation.scored import Scored
from fairtune.results.explanation import GapShares
from fairtune.types import Floats, Ints

_FEWEST_PAIRS = 200


@dataclass(frozen=True)
class _Pairs:
    high: Ints
    low: Ints
    #: Adding up to 1, and such that the pairs' mean difference is the gap of all rows.
    weights: Floats


def _all_pairs(high: Floats, low: Floats, random: np.random.Generator) -> _Pairs:
    """Lay both groups' weights along one line, so that each row takes part with all of its own."""
    orders = [random.permutation(np.flatnonzero(weights)) for weights in (high, low)]
    ends = [np.cumsum(weights[order]) for weights, order in zip((high, low), orders, strict=True)]
    ends = [line / line[-1] for line in ends]
    cuts = np.union1d(*ends)
    first, second = (o[np.searchsorted(line, cuts)] for o, line in zip(orders, ends, strict=True))
    return _Pairs(first, second, np.diff(cuts, prepend=0))


def _evenly(values: Floats, weights: Floats, count: int, random: np.random.Generator) -> Ints:
    """Draw rows at even steps through a group's values. The first two are its extremes."""
    rows = np.flatnonzero(weights)
    rows = rows[np.argsort(values[rows], kind="stable")]
    line = np.cumsum(weights[rows])
    drawn = rows[np.searchsorted(line, (np.arange(count) + 0.5) / count * line[-1])]
    return np.concatenate([rows[[0, -1]], random.permutation(drawn)])


def _some_pairs(
    values: Floats, high: Floats, low: Floats, gap: float, count: int, random: np.random.Generator
) -> _Pairs:
    """Draw pairs, and tilt their weights so that they have the whole gap (a calibration estimator).

    The pairs of extremes have next to no weight, unless the others can't be tilted.
    """
    first, second = _evenly(values, high, count, random), _evenly(-values, low, count, random)
    weights = np.concatenate([[1e-6, 1e-6], np.ones(count)])
    weights /= weights.sum()
    differences = values[first] - values[second]
    mean = weights @ differences
    if np.ptp(differences):
        centred = differences - mean
        weights = weights * (1 + centred * (gap - mean) / (weights @ centred**2))
    return _Pairs(first, second, weights)


def _steps(scored: Scored, pairs: _Pairs, random: np.random.Generator) -> Floats:
    """Return (pairs, columns) what each feature adds on the way from the low row to the high."""
    cells, goals = scored.cells(pairs.low), scored.cells(pairs.high)
    differs = (cells != goals) & ~(np.isnan(cells) & np.isnan(goals))
    order = np.argsort(random.random(cells.shape) - differs, axis=1)
    now, steps = scored.log_odds[pairs.low], np.zeros(cells.shape)
    turns = differs.sum(axis=1)
    for turn in range(turns.max()):
        rows = np.flatnonzero(turns > turn)
        columns = order[rows, turn]
        cells[rows, columns] = goals[rows, columns]
        after = scored.log_odds_of(cells[rows])
        steps[rows, columns], now[rows] = after - now[rows], after
    return steps


def gap_shares(
    scored: Scored, high: Floats, low: Floats, budget: int
) -> tuple[GapShares, dict[str, float]]:
    """Return the shares for two groups' (n,) weights, and the mean size of each feature's step.

    About ``budget`` rows are scored.
    """
    names, values, random = scored.model.schema.columns, scored.log_odds, np.random.default_rng(0)
    gap = float(np.average(values, weights=high) - np.average(values, weights=low))
    count = max(budget // len(names), _FEWEST_PAIRS)
    if is_whole := np.count_nonzero(high) + np.count_nonzero(low) <= count:
        pairs = _all_pairs(high, low, random)
    else:
        pairs = _some_pairs(values, high, low, gap, count, random)
    steps = scored.model.schema.by_feature(_steps(scored, pairs, random))
    shares = dict(zip(names, (pairs.weights @ steps).tolist(), strict=True))
    ranked = dict(sorted(shares.items(), key=lambda share: -abs(share[1])))
    sizes = dict(zip(names, (pairs.weights @ np.abs(steps)).tolist(), strict=True))
    return GapShares(gap=gap, features=ranked, sampled=None if is_whole else count), sizes
