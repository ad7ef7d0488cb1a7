"""A finished study: its result, its output folder, and its calibration for other limits."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from fairtune.api.document import Summarised
from fairtune.api.outputs import STUDY_FILES, keep_earlier_look, output_folder, write_output
from fairtune.data.privacy import shareable_study
from fairtune.errors import InputError, suggest
from fairtune.files import to_json
from fairtune.jobs import JobStorage
from fairtune.migrations.results import alternatives_of
from fairtune.models.own.offers import offered
from fairtune.models.saved import SavedModel, unzipped, with_cautions
from fairtune.pool.store import JobStatus, Store
from fairtune.report import render_report
from fairtune.report.study.cautions import study_cautions
from fairtune.report.study.trials_csv import trials_csv
from fairtune.report.study.untested import verdict_of
from fairtune.report.study.view import View
from fairtune.results.study import StudyResult
from fairtune.search.calibration import Calibrator
from fairtune.search.other_levels import calibrator_at
from fairtune.spec.rules import RULES
from fairtune.spec.study import StudySpec
from fairtune.study.alternatives import chosen
from fairtune.study.result import MODEL
from fairtune.training.stored_dataset import StoredDataset
from fairtune.types import Json, Verdict

if TYPE_CHECKING:
    from fairtune.api.model import Model

_LIMIT_OR_RULE = "Give either a limit or a rule, such as --limit 0.05."


class Result(Summarised):
    """What a study found. ``result["selected"]`` and the like read the keys of ``result.json``."""

    def __init__(self, content: Json, model_files: dict[str, bytes], split_csv: bytes) -> None:
        content = shareable_study(content)
        self._result = StudyResult.from_json(content)
        super().__init__(content, study_cautions(View(self._result)))
        self._model_files = with_cautions(model_files, self.cautions) if model_files else {}
        self._split_csv = split_csv
        family = self._result.selected.family if self._result.selected else None
        self._family = offered(family) if family else None

    @classmethod
    def fetch(cls, store: Store, name: str, choose: str | None = None) -> Result:
        """Read the study ``name`` from ``store``, with its model or the alternative ``choose``."""
        _study_status(store, name)
        content, job_storage = store.result(name), store.job_storage(name)
        if choose is None:
            files = unzipped(job_storage.blob(MODEL)) if content["selected"] else {}
        else:
            result, files = chosen(job_storage, StudyResult.from_json(content), choose)
            content = result.to_json()
        return cls(content, files, StoredDataset(job_storage).split_csv())

    @property
    def name(self) -> str:
        """The name under which the storage holds the study."""
        return self._result.study

    @property
    def verdict(self) -> Verdict:
        """``confirmed``, ``unconfirmed`` or ``not_met``."""
        return self._result.verdict

    @property
    def holdout_read(self) -> bool:
        """False if the study ran with ``test=False``, so that its figures are of validation."""
        return self._result.holdout_read

    @property
    def alternatives(self) -> list[Json]:
        """The stored models along the trade-off. ``report`` delivers one by its ``id``."""
        names = {self._result.utility: "utility", self._result.target.metric: "metric"}
        return [
            one.to_json()
            | {
                "validation": one.validation
                | {name: one.validation[key] for name, key in names.items()}
            }
            for one in alternatives_of(self._result)
        ]

    @cached_property
    def model(self) -> Model | None:
        """The delivered model, under every verdict; ``None`` if every trial collapsed."""
        from fairtune.api.model import Model

        files = self._model_files
        return Model(SavedModel.from_files(files, self._family)) if files else None

    def save(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """Write the output folder, and return its path.

        Args:
            folder: Where to write; by default ``runs/NAME``, or ``runs/NAME-ID`` for a model that
                was chosen from the alternatives.
        """
        name = self.name
        if self._result.chosen_by_user:
            name += "-" + next(one.id for one in self._result.alternatives if one.delivered)
        path = output_folder(name, folder, entries=())
        files = {f"model/{name}": content for name, content in self._model_files.items()}
        files["split.csv"] = self._split_csv
        files["trials.csv"] = trials_csv(self._result).encode()
        files["report.html"] = render_report(self._result).encode()
        files["result.json"] = (to_json(self._content) + "\n").encode()
        keep_earlier_look(path, self._result)
        write_output(path, files, STUDY_FILES)
        return path

    def __repr__(self) -> str:
        return f"<Result of {self.name!r}: {self.verdict}>"

    def _paragraphs(self) -> list[str]:
        return verdict_of(View(self._result)).summary()


def delivered_model(storage: JobStorage, family: str | None) -> SavedModel:
    """Load a finished study's model. It is refused if a user's code now scores otherwise."""
    return SavedModel.from_files(unzipped(storage.blob(MODEL)), offered(family or ""))


def _study_status(store: Store, name: str) -> JobStatus:
    job = store.job_status(name)
    if job.kind != "study":
        raise InputError(
            f"{name!r} is a comparison and not a study. Run `fairtune compare` again to write it."
        )
    return job


def report(name: str, *, storage: str | None = None, choose: str | None = None) -> Result:
    """Return the stored result of a finished study. Nothing is tested again.

    Args:
        name: The study's name.
        storage: A SQLite or Postgres URL; by default ``$FAIRTUNE_STORAGE``, else ``fairtune.db``.
        choose: The ``id`` of one of ``Result.alternatives``, to deliver that model instead. It is
            confirmed only if it passed in the study's own test.
    """
    with Store.open(storage, create=False) as store:
        return Result.fetch(store, name, choose)


def calibrate(
    name: str,
    *,
    limit: float | Sequence[float] | None = None,
    rule: str | None = None,
    storage: str | None = None,
) -> Json:
    """Return γ, λ and the expected utility for a limit or a rule, from the sweep already run.

    Outside what the trials cover, ``covered`` is false and the figures are ``None``.

    Args:
        name: The study's name.
        limit: A limit on the study's metric. A study of several limits takes one for each, in
            their order, and by default its own.
        rule: A rule whose limit to take, in place of ``limit``.
        storage: As for ``report``.
    """
    levels = [] if limit is None else list(limit) if isinstance(limit, Sequence) else [limit]
    if levels and rule is not None:
        raise InputError(_LIMIT_OR_RULE)
    if rule is not None and rule not in RULES:
        raise InputError(f"There is no rule {rule!r}. {suggest(rule, RULES)}")
    for level in (level for level in levels if not 0 < level < 1):
        raise InputError(f"The limit {level:g} is impossible. Use one above 0 and below 1.")
    with Store.open(storage, create=False) as store:
        job = _study_status(store, name)
        sweep = job.stages["sweep"]
        if sweep.left and job.verdict is None:
            raise InputError(
                f"The sweep of {name!r} has finished {sweep.finished} of its {sweep.budget} "
                "trials. Run the study further, then calibrate."
            )
        trials = store.job_storage(name)
        spec = StoredDataset(trials).spec
        stored: Json = store.result(name)["calibration"] if job.verdict else {}
        if spec.limit.is_joint:
            return _of_several(trials, spec, levels, rule, stored)
        calibrator = Calibrator.read(trials)
    if len(levels) + (rule is not None) != 1:
        raise InputError(_LIMIT_OR_RULE)
    if rule is not None:
        preset = RULES[rule]
        if preset.metric != spec.limit.metric or preset.intersect > spec.fairness.intersect:
            also = ", also for combinations of groups" if preset.intersect else ""
            raise InputError(
                f"The rule {rule!r} limits {preset.metric}{also}, which the trials of {name!r} did "
                f"not aim at. Give --limit for {spec.limit.metric}, or run a study with that rule."
            )
        levels = [preset.limit]
    # For its own limit, a finished study gives the answer that is in its result.
    if stored.get("limit") == levels[0]:
        return stored
    return calibrator.calibration(levels[0]).to_json()


def _of_several(
    trials: JobStorage, spec: StudySpec, levels: list[float], rule: str | None, stored: Json
) -> Json:
    own = [one.limit for one in spec.limits]
    if rule is not None or len(levels) not in (0, len(own)):
        metrics = ", ".join(one.metric for one in spec.limits)
        raise InputError(
            f"The study {spec.name!r} has limits on {metrics}. Give one for each, in that order, "
            f"as in {' '.join(f'--limit {one:g}' for one in own)}."
        )
    if levels in ([], own):
        return stored or Calibrator.read(trials).calibration().to_json()
    return calibrator_at(trials, levels).calibration().to_json()
