"""The thresholds at which today's score selects as many rows as a model does."""

import numpy as np

from fairtune.data.dataset import Rows
from fairtune.models.problem import DecisionRule
from fairtune.models.thresholds import OwnThresholds
from fairtune.types import Bools, Floats


def matching_thresholds(
    rows: Rows, scores: Floats, selected: Bools, own: OwnThresholds | None
) -> Floats:
    """Return (n,) those for ``scores``. A model with ``own`` thresholds is matched by segment."""
    thresholds, weights = np.full(len(rows), np.inf), rows.row_weights()
    for part in own.segments.rows(rows.features) if own else [np.arange(len(rows))]:
        if weights[part].any():
            rate = float(np.average(selected[part], weights=weights[part]))
            rule = DecisionRule(selection_rate=rate)
            thresholds[part] = rule.threshold_for(scores[part], weights[part])
    return thresholds
