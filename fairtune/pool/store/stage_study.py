"""A stage's Optuna study, as a transaction of ours reads and changes it."""

import copy
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import BinaryIO

import optuna
import sqlalchemy as sa
from optuna.artifacts import upload_artifact
from optuna.artifacts.exceptions import ArtifactNotFound
from optuna.exceptions import UpdateFinishedTrialError
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, TrialState

from fairtune.errors import FairtuneError
from fairtune.files import plain
from fairtune.jobs import Plan, Summary
from fairtune.pool.store import blobs
from fairtune.pool.store.optuna_storage import optuna_on
from fairtune.types import Json

#: The system attribute in which a trial holds the parameters that it was enqueued with.
ENQUEUED = "fixed_params"


class Uploads(dict[str, bytes]):
    """An Optuna artifact store in memory, by blob key, which a transaction then stores."""

    def add(self, trial: optuna.Trial, model: bytes) -> str:
        """Make a model the artifact of a running trial, and return its id."""
        with tempfile.TemporaryDirectory(prefix="fairtune-") as folder:
            (path := Path(folder, "trial-model.zip")).write_bytes(model)
            return upload_artifact(artifact_store=self, file_path=str(path), study_or_trial=trial)

    def write(self, artifact_id: str, content_body: BinaryIO) -> None:
        self[blobs.artifact_key(artifact_id)] = content_body.read()

    def open_reader(self, artifact_id: str) -> BinaryIO:
        if (key := blobs.artifact_key(artifact_id)) not in self:
            raise ArtifactNotFound(artifact_id)
        return io.BytesIO(self[key])

    def remove(self, artifact_id: str) -> None:
        del self[blobs.artifact_key(artifact_id)]


class StageStudy:
    """The study named ``<job>.<stage>``."""

    def __init__(self, storage: RDBStorage, name: str) -> None:
        self._storage, self.name = storage, name

    @property
    def id(self) -> int:
        try:
            return self._storage.get_study_id_from_name(self.name)
        except KeyError:
            raise FairtuneError(
                f"The Optuna study {self.name!r} was deleted by something other than fairtune. "
                "Delete the study with `fairtune delete` and submit it again."
            ) from None

    def exists(self) -> bool:
        return self._has(self.name)

    def _has(self, name: str) -> bool:
        with suppress(KeyError):
            self._storage.get_study_id_from_name(name)
            return True
        return False

    def load(self) -> optuna.Study:
        name = self._storage.get_study_name_from_id(self.id)
        sampler = optuna.samplers.RandomSampler()
        return optuna.load_study(study_name=name, storage=self._storage, sampler=sampler)

    def create(self) -> None:
        self._storage.create_new_study([optuna.study.StudyDirection.MAXIMIZE], self.name)

    def delete(self) -> None:
        if self.exists():
            self._storage.delete_study(self.id)

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self._storage.get_all_trials(self.id, deepcopy=False, states=states or None)

    def trial_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self.id, number)

    def trial(self, number: int) -> FrozenTrial:
        return self._storage.get_trial(self.trial_id(number))

    def start_like(self, trial: FrozenTrial, **changes: object) -> int:
        """Add a running trial with the parameters and attributes of another, and return its id."""
        trial = copy.copy(trial)
        started: Json = {"state": TrialState.RUNNING, "values": None, "intermediate_values": {}}
        times = {"datetime_start": datetime.now(), "datetime_complete": None}
        attrs = {"user_attrs": {k: v for k, v in trial.user_attrs.items() if k != "error"}}
        for name, value in (started | times | attrs | changes).items():
            setattr(trial, name, value)
        return self._storage.create_new_trial(self.id, trial)

    def end(self, number: int, state: str, attrs: Json, value: float | None = None) -> None:
        """End a trial, unless someone has ended or deleted it through Optuna."""
        with suppress(FairtuneError, KeyError, UpdateFinishedTrialError):
            trial_id, values = self.trial_id(number), None if value is None else [value]
            for key, content in attrs.items():
                self._storage.set_trial_user_attr(trial_id, key, content)
            self._storage.set_trial_state_values(trial_id, TrialState[state], values)

    def fail_waiting(self, why: str) -> list[FrozenTrial]:
        """End the trials that are still enqueued, and return them as they were."""
        waiting = self.trials(TrialState.WAITING)
        for trial in waiting:
            self.end(trial.number, "FAIL", {"error": why})
        return waiting

    def start_afresh(self) -> None:
        """Remove every trial but those that are still enqueued."""
        waiting = self.trials(TrialState.WAITING) if self.exists() else []
        self.delete()
        self.create()
        self.load().add_trials(waiting)

    def keep_a_copy(self, note: str) -> str:
        """Copy the trials to a study of their own, and return what its name adds to this one."""
        from optuna_dashboard import save_note

        ending = next(e for n in count(1) if not self._has(self.name + (e := f".earlier-{n}")))
        kept = StageStudy(self._storage, self.name + ending)
        kept.create()
        (study := kept.load()).add_trials(self.trials())
        kept.fail_waiting(f"Moved to {self.name}.")
        if names := self.load().metric_names:
            study.set_metric_names(names)
        save_note(study, note)
        return ending

    def open(self, plan: Plan) -> None:
        from optuna_dashboard import save_note

        save_note(study := self.load(), plan.note)
        if plan.objective:
            study.set_metric_names([plan.objective])
        for params in plan.enqueue:
            study.enqueue_trial(plain(params), skip_if_exists=True)

    def summarise(self, summary: Summary, before: Summary) -> None:
        """Show ``summary`` in place of the one ``before``. Optuna can't remove an attribute."""
        from optuna_dashboard import get_note, save_note

        study = self.load()
        old, new = (f"{one.note}\n\n---\n\n" if one.note else "" for one in (before, summary))
        save_note(study, new + get_note(study).removeprefix(old))
        for key, value in (dict.fromkeys(before.attrs) | plain(summary.attrs)).items():
            study.set_user_attr(key, value)
        notes = dict.fromkeys(map(int, before.trial_notes), "") | dict(summary.trial_notes)
        for number, note in notes.items():
            save_note(optuna.Trial(study, self.trial_id(number)), note)


@contextmanager
def stage_study(connection: sa.Connection, job_name: str, stage: str) -> Iterator[StageStudy]:
    with optuna_on(connection) as storage:
        yield StageStudy(storage, f"{job_name}.{stage}")
