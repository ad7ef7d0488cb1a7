"""Confidence bounds: one module for each kind of metric, behind one protocol."""

from fairtune.metrics.design import Rates
from fairtune.metrics.evidence.ks import KsEvidence
from fairtune.metrics.evidence.protocol import Contrasts, Evidence
from fairtune.metrics.evidence.rates import RateEvidence
from fairtune.metrics.evidence.xi import XiEvidence
from fairtune.metrics.strata import Stratum
from fairtune.metrics.target import Target

__all__ = ["Contrasts", "Evidence", "KsEvidence", "RateEvidence", "XiEvidence", "evidence_for"]


def evidence_for(target: Target, stratum: Stratum) -> Evidence:
    """Return the evidence of a stratum within which the target's metric is defined."""
    alpha = 1 - target.confidence
    if target.metric == "cvm":
        return XiEvidence.of(stratum, alpha)
    if target.metric == "ks_gap":
        return KsEvidence.of(stratum, alpha)
    rates = Rates.of(stratum, stratum.selected, alpha)
    return RateEvidence(rates, alpha, ratio=target.metric == "impact_ratio")
