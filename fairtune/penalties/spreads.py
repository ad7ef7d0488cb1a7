"""Mean distances between ranks, with their gradients: overall, within groups, and to neighbours.

Distances are summed over ordered pairs i ≠ j with weight wᵢwⱼ. Equal values pull on each other
with a slope of 0, so the order in which ties happen to be sorted has no effect.
"""

from typing import NamedTuple

from fairtune.penalties.arrays import (
    TINY,
    Array,
    library,
    on_device,
    order_of_codes,
    steps,
    sum_by,
    unsort,
    weigh,
)

#: Two equal rows put half of the squared weight on pairs of distinct rows. Well below that, one
#: row stands almost alone, and its distance to the others is not trusted in full.
_LEAST_PAIRS = 0.25


class Spread(NamedTuple):
    """A mean distance, or the part of one for which there is evidence."""

    value: Array
    #: (n,) its gradient with respect to the ranks.
    gradient: Array
    #: The share of the rows' weight that has a partner to be compared with, from 0 to 1.
    coverage: Array


def overall(ranks: Array, weights: Array | None) -> Spread:
    """The mean distance between (n,) ascending ranks."""
    rows = len(ranks)
    total, squares = (rows, rows) if weights is None else (weights.sum(), (weights**2).sum())
    pairs = total**2 - squares
    scale = 1 / _at_least(pairs, _LEAST_PAIRS * total**2)
    balance = _twice_below(ranks[1:] != ranks[:-1], weights, ranks) - total
    gradient = weigh(balance, weights) * (2 * scale)
    return Spread(gradient @ ranks, gradient, pairs * scale)


def within_groups(ranks: Array, weights: Array | None, codes: Array, count: int) -> Spread:
    """The mean distance between (n,) ascending ranks in a group, averaged by the groups' shares."""
    order = order_of_codes(codes, count)
    ranks, codes = ranks.take(order), codes.take(order)
    weights = None if weights is None else weights.take(order)
    totals = sum_by(codes, weights, count)
    pairs = totals**2 - (totals if weights is None else sum_by(codes, weights**2, count))
    scales = totals / (totals.sum() + TINY) / _at_least(pairs, _LEAST_PAIRS * totals**2)
    changes = (ranks[1:] != ranks[:-1]) | (codes[1:] != codes[:-1])
    balance = _twice_below(changes, weights, ranks) - (2 * totals.cumsum(0) - totals).take(codes)
    gradient = weigh(balance, weights) * (2 * scales).take(codes)
    return Spread(gradient @ ranks, unsort(gradient, order), pairs @ scales)


def to_neighbours(ranks: Array, weights: Array | None, path: Array, neighbours: int) -> Spread:
    """The mean distance from each of (n,) ranks to the ``neighbours`` after it on ``path``."""
    xp = library(ranks)
    ranks, weights = ranks.take(path), None if weights is None else weights.take(path)
    gradient, pairs = xp.zeros_like(ranks), 0
    for lag in range(1, min(neighbours, len(ranks) - 1) + 1):
        both = None if weights is None else weights[lag:] * weights[:-lag]
        slope = weigh(xp.sign(ranks[lag:] - ranks[:-lag]), both)
        gradient[lag:] += slope
        gradient[:-lag] -= slope
        pairs += len(slope) if both is None else both.sum()
    # Where hardly any two heavy rows are neighbours, the light ones must not take over.
    scale = 1 / _at_least(pairs, 0 if weights is None else weights.sum() * weights.mean() / 100)
    gradient *= scale
    return Spread(gradient @ ranks, unsort(gradient, path), pairs * scale)


def _at_least(pairs: Array, least: Array) -> Array:
    return pairs + (least - pairs) * (least > pairs) + TINY


def _twice_below(changes: Array, weights: Array | None, like: Array) -> Array:
    """(n,) twice the weight before each row's run of equals, plus the weight of that run.

    ``changes`` (n − 1,) is true where a row differs from the one before it.
    """
    if not on_device(changes) and changes.all():
        return 2 * steps(len(like), like) + 1 if weights is None else 2 * weights.cumsum() - weights
    xp = library(like)
    runs = xp.zeros_like(like, dtype=xp.int64)
    runs[1:] = changes
    runs = runs.cumsum(0)
    totals = sum_by(runs, weights, len(like) if on_device(runs) else runs[-1] + 1)
    return (2 * totals.cumsum(0) - totals).take(runs)
