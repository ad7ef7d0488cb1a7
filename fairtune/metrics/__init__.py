"""Group tables, utility, dependence and confidence bounds. NumPy only."""

from fairtune.metrics.assessment import Assessment, assess
from fairtune.metrics.by_group import group_table, score_densities
from fairtune.metrics.catalogue import METRICS, measure
from fairtune.metrics.dependence import chatterjee_xi
from fairtune.metrics.forecasts import Forecast, forecast
from fairtune.metrics.outcomes import JOIN, Outcomes, Sensitive
from fairtune.metrics.paired import paired_difference
from fairtune.metrics.power import reachable
from fairtune.metrics.target import Target, as_gap, cvm, labels_seen, signed_gaps, target_value
from fairtune.metrics.utilities import constant_utility, utility

__all__ = [
    "JOIN",
    "METRICS",
    "Assessment",
    "Forecast",
    "Outcomes",
    "Sensitive",
    "Target",
    "as_gap",
    "assess",
    "chatterjee_xi",
    "constant_utility",
    "cvm",
    "forecast",
    "group_table",
    "labels_seen",
    "measure",
    "paired_difference",
    "reachable",
    "score_densities",
    "signed_gaps",
    "target_value",
    "utility",
]
