"""Features that give the target away, and so were probably recorded after the decision."""

import numpy as np

from fairtune.data.checks.fitted_scores import fitted_score
from fairtune.data.checks.one_sided import one_sided
from fairtune.data.checks.screening import GIVES_AWAY, predictors_of, sample_of, unexplained
from fairtune.data.dataset import Dataset, Rows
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
_REMEDY = (
    "A column that is filled in after the decision leaks the outcome: list it in data.drop. List "
    "one that really is known when the decision is made in data.known_beforehand."
)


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
        f"{strongest.strength:.2f}), so nothing is trained. {_REMEDY}"
    )


def partial_leak_refusal(spec: StudySpec, dataset: Dataset) -> str | None:
    """Return why nothing should be trained on a table as it was read, if a feature leaks in part.

    An incumbent that the model starts from has a check of its own.
    """
    schema, summary = dataset.schema, dataset.summary
    known = {
        name_key(name) for name in (*(spec.data.known_beforehand or ()), summary.start_from or "")
    }
    rows = _labelled(dataset.train)
    if shares := {n: s for n, s in one_sided(schema, rows).items() if name_key(n) not in known}:
        return (
            f"Some values of {text.listing(list(shares), 30)} give away the target "
            f"{summary.target!r}: {'up to ' * (len(shares) > 1)}{max(shares.values()):.0%} of the "
            f"rows with one outcome have them, and next to none of the others. So nothing is "
            f"trained. {_REMEDY}"
        )
    # In a split by time or by hand, a score may rightly have seen the training rows.
    rows = rows if summary.split.kind == "random" else _labelled(dataset.validation)
    strongest = [one.feature for one in predictors_of(dataset)]
    name = fitted_score(schema, rows, [one for one in strongest if name_key(one) not in known])
    if name is None:
        return None
    return (
        f"{name!r} seems to be a score that was fitted to these rows, so a model that uses it "
        "would look better than it is. Nothing is trained. List it in data.drop, or use scores "
        "that were made before the outcomes were known. If it was made without these rows' "
        "outcomes, list it in data.known_beforehand."
    )


def _labelled(rows: Rows) -> Rows:
    return sample_of(rows.take(~np.isnan(rows.labels)))
