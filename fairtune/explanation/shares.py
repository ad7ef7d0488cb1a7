"""Each feature's share of the gap between two groups' mean log-odds.

Rows of the two groups are paired at random. In each pair, the features of one row are replaced by
those of the other, one at a time in a random order, and each feature is credited with the step
that it makes. The steps of a pair add up to its difference, whatever the model. Their mean is the
feature's Shapley value for the change from one group's distribution to the other's.
"""

from dataclasses import dataclass

import numpy as np

from fairtune.data.dataset import Features
from fairtune.data.schema import Schema
from fairtune.explanation.scored import Scored
from fairtune.results.explanation import GapShares
from fairtune.types import Bools, Floats, Ints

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


def _mixed(schema: Schema, low: Features, high: Features, taken: Bools) -> Features:
    """Return the ``low`` rows with the encoded columns that are ``taken`` from the ``high``."""
    numbers, codes = np.split(taken, [len(schema.numeric)], axis=1)
    tokens = None
    if low.tokens is not None and high.tokens is not None:
        texts = numbers[:, [schema.vector_places[name].start for name in schema.text]]
        tokens = np.where(texts[..., None], high.tokens, low.tokens)
    return Features(
        np.where(numbers, high.numbers, low.numbers),
        np.where(codes, high.codes, low.codes),
        tokens=tokens,
    )


def _steps(scored: Scored, pairs: _Pairs, random: np.random.Generator) -> Floats:
    """Return (pairs, columns) what each feature adds on the way from the low row to the high.

    A vector is replaced whole, and its step is entered for its first component.
    """
    schema, starts = scored.model.schema, np.array(scored.model.schema.starts)
    low, high = scored.features.take(pairs.low), scored.features.take(pairs.high)
    both_blank = np.isnan(low.numbers) & np.isnan(high.numbers)
    unlike = np.hstack([(low.numbers != high.numbers) & ~both_blank, low.codes != high.codes])
    differs, widths = (
        np.logical_or.reduceat(unlike, starts, axis=1),
        np.diff([*starts, unlike.shape[1]]),
    )
    order = np.argsort(random.random(differs.shape) - differs, axis=1)
    now, steps = scored.log_odds[pairs.low], np.zeros(unlike.shape)
    turns, taken = differs.sum(axis=1), np.zeros(differs.shape, bool)
    for turn in range(turns.max()):
        rows = np.flatnonzero(turns > turn)
        taken[rows, order[rows, turn]] = True
        columns = np.repeat(taken[rows], widths, axis=1)
        after = scored.log_odds_of(_mixed(schema, low.take(rows), high.take(rows), columns))
        steps[rows, starts[order[rows, turn]]], now[rows] = after - now[rows], after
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
