"""What can be known to go wrong with a study before anything is trained."""

from collections.abc import Iterator

import numpy as np

from fairtune.data.dataset import Dataset, Rows
from fairtune.errors import InputError, suggest
from fairtune.metrics import reachable
from fairtune.metrics.assessment import listed
from fairtune.metrics.strata import strata_for
from fairtune.models import registry as families
from fairtune.models.problem import Rule
from fairtune.search import menu
from fairtune.search.copies import copies_warning
from fairtune.spec.keys import is_misspelt, unknown_key
from fairtune.spec.study import ModelSection, StudySpec


def check_study(spec: StudySpec, dataset: Dataset) -> list[str]:
    """Raise ``InputError`` for settings that can't work, and return warnings about the rest."""
    check_hyperparameters(spec, len(dataset.train))
    rule, data = Rule.of(spec), spec.data
    at_random = not (data.split or data.split_by or data.split_time)
    unseen = list(_unseen_groups(spec, dataset))
    # Only a random split of single rows makes the training part a picture of the holdout.
    rows = dataset.train if at_random and not unseen else dataset.holdout
    rate = rule.selection_rate if rule.threshold is None else None
    doubts = reachable(spec.target, rows, len(dataset.holdout) / len(rows), rate)
    if copies := copies_warning(dataset):
        doubts.append(copies)
    return doubts if at_random else doubts + unseen


def _unseen_groups(spec: StudySpec, dataset: Dataset) -> Iterator[str]:
    """Yield a warning for the target's groups that the search will never see."""
    losses = {"train": "no model is trained to be", "validation": "the search can't tell what is"}
    for part, loss in losses.items():
        rows: Rows = getattr(dataset, part)
        for stratum in strata_for(spec.target.metric, rows.outcomes(np.zeros(len(rows)), 0.0)):
            if stratum.attribute.values is None and (absent := stratum.absent()):
                yield (
                    f"The {part} part has no {stratum.described} for {listed(absent)} in "
                    f"{stratum.attribute.name!r}, so {loss} fair to them. Change the split, or "
                    "merge groups with data.recode."
                )


def check_hyperparameters(spec: StudySpec, rows: int) -> None:
    used = menu.families_of(spec)
    known = dict.fromkeys(key for family in used for key in menu.space_of(spec, family, rows))
    for key in spec.model.hyperparameters:
        if key in known:
            continue
        owners = [name for name in families.BUILT_IN if key in families.find(name).space(rows)]
        if owners:
            raise InputError(
                f"model.{key} is a setting of the family {owners[0]!r}, and this study trains "
                f"{' and '.join(map(repr, used))}. Remove it, or change model.family."
            )
        if is_misspelt(key):
            raise InputError(unknown_key("model", key))
        remedy = suggest(key, [*ModelSection.model_fields, *known], most=40)
        raise InputError(f"model.{key} is not a known key. {remedy}")
