"""A study as the first release understood its file, so that what it stored is found again.

That release split every group alike, dropped the rows without an outcome, had larger budgets, and
judged ``min_group_share`` by rows. A stored job keeps its own settings and rows, and so resumes
as it began.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fairtune.data.dataset import PARTS, Dataset, Rows
from fairtune.spec import StudySpec, with_keys
from fairtune.training.stored_dataset import pack_study
from fairtune.types import Json

_BUDGETS = {"baseline_trials": 8, "sweep_trials": 20, "constrained_trials": 16}


def with_first_defaults(spec: StudySpec) -> StudySpec:
    """Return ``spec`` with that release's values for the keys that the user left unset."""
    unset = {key: n for key, n in _BUDGETS.items() if key not in spec.search.model_fields_set}
    return with_keys(spec, unset | {"split_shares": spec.data.shares})


def _targeted_by_rows(part: Rows, dataset: Dataset, least_share: float) -> Rows:
    sensitive = []
    for attribute in part.sensitive:
        sizes = np.array(list(dataset.summary.groups[attribute.name].values()))
        large = tuple((sizes / dataset.summary.rows >= least_share).tolist())
        by_share = attribute.targeted and attribute.values is None
        sensitive.append(replace(attribute, in_target=large) if by_share else attribute)
    return replace(part, sensitive=tuple(sensitive))


def identity(spec: StudySpec, read: Callable[[StudySpec], Dataset]) -> tuple[Json, str]:
    """Return the settings and the digest of that release's job. ``read`` makes plain parts."""
    spec = with_first_defaults(spec)
    dataset, share = read(spec), spec.fairness.min_group_share
    train, validation, holdout = (
        _targeted_by_rows(getattr(dataset, part), dataset, share) for part in PARTS
    )
    dataset = replace(dataset, train=train, validation=validation, holdout=holdout)
    return spec.settings(), pack_study(dataset, [])[1]
