"""Features that give the target away, and so were probably recorded after the decision."""

import numpy as np

from fairtune.data.checks.screening import GIVES_AWAY, predictors_of, unexplained
from fairtune.data.dataset import Dataset
from fairtune.errors import InputError, suggest
from fairtune.results.data import Predictor
from fairtune.spec import StudySpec
from fairtune.spec.section import name_key
from fairtune.tables import text

#: A forecast, or last year's figure, can honestly pass ``GIVES_AWAY`` in a regression, and so can
#: any strong feature by chance among few rows. Such a study stops only from this strength.
_RESTATES = 0.99
#: The rows of the rarer label that rule out such chance.
_ENOUGH = 50


def leaks_of(spec: StudySpec, dataset: Dataset) -> list[Predictor]:
    """Return the features that give the target away, less those that are known beforehand."""
    summary, known = dataset.summary, spec.data.known_beforehand or []
    names = [*summary.features, *summary.ignored, *(name for _, name in spec.data.roles())]
    for name in (name for name in known if name_key(name) not in map(name_key, names)):
        raise InputError(
            f"data.known_beforehand lists {name!r}, which is not a column. "
            + suggest(name, list(summary.features))
        )
    # A vector or a text is many features in one, and can honestly say more than a single one.
    return [
        one
        for one in unexplained(predictors_of(dataset), known)
        if one.strength >= (_RESTATES if one.feature in dataset.schema.vectors else GIVES_AWAY)
    ]


def leak_refusal(dataset: Dataset) -> str | None:
    """Return why nothing should be trained on a refined table, if so."""
    labels = dataset.train.labels
    zeros, others = np.count_nonzero(labels == 0), np.count_nonzero(np.abs(labels) > 0)
    # Whether a policy has any claim is as hard to foretell as a class.
    is_sure = (dataset.schema.task.is_classification or zeros > others) and min(
        zeros, others
    ) >= _ENOUGH
    leaks = [one for one in dataset.summary.leaks if is_sure or one.strength >= _RESTATES]
    if not leaks:
        return None
    names, strongest, several = [one.feature for one in leaks], leaks[0], len(leaks) > 1
    return (
        f"{text.listing(names, 30)} {'each' if several else 'alone'} gives away the target "
        f"{dataset.summary.target!r} ({strongest.measure} {'up to ' * several}"
        f"{strongest.strength:.2f}), so nothing is trained. A column that is filled in after the "
        "decision leaks the outcome: list it in data.drop. List one that really is known when the "
        "decision is made in data.known_beforehand."
    )
