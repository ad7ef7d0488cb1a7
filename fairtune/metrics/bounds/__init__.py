"""Confidence bounds: one module for each kind of metric, behind one protocol."""

from fairtune.metrics.bounds.ks import KsBounds
from fairtune.metrics.bounds.protocol import Contrasts, GapBounds
from fairtune.metrics.bounds.rates import RateBounds
from fairtune.metrics.bounds.xi import XiBounds
from fairtune.metrics.cohorts import Cohort
from fairtune.metrics.effective_size import Rates
from fairtune.metrics.target import Target

__all__ = ["Contrasts", "GapBounds", "KsBounds", "RateBounds", "XiBounds", "evidence_for"]


def evidence_for(target: Target, cohort: Cohort) -> GapBounds:
    """Return the evidence of a cohort within which the target's metric is defined."""
    alpha = 1 - target.confidence
    if target.metric == "cvm":
        return XiBounds.of(cohort, alpha)
    if target.metric == "ks_gap":
        return KsBounds.of(cohort, alpha)
    rates = Rates.of(cohort, cohort.selected, alpha)
    return RateBounds(rates, alpha, ratio=target.metric == "impact_ratio")
