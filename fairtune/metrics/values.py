"""The point estimates of the six target metrics."""

from collections.abc import Callable

import numpy as np

from fairtune.metrics.cohorts import Cohort, cohorts_for, worst
from fairtune.metrics.dependence import dependence
from fairtune.metrics.distributions import ks_gap
from fairtune.metrics.outcomes import Outcomes
from fairtune.metrics.target import as_gap
from fairtune.types import MetricName


def rate_gap(cohort: Cohort) -> float | None:
    """Return the highest selection rate less the lowest."""
    return float(np.ptp(cohort.means(cohort.selected))) if cohort.comparable else None


def _ratio_gap(cohort: Cohort) -> float | None:
    if not cohort.comparable or not cohort.selected.any():
        return None
    rates = cohort.means(cohort.selected)
    return float(1 - rates.min() / rates.max())


#: Each metric within one cohort, on the scale of ``as_gap``.
GAPS: dict[MetricName, Callable[[Cohort], float | None]] = {
    "dp_gap": rate_gap,
    "impact_ratio": _ratio_gap,
    "eo_gap": rate_gap,
    "eodds_gap": rate_gap,
    "ks_gap": ks_gap,
    "cvm": dependence,
}


def from_gap(metric: MetricName, gap: float | None) -> float | None:
    """Return ``gap`` on the metric's own scale."""
    return None if gap is None else as_gap(metric, gap)


def value_within(metric: MetricName, cohorts: list[Cohort]) -> float | None:
    """Return the worst value of ``metric`` among ``cohorts``."""
    return from_gap(metric, worst(map(GAPS[metric], cohorts)))


def target_value(metric: MetricName, outcomes: Outcomes) -> float | None:
    """Return ``metric`` for the worst targeted attribute, over its groups that have rows.

    It is undefined when some attribute has fewer than two such groups.
    """
    return value_within(metric, cohorts_for(metric, outcomes))


def cvm(outcomes: Outcomes, metric: MetricName | None = None) -> float | None:
    """Return the largest ξ over the targeted attributes and the labels that ``metric`` looks at."""
    return worst(map(dependence, cohorts_for(metric or "cvm", outcomes)))


def signed_gaps(metric: MetricName, outcomes: Outcomes) -> list[float]:
    """Return each group's selection rate less the rate of all the groups compared with it.

    The order is attribute, label, group. The length depends only on the metric and the targeted
    attributes: a group without rows, or outside the target, gives 0.
    """
    gaps: list[float] = []
    for cohort in cohorts_for(metric, outcomes):
        signed = np.zeros(len(cohort.attribute.groups))
        if cohort.comparable:
            rates = cohort.means(cohort.selected)
            signed[cohort.groups] = rates - np.average(rates, weights=cohort.totals)
        gaps += signed.tolist()
    return gaps
