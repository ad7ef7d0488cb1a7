"""Optuna's copy of every stage and trial, written in the transaction that writes ours.

All that relies on Optuna's internals is in this file; ``tests/store/test_mirror.py`` reads it back
through the public API. Trials go into Optuna's tables in bulk, since its own calls spend two or
three queries on each parameter and attribute, and the whole pool waits for them.
"""

import json
import logging
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import optuna
import sqlalchemy as sa
from optuna.artifacts import ArtifactMeta
from optuna.distributions import json_to_distribution
from optuna.storages import InMemoryStorage, RDBStorage
from optuna.storages._rdb import models
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.orm import Session

from fairtune.errors import FairtuneError, InputError
from fairtune.store.database import Database
from fairtune.types import Json

_studies, _trials, _user_attrs, _system_attrs = (
    models.BaseModel.metadata.tables[name]
    for name in ("studies", "trials", "trial_user_attributes", "trial_system_attributes")
)
_NOTE_PIECE = 2000
_quieting = threading.RLock()


@contextmanager
def quiet() -> Iterator[None]:
    """Keep Optuna's log lines and experimental warnings out of the user's terminal meanwhile."""
    with _quieting, warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        levels = {log: log.level for log in map(logging.getLogger, ("optuna", "alembic"))}
        try:
            for log in levels:
                log.setLevel(logging.ERROR)
            yield
        finally:
            for log, level in levels.items():
                log.setLevel(level)


def open_storage(database: Database, *, create: bool = False) -> RDBStorage:
    """Return an ordinary Optuna storage on the same database, with connections of its own."""
    url = database.url.render_as_string(hide_password=False)
    template = url.replace("{", "{{").replace("}", "}}")
    options = {**database.engine_options(), "pool_pre_ping": True}
    with quiet():
        try:
            return RDBStorage(template, options, skip_table_creation=not create)
        except RuntimeError as error:  # the tables of another version of Optuna
            raise InputError(f"Can't use the storage {database.shown}: {error}") from None


def frozen(
    number: int, state: str, value: float | None, params: Json, distributions: Json, attrs: Json
) -> FrozenTrial:
    """Return Optuna's form of a trial, from distributions in their JSON form."""
    now = datetime.now()
    return FrozenTrial(
        number=number,
        trial_id=-1 - number,
        state=TrialState[state],
        value=value,
        datetime_start=now,
        datetime_complete=None if state == "RUNNING" else now,
        params=params,
        distributions={name: json_to_distribution(text) for name, text in distributions.items()},
        user_attrs=attrs,
        system_attrs={},
        intermediate_values={},
    )


class Scratch(InMemoryStorage):
    """A study in memory with a given past, so that sampling a trial costs no query."""

    def __init__(self, past: Sequence[FrozenTrial]) -> None:
        super().__init__()
        self._past = past

    def create_new_trial(self, study_id: int, template_trial: FrozenTrial | None = None) -> int:
        trial_id = super().create_new_trial(study_id, template_trial)
        self.get_trial(trial_id).number = len(self._past)
        return trial_id

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Any = None
    ) -> list[FrozenTrial]:
        past = [trial for trial in self._past if states is None or trial.state in states]
        return past + super().get_all_trials(study_id, deepcopy, states)


class _Joined(RDBStorage):
    """Optuna's storage, working inside a transaction that it does not commit."""

    def __init__(self, connection: sa.Connection) -> None:
        self.engine = connection.engine
        session = Session(connection, join_transaction_mode="rollback_only")
        self.scoped_session = lambda: session  # type: ignore[assignment]


class Mirror:
    """One stage's Optuna study."""

    def __init__(self, connection: sa.Connection, job_name: str, stage: str) -> None:
        self.name = f"{job_name}.{stage}"
        self._connection = connection

    def exists(self) -> bool:
        return self._study_id() is not None

    def create(self) -> None:
        with quiet():
            _Joined(self._connection).create_new_study([StudyDirection.MAXIMIZE], self.name)

    def delete(self) -> None:
        if (study_id := self._study_id()) is not None:
            _Joined(self._connection).delete_study(study_id)

    def write_note(self, note: str) -> None:
        """Store Markdown as ``optuna_dashboard.save_note`` does, without importing all that."""
        if (study_id := self._study_id()) is None:
            return
        storage = _Joined(self._connection)
        storage.set_study_system_attr(study_id, "dashboard:note_ver", 1)
        for index, start in enumerate(range(0, len(note), _NOTE_PIECE)):
            piece = note[start : start + _NOTE_PIECE]
            storage.set_study_system_attr(study_id, f"dashboard:note_str:{index}", piece)

    def start(self, params: Json, distributions: Json, attrs: Json) -> int:
        """Add a running trial and return its number."""
        if (study_id := self._study_id()) is None:
            raise FairtuneError(
                f"The Optuna study {self.name!r} was deleted by something other than fairtune. "
                "Delete the study with `fairtune delete` and submit it again."
            )
        counted = sa.select(sa.func.count()).where(_trials.c.study_id == study_id)
        number = self._connection.execute(counted).scalar_one()
        row = {"study_id": study_id, "number": number, "state": TrialState.RUNNING}
        insert = _trials.insert().returning(_trials.c.trial_id)
        trial_id = self._connection.execute(insert, row | {"datetime_start": _now()}).scalar_one()
        rows = [
            {
                "param_name": name,
                "param_value": json_to_distribution(text).to_internal_repr(params[name]),
                "distribution_json": text,
            }
            for name, text in distributions.items()
        ]
        self._add(models.TrialParamModel, trial_id, rows)
        self._add(models.TrialUserAttributeModel, trial_id, _attribute_rows(attrs))
        return number

    def end(
        self, number: int, state: str, value: float | None, attrs: Json, artifact: str | None
    ) -> None:
        """End a trial, unless someone has ended or deleted it through Optuna."""
        running = self._trial_ids(number).where(_trials.c.state == TrialState.RUNNING)
        if (trial_id := self._connection.scalar(running)) is None:
            return
        self._connection.execute(
            _user_attrs.delete().where(
                _user_attrs.c.trial_id == trial_id, _user_attrs.c.key.in_(attrs)
            )
        )
        self._add(models.TrialUserAttributeModel, trial_id, _attribute_rows(attrs))
        if artifact is not None:
            meta = asdict(ArtifactMeta(artifact, "model.zip", "application/zip", None))
            listing = {f"artifacts:{artifact}": json.dumps(meta)}
            self._add(models.TrialSystemAttributeModel, trial_id, _attribute_rows(listing))
        if value is not None:
            stored, kind = models.TrialValueModel.value_to_stored_repr(value)
            row = {"objective": 0, "value": stored, "value_type": kind}
            self._add(models.TrialValueModel, trial_id, [row])
        update = _trials.update().where(_trials.c.trial_id == trial_id)
        self._connection.execute(update, {"state": TrialState[state], "datetime_complete": _now()})

    def forget_artifact(self, number: int, artifact: str) -> None:
        """Unlist a deleted model. Optuna has no call that changes a finished trial."""
        self._connection.execute(
            _system_attrs.delete().where(
                _system_attrs.c.trial_id.in_(self._trial_ids(number)),
                _system_attrs.c.key == f"artifacts:{artifact}",
            )
        )

    def _add(self, model: Any, trial_id: int, rows: list[Json]) -> None:
        if rows:
            rows = [row | {"trial_id": trial_id} for row in rows]
            self._connection.execute(model.__table__.insert(), rows)

    def _study_id(self) -> int | None:
        query = sa.select(_studies.c.study_id).where(_studies.c.study_name == self.name)
        study_id: int | None = self._connection.scalar(query)
        return study_id

    def _trial_ids(self, number: int) -> sa.Select[Any]:
        return sa.select(_trials.c.trial_id).where(
            _trials.c.study_id == _studies.c.study_id,
            _studies.c.study_name == self.name,
            _trials.c.number == number,
        )


def _attribute_rows(attrs: Json) -> list[Json]:
    return [{"key": key, "value_json": json.dumps(value)} for key, value in attrs.items()]


def _now() -> datetime:
    """Optuna stores UTC without a zone."""
    return datetime.now(UTC).replace(tzinfo=None)
