"""From the ``family`` and the ``space`` that a user gives to a study that workers can train."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairtune import family_names
from fairtune.data.dataset import Dataset
from fairtune.errors import InputError
from fairtune.jobs import Submission
from fairtune.models import registry
from fairtune.models.own import offers
from fairtune.models.problem import Problem
from fairtune.models.space import defaults
from fairtune.models.xgboost.estimators import keys_of
from fairtune.spec.loading import with_keys
from fairtune.spec.study import StudySpec
from fairtune.training.search_space import space_of
from fairtune.types import Json

if TYPE_CHECKING:
    import pandas as pd


def plain_keys(keys: Mapping[str, Any]) -> Json:
    """Return flat keys with a family's object as its name, and Optuna's distributions as text."""
    plain, family, space = dict(keys), keys.get("family"), keys.get("space")
    if isinstance(space, Mapping):
        plain["space"] = {name: _written(name, one) for name, one in space.items()}
    if family is None or isinstance(family, str):
        return plain
    data = keys.get("data")
    given = {**keys, **data} if isinstance(data, Mapping) else keys
    favourable = given.get("favourable", given.get("data.favourable"))
    return (keys_of(family, favourable) or {"family": offers.offer(family)}) | {
        key: value for key, value in plain.items() if key != "family"
    }


def with_family(spec: StudySpec, folder: Path = Path()) -> StudySpec:
    """Import the ``MODULE:NAME`` that a user's own study names. ``folder`` is the study file's."""
    name = spec.model.family
    if ":" not in name or family_names.is_own(name):
        return spec
    reference = offers.Reference(name, folder)
    keys = keys_of(reference.imported(), spec.data.favourable)
    keys = keys or {"family": offers.offer(reference)}
    written = spec.model.model_dump(exclude_defaults=True, exclude={"family"})
    return with_keys(spec, {"model": keys | written})


def with_dtypes(spec: StudySpec, dataset: Dataset, frame: pd.DataFrame | None) -> Dataset:
    """Note the features' order, and their types in a ``frame``, if a user's code is to get them."""
    if not family_names.is_own(spec.model.family):
        return dataset
    from fairtune.models.own.framing import dtypes_of

    in_order = tuple((name, "") for name in dataset.summary.features)
    dtypes = in_order if frame is None else dtypes_of(frame, dataset.schema)
    return replace(dataset, schema=replace(dataset.schema, dtypes=dtypes))


def rehearsed(spec: StudySpec, dataset: Dataset) -> list[str]:
    """Try a user's own family out, so that its faults show before any trial. Return warnings."""
    if not family_names.is_own(name := spec.model.family):
        return []
    is_sample = dataset.summary.sample is not None
    problem = Problem.of(
        spec, dataset.schema, dataset.train, dataset.validation, is_sample=is_sample
    )
    return registry.find(name).rehearse(problem, defaults(space_of(spec, name, len(dataset.train))))


def own_family(job: Submission) -> str | None:
    """Return the name of the user's own family that a job needs, if it needs one."""
    return next((one.partition(":")[2] for one in job.requires if family_names.is_own(one)), None)


def worker_plan(job: Submission, workers: int | None) -> tuple[int | None, list[str]]:
    """Return how many local workers can serve a job, and the options that they need."""
    if workers is not None and workers < 0:
        raise InputError(
            f"There can't be {workers} workers. Use 1 or more, or 0 to leave it to a pool."
        )
    if (name := own_family(job)) is None or workers in (0, 1):
        return workers, []
    if reference := offers.reference(name):
        return workers, [
            f"--family={reference.text}",
            f"--family-folder={reference.folder.resolve()}",
        ]
    if workers:
        warnings.warn(
            "Other processes can't be given an object, so this one does all the work. For several "
            'workers, put it in a module and write family="MODULE:NAME".',
            stacklevel=2,
        )
    return 1, []


def _written(name: str, distribution: Any) -> Any:
    from optuna.distributions import BaseDistribution, distribution_to_json

    if not isinstance(distribution, BaseDistribution):
        return distribution
    try:
        return distribution_to_json(distribution)
    except TypeError:
        raise InputError(
            f"The choices of {name!r} can't be stored. Use numbers, text, True, False or None."
        ) from None
