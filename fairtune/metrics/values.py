"""The point estimates of the six target metrics."""

from collections.abc import Callable

import numpy as np

from fairtune.metrics.dependence import dependence
from fairtune.metrics.distributions import ks_gap
from fairtune.metrics.outcomes import Outcomes
from fairtune.metrics.strata import Stratum, strata_for, worst
from fairtune.metrics.target import as_gap
from fairtune.types import MetricName


def rate_gap(stratum: Stratum) -> float | None:
    """Return the highest selection rate less the lowest."""
    return float(np.ptp(stratum.means(stratum.selected))) if stratum.comparable else None


def _ratio_gap(stratum: Stratum) -> float | None:
    if not stratum.comparable or not stratum.selected.any():
        return None
    rates = stratum.means(stratum.selected)
    return float(1 - rates.min() / rates.max())


#: Each metric within one stratum, on the scale of ``as_gap``.
GAPS: dict[MetricName, Callable[[Stratum], float | None]] = {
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


def value_within(metric: MetricName, strata: list[Stratum]) -> float | None:
    """Return the worst value of ``metric`` among ``strata``."""
    return from_gap(metric, worst(map(GAPS[metric], strata)))


def target_value(metric: MetricName, outcomes: Outcomes) -> float | None:
    """Return ``metric`` for the worst targeted attribute, over its groups that have rows.

    It is undefined when some attribute has fewer than two such groups.
    """
    return value_within(metric, strata_for(metric, outcomes))


def cvm(outcomes: Outcomes, metric: MetricName | None = None) -> float | None:
    """Return the largest ξ over the targeted attributes and the labels that ``metric`` looks at."""
    return worst(map(dependence, strata_for(metric or "cvm", outcomes)))


def signed_gaps(metric: MetricName, outcomes: Outcomes) -> list[float]:
    """Return each group's selection rate less the rate of all the groups compared with it.

    The order is attribute, label, group. The length depends only on the metric and the targeted
    attributes: a group without rows, or outside the target, gives 0.
    """
    gaps: list[float] = []
    for stratum in strata_for(metric, outcomes):
        signed = np.zeros(len(stratum.attribute.groups))
        if stratum.comparable:
            rates = stratum.means(stratum.selected)
            signed[stratum.groups] = rates - np.average(rates, weights=stratum.totals)
        gaps += signed.tolist()
    return gaps
