"""The median as a threshold. Where scores tie, the sample's need not be near the population's."""

from dataclasses import replace

import numpy as np

from fairtune.bounds.proportions import z_score
from fairtune.fairness.limit import Limit
from fairtune.inference.assessment import Assessment, assess
from fairtune.metrics.outcomes import Outcomes
from fairtune.types import Floats

#: The chance that the population's median lies beyond the possible ones, on each side.
_MISSED = 0.001
#: Rows that tie matter if they hold this many standard errors of the share above the median.
_LARGE_TIE = 0.5


def median(scores: Floats, weights: Floats | None) -> float:
    """Return the median, with a weight counting as that many rows."""
    if weights is None:
        return float(np.median(scores))
    low, high = (
        sign * np.quantile(sign * scores, 0.5, weights=weights, method="inverted_cdf")
        for sign in (1, -1)
    )
    return float(low + high) / 2


def possible_medians(outcomes: Outcomes) -> list[float]:
    """Return the scores on either side of each large tie that the population's median may cross.

    It is empty where there is no such tie.
    """
    counted = outcomes.having(None)
    weights = outcomes.row_weights()[counted] / outcomes.row_weights().sum()
    values, level, rows = np.unique(
        outcomes.scores[counted], return_inverse=True, return_counts=True
    )
    error, shares = np.sqrt(weights @ weights) / 2, np.bincount(level, weights)
    # Moving the threshold from one value to the next passes over the rows at the next.
    in_doubt = np.abs(np.cumsum(shares)[:-1] - 0.5) <= z_score(_MISSED) * error
    steps = np.flatnonzero(in_doubt & (rows[1:] > 1) & (shares[1:] >= _LARGE_TIE * error))
    return [float(value) for value in values[np.union1d(steps, steps + 1)]]


def assess_at_median(
    limit: Limit, outcomes: Outcomes, everyone: Outcomes | None = None, *, among: int = 1
) -> Assessment:
    """Test ``limit`` for the rows above the population's median, wherever that may be.

    Args:
        limit: The limit to test.
        outcomes: Rows that are selected if their score is above the sample's median.
        everyone: The rows that the median is taken over, if they are more than ``outcomes``.
        among: As for ``assess``.
    """
    own = assess(limit, outcomes, among=among, decided=False)
    thresholds = possible_medians(everyone or outcomes) if limit.kind.of_decisions else []
    if own.bound is None or not thresholds:
        return own
    tests = [own]
    for threshold in thresholds:
        above = replace(outcomes, selected=outcomes.scores > threshold)
        tests.append(assess(limit, above, planning=False, among=among))
    # A threshold that selects nobody can take a pass away, but it is no defence against a breach.
    tested = [test for test in tests if not own.broken or test.bound is not None]
    if own.verdict == "unconfirmed" or all(test.verdict == own.verdict for test in tested):
        return own
    reason = (
        "Many scores tie near the median, so the population's median may lie on the other side of "
        "them, where the verdict would differ. State the `threshold` that is really used."
    )
    return own.without_bounds(reason)
