"""Exact sums of the kernels that have a kink at zero, by running totals over sorted scores.

This runs on the host, a group at a time: time grows as rows × groups, and memory as rows.
"""

from collections.abc import Callable

import numpy as np

from fairtune.penalties.arrays import Array, Pullback, sort, sum_by, unsort
from fairtune.penalties.grouping import Grouping

#: From a group's (m,) sorted scores and weights, to its kernel sum and slope at (n,) scores.
Field = Callable[[Array, Array, Array], tuple[Array, Array]]


def swept_sums(scores: Array, grouping: Grouping, field: Field) -> tuple[Array, Pullback]:
    """Return the (groups, groups) weighted sums of a kernel over all pairs of (n,) scores."""
    places, order = sort(scores)
    codes = grouping.codes[order]
    weights = np.ones(len(order)) if grouping.weights is None else grouping.weights[order]
    present = np.flatnonzero(grouping.totals).tolist()

    def field_of(group: int) -> tuple[Array, Array]:
        members = (codes == group) & (weights > 0)
        return field(places[members], weights[members], places)

    def pullback(upstream: Array) -> Array:
        both = upstream + upstream.T
        slopes = sum(both[group][codes] * field_of(group)[1] for group in present)
        return unsort(slopes * weights, order)

    sums = np.zeros((grouping.count, grouping.count))
    for group in present:
        sums[group] = sum_by(codes, weights * field_of(group)[0], grouping.count)
    return sums, pullback


def laplacian_field(sources: Array, weights: Array, at: Array) -> tuple[Array, Array]:
    """The field of exp(−|x − y|). Its totals are logarithms, which can't overflow."""
    start, end = sources.searchsorted(at, "left"), sources.searchsorted(at, "right")
    logs = np.log(weights)
    rising = np.r_[-np.inf, np.logaddexp.accumulate(logs + sources)]
    falling = np.r_[np.logaddexp.accumulate((logs - sources)[::-1])[::-1], -np.inf]
    below, above = np.exp(rising[start] - at), np.exp(falling[end] + at)
    return np.exp(rising[end] - at) + above, above - below


def distance_field(sources: Array, weights: Array, at: Array) -> tuple[Array, Array]:
    """The field of |x − y|."""
    start, end = sources.searchsorted(at, "left"), sources.searchsorted(at, "right")
    mass, moment = np.r_[0, weights.cumsum()], np.r_[0, (weights * sources).cumsum()]
    slope = mass[start] + mass[end] - mass[-1]
    return at * slope - (moment[start] + moment[end] - moment[-1]), slope
