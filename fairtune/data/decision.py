"""The utility and the threshold of a study that names none."""

import numpy as np

from fairtune.data.dataset import Rows
from fairtune.results.data import DefaultDecision
from fairtune.spec import StudySpec

#: Below this share of the rarer label, one decision for everybody is already very accurate.
RARE = 0.2


def default_decision(spec: StudySpec, train: Rows) -> DefaultDecision | None:
    """Return what suits a decision for which accuracy at 0.5 does not.

    Balanced accuracy is a figure of the decisions that no constant scores well on. It is highest
    when a row is selected if its chance is above that of the average row.
    """
    if not spec.task.is_classification:
        return None
    model, known = spec.model, ~np.isnan(train.labels)
    share = float(np.average(train.labels[known], weights=train.row_weights()[known]))
    rarer = min(share, 1 - share)
    if not rarer or (rarer >= RARE and model.selection_rate is None):
        return None
    utility, threshold = model.utility or "balanced_accuracy", model.threshold
    if threshold is None and model.selection_rate is None and utility not in ("accuracy", "profit"):
        threshold = round(share, 2 - int(np.floor(np.log10(rarer))))
    if (utility, threshold) == (model.utility, model.threshold):
        return None
    return DefaultDecision(utility=utility, threshold=threshold)
