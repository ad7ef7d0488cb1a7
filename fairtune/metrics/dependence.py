"""Chatterjee's ξ, the Cramér–von Mises dependence of the scores on an attribute.

ξ sorts the rows by the attribute and asks how much closer neighbours' ranks are than those of
any two rows. Here it is averaged exactly over every order of the rows that tie in the attribute.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fairtune.errors import InputError
from fairtune.metrics.cohorts import Cohort
from fairtune.metrics.distributions import group_order, levels
from fairtune.types import Floats, Ints

#: Rows on either side over which the mean weight at a value of the attribute is estimated.
_WINDOW = 16


@dataclass(frozen=True)
class Paired:
    """Scores in ascending order, each with its attribute's place in the attribute's order."""

    scores: Floats
    places: Ints
    weights: Floats
    clusters: Ints | None = None

    @classmethod
    def of(cls, cohort: Cohort) -> "Paired":
        """Place groups in the order of their names, so that ξ does not depend on their codes."""
        places: Ints
        if cohort.attribute.values is None:
            places = np.argsort(np.argsort(np.array(cohort.names, dtype=str)))[cohort.members.codes]
        else:
            places = levels(cohort.attribute.values[cohort.rows])[1]
        scores = cohort.scores if cohort.within is None else _ranks_within(cohort)
        unsorted = cls(scores, places, cohort.members.weights, cohort.members.clusters)
        return unsorted.take(np.argsort(scores))

    def take(self, rows: Ints) -> "Paired":
        clusters = None if self.clusters is None else self.clusters[rows]
        return Paired(self.scores[rows], self.places[rows], self.weights[rows], clusters)

    def xi(self, *, ranked: bool = True) -> float | None:
        """Return ξ of the ranks, or of the scores themselves. Constant scores have none."""
        if len(self.scores) < 2 or not self.scores[0] < self.scores[-1]:
            return None
        if not ranked:
            return _xi(self.scores - self.scores[0], self.places, self.weights)
        level = levels(self.scores)[1]
        ranks = np.cumsum(np.bincount(level, self.weights), dtype=np.float64)[level]
        return _xi(ranks, self.places, self.weights)


def _ranks_within(cohort: Cohort) -> Floats:
    """Return each score's rank in its stratum, as a share.

    Each is drawn within its step, so that the ranks of a stratum of any size are spread evenly.
    """
    assert cohort.within is not None
    strata, weights = cohort.within.codes, cohort.members.weights
    ties, steps = np.random.default_rng(0).random((2, len(strata)))
    order, totals = np.lexsort((ties, cohort.scores, strata)), np.bincount(strata, weights)
    through = np.empty(len(strata))
    through[order] = np.cumsum(weights[order])
    return np.asarray((np.cumsum(totals)[strata] - through + steps * weights) / -totals[strata] + 1)


def _distance_sums(ranks: Floats, blocks: Ints, weights: Floats) -> Floats:
    """Return Σ wᵢwⱼ|rᵢ − rⱼ| over the pairs i < j in each block. ``ranks`` are ascending."""
    order = group_order(blocks)
    ranks, blocks, weights = ranks[order], blocks[order], weights[order]
    totals = np.bincount(blocks, weights)
    below = np.cumsum(weights) - weights - (np.cumsum(totals) - totals)[blocks]
    above = totals[blocks] - below - weights
    return np.bincount(blocks, weights * ranks * (below - above)).astype(np.float64)


def _xi(ranks: Floats, places: Ints, weights: Floats) -> float:
    """Return 1 − (mean distance between neighbours) / (mean distance between any two rows)."""
    groups = (np.cumsum(np.bincount(places) > 0) - 1)[places]
    sizes, totals = np.bincount(groups), np.bincount(groups, weights).astype(np.float64)
    within = _distance_sums(ranks, groups, weights)
    within_pairs = (totals**2 - np.bincount(groups, weights**2)) / 2

    # The distances between groups g and g + 1 are those in their union, less those within each.
    unions = np.empty(len(sizes) - 1)
    unions[0::2] = _distance_sums(ranks, groups // 2, weights)[: len(sizes) // 2]
    unions[1::2] = _distance_sums(ranks, (groups + 1) // 2, weights)[1 : (len(sizes) + 1) // 2]
    between, between_pairs = unions - within[:-1] - within[1:], totals[:-1] * totals[1:]

    # The chance that two given rows are neighbours. A pair carries two weights, which would
    # count the attribute's own distribution twice, so one local mean weight is divided out.
    local = _local_means(sizes, totals)
    inside = 2 / (sizes * local)
    across = 2 / (sizes[:-1] * sizes[1:] * (local[:-1] + local[1:]))
    near = (inside @ within + across @ between) / (inside @ within_pairs + across @ between_pairs)

    total, running = weights.sum(), np.cumsum(weights)
    anywhere = 2 * (weights * ranks) @ (2 * running - weights - total)
    return float(1 - near * (total**2 - weights @ weights) / anywhere)


def _local_means(sizes: Ints, totals: Floats) -> Floats:
    """Return the mean weight of each group's rows and of the ``_WINDOW`` rows on either side."""
    rows, weight = (np.concatenate([[0], np.cumsum(values)]) for values in (sizes, totals))
    start, end = np.maximum(rows[:-1] - _WINDOW, 0), np.minimum(rows[1:] + _WINDOW, rows[-1])
    inside = np.interp(end, rows, weight) - np.interp(start, rows, weight)
    return np.asarray(inside / (end - start))


def dependence(cohort: Cohort, *, ranked: bool = True) -> float | None:
    """Return ξ within ``cohort``; ``ranked=False`` gives the form that is linear in the scores."""
    if cohort.attribute.estimated:
        return None
    paired = Paired.of(cohort)
    if not len(paired.places) or paired.places.min() == paired.places.max():
        return None
    return paired.xi(ranked=ranked)


def chatterjee_xi(sensitive: ArrayLike, scores: ArrayLike) -> float | None:
    """Return ξ(sensitive, scores): near 0 if independent, near 1 if ``sensitive`` fixes the score.

    Without ties this equals ``scipy.stats.chatterjeexi``. Constant scores give ``None``.

    Args:
        sensitive: (n,) numbers, text or anything else that sorts. The result is averaged exactly
            over every order of its ties, and rows where it is missing take no part.
        scores: (n,) numbers, none of them NaN.
    """
    attribute, values = np.asarray(sensitive), np.asarray(scores, dtype=np.float64)
    if attribute.ndim != 1 or attribute.shape != values.shape:
        raise InputError(
            "sensitive and scores must be one-dimensional and equally long, "
            f"but their shapes are {attribute.shape} and {values.shape}."
        )
    if np.isnan(values).any():
        raise InputError("scores holds NaN. Leave those rows out.")
    if attribute.dtype == object:
        # NaN, NaT and pandas' NA are the values that are not plainly equal to themselves.
        known = np.array(
            [item is not None and str(item == item) == "True" for item in attribute], dtype=bool
        )
    else:
        known = attribute == attribute
    attribute, values = attribute[known], values[known]
    try:
        places = np.unique(attribute, return_inverse=True)[1]
    except TypeError:  # a mixture of text and numbers
        places = np.unique(attribute.astype(str), return_inverse=True)[1]
    return Paired(values, places, np.ones(len(values))).take(np.argsort(values)).xi()
