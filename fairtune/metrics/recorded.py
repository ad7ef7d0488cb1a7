"""What the rows with a recorded group say about the estimated groups of all rows.

On those rows, the linear estimate misses the true gap by the sum of two terms: one because the
probabilities are not calibrated, and one from Cov(decision, probability | group). The weighted
estimate misses it by Cov(decision, group | probability). Only if both fall short is a pass unsafe.
"""

from dataclasses import replace

import numpy as np

from fairtune.metrics.cohorts import Cohort
from fairtune.metrics.membership import EstimatedMembership
from fairtune.metrics.pairs import Pair
from fairtune.metrics.proportions import z_score
from fairtune.metrics.target import Target
from fairtune.types import Floats, Ints

#: A group with fewer recorded rows tells nothing about the probabilities.
_FEWEST = 10


def recorded_objection(target: Target, cohort: Cohort) -> str | None:
    """Return why the recorded groups speak against a pass within ``cohort``, if they do."""
    attribute = cohort.attribute
    if attribute.recorded is None or attribute.probabilities is None:
        return None
    rows = cohort.rows[attribute.recorded[cohort.rows] >= 0]
    outcomes, attribute = cohort.outcomes.take(rows), attribute.take(rows)
    assert attribute.recorded is not None
    codes = np.where(attribute.recorded < len(attribute.groups), attribute.recorded, -1)
    known = Cohort.of(outcomes, replace(attribute.as_drawn(), codes=codes), None)
    alpha, limit = 1 - target.confidence, target.gap(target.limit)
    if target.kind.gap_within(known) is not None:
        bounds = target.kind.bounds(known, alpha)
        if bounds.lower(alpha / bounds.comparisons) > limit:
            return (
                f"The {len(rows):,} rows whose {attribute.name!r} is recorded break the limit, so "
                "the estimated groups can't be relied on."
            )
    estimated = Cohort.of(outcomes, attribute, None)
    if not estimated.comparable or not np.array_equal(estimated.groups, cohort.groups):
        return None
    values = np.zeros(len(cohort.outcomes.scores))
    values[cohort.rows] = target.kind.compared(cohort)
    return _Check(target, cohort, estimated, values[rows]).objection()


class _Check:
    """``estimated`` is the part of ``cohort`` with a recorded group, and has these ``values``."""

    def __init__(self, target: Target, cohort: Cohort, estimated: Cohort, values: Floats) -> None:
        members, recorded = estimated.members, estimated.attribute.recorded
        assert isinstance(members, EstimatedMembership)
        assert recorded is not None
        self._target, self._cohort, self._members = target, cohort, members
        self._recorded, self._values = recorded, values
        count = len(cohort.attribute.groups) + 1
        self._totals = np.maximum(np.bincount(recorded, members.weights, count), 1e-300)
        self._truth = np.bincount(recorded, members.weights * values, count) / self._totals
        self._enough = np.bincount(recorded, minlength=count)[cohort.groups] >= _FEWEST
        #: The gap of a pair is outside the limit when ``_ratio`` · high − low is too large.
        self._ratio = target.limit if target.kind.floor else 1.0

    def objection(self) -> str | None:
        if not self._members.separable:
            return None
        kind, cohort, alpha = self._target.kind, self._cohort, 1 - self._target.confidence
        low, high = cohort.pairs.ordered()
        gaps = kind.pair_gaps(cohort)
        assert gaps is not None
        rooms = self._target.gap(self._target.limit) - gaps - kind.bounds(cohort, alpha).margins(1)
        rooms *= cohort.rates[high] if kind.floor else 1.0
        for index in np.flatnonzero(self._enough[low] & self._enough[high]):
            pair = int(low[index]), int(high[index])
            if cause := self._cause(pair, rooms[index], alpha, len(low)):
                return (
                    f"The {len(self._values):,} rows whose {cohort.attribute.name!r} is recorded "
                    f"show that the estimates understate the gap between {cohort.names[pair[0]]!r} "
                    f"and {cohort.names[pair[1]]!r}: {cause}."
                )
        return None

    def _cause(self, pair: Pair, room: float, alpha: float, pairs: int) -> str | None:
        """Return what makes both estimates fall short, if that could use up the pair's ``room``."""
        members, contrast = self._members, np.zeros(self._members.groups)
        contrast[list(pair)] = -1, self._ratio
        true_gap = contrast @ self._truth[self._cohort.groups]
        if contrast @ members.means(self._values) >= true_gap:
            return None

        expected, weights = self._truth[self._recorded], members.linear_weights @ contrast
        calibration = true_gap - weights @ expected
        calibration_errors = members.errors(expected)[1] @ contrast
        by_group = np.bincount(self._recorded, weights, len(self._totals)) / self._totals
        centred = weights - members.weights * by_group[self._recorded]
        covariance_errors = centred * (self._values - expected)
        covariance = -covariance_errors.sum()

        error = _error(calibration_errors + covariance_errors, members.clusters)
        if calibration + covariance + z_score(alpha) * error <= room:
            return None
        quantile = z_score(alpha / pairs)
        if covariance > quantile * _error(covariance_errors, members.clusters):
            return "among people of one group, the outcome still follows the probabilities"
        if calibration > quantile * _error(calibration_errors, members.clusters):
            return "the probabilities are not calibrated"
        return None


def _error(parts: Floats, clusters: Ints | None) -> float:
    """Return the standard error of a sum of the rows' ``parts``."""
    return float(np.linalg.norm(parts if clusters is None else np.bincount(clusters, parts)))
