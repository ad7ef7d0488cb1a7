"""The fairness metrics by name."""

from fairtune.errors import InputError, suggest
from fairtune.fairness import cvm, ks_gap, mean_ratio, rates, smd
from fairtune.fairness.base import FairnessMetric
from fairtune.fairness.limit_share import LIMIT_SHARE

FAIRNESS_METRICS: dict[str, FairnessMetric] = {
    metric.name: metric
    for metric in (
        rates.DP_GAP,
        rates.IMPACT_RATIO,
        rates.EO_GAP,
        rates.FPR_GAP,
        rates.EODDS_GAP,
        ks_gap.KS_GAP,
        cvm.CVM,
        smd.SMD,
        mean_ratio.MEAN_RATIO,
    )
}


def find_metric(name: str) -> FairnessMetric:
    if name == LIMIT_SHARE.name:  # results hold it, but no limit can be set on it
        return LIMIT_SHARE
    if name not in FAIRNESS_METRICS:
        raise InputError(f"There is no metric {name!r}. {suggest(name, FAIRNESS_METRICS)}")
    return FAIRNESS_METRICS[name]
