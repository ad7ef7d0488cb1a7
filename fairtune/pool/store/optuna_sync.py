"""Optuna's copy of every stage and trial, written in the transaction that writes ours.

All that relies on Optuna's internals is in this file, and its tests read it back through the
public API. That API does the writing, except where it can't serve:

- Trials are written in bulk. Its calls spend two or three queries on each parameter, attribute or
  value, which takes three to five times as long.
- The tables are made here. It would load every migration in order to name the last.
- Studies and trials are looked up here. When its calls find nothing, they roll back.
"""

import json
import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy as sa
from optuna.artifacts import ArtifactMeta
from optuna.distributions import json_to_distribution
from optuna.storages import RDBStorage
from optuna.storages._rdb import models
from optuna.study import StudyDirection
from optuna.trial import TrialState
from sqlalchemy.orm import Session

from fairtune.errors import FairtuneError, InputError
from fairtune.pool.store.database import Database
from fairtune.types import Json
from fairtune.version import __version__

_tables = models.BaseModel.metadata.tables
_studies, _trials, _params = _tables["studies"], _tables["trials"], _tables["trial_params"]
_user_attrs, _system_attrs = _tables["trial_user_attributes"], _tables["trial_system_attributes"]
_values = _tables["trial_values"]
#: The version of Optuna's tables that this file was tested with.
TESTED_SCHEMA = "v3.2.0.a"
_NOTE_PIECE = 2000
_quieting = threading.RLock()
distribution = lru_cache(maxsize=1024)(json_to_distribution)

_NAMED = _studies.c.study_name == sa.bindparam("study")
_STUDY_ID = sa.select(_studies.c.study_id).where(_NAMED)
_HELD_STUDY_ID = _STUDY_ID.with_for_update(key_share=True)  # so that no number is given twice
_COUNT = sa.select(sa.func.count()).where(_trials.c.study_id == sa.bindparam("study_id"))
_TRIAL_ID = sa.select(_trials.c.trial_id).where(
    _trials.c.study_id == _studies.c.study_id, _NAMED, _trials.c.number == sa.bindparam("number")
)
_RUNNING_ID = _TRIAL_ID.where(_trials.c.state == TrialState.RUNNING).with_for_update(of=_trials)
_UPDATE_TRIAL = _trials.update().where(_trials.c.trial_id == sa.bindparam("trial"))
_DELETE_ATTRS = _user_attrs.delete().where(
    _user_attrs.c.trial_id == sa.bindparam("trial"), _user_attrs.c.key.in_(sa.bindparam("keys"))
)
_INSERTS = {t: t.insert() for t in (_trials, _params, _user_attrs, _system_attrs, _values)}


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


def installed_schema() -> str:
    """Return what ``RDBStorage.get_head_version`` does, which would slow every worker's start."""
    migrations = Path(models.__file__).with_name("alembic").glob("versions/v*.py")
    return max((path.stem.rstrip("_") for path in migrations), default="unknown")


def require_tested_schema(database: Database | None) -> None:
    """Refuse an Optuna, and the tables of a storage, that writing in bulk might corrupt."""
    untested = f"and fairtune {__version__} can write only version {TESTED_SCHEMA}"
    if (installed := installed_schema()) != TESTED_SCHEMA:
        raise InputError(
            f"Optuna {optuna.__version__} has tables of version {installed}, {untested}. "
            "Upgrade fairtune, or run `pip install 'optuna==5.1.*'`."
        )
    query = sa.text("SELECT version_num FROM alembic_version")
    if database and (stored := database.rows(query)[0].version_num) != TESTED_SCHEMA:
        raise InputError(
            f"The storage {database.shown} has Optuna tables of version {stored}, {untested}. "
            "Upgrade fairtune, or use another storage. Finished studies can still be reported."
        )


def create_tables(connection: sa.Connection) -> None:
    """Make Optuna's tables in a database that has none."""
    models.BaseModel.metadata.create_all(connection)
    written = {"schema_version": models.SCHEMA_VERSION, "library_version": optuna.__version__}
    connection.execute(_tables["version_info"].insert(), {"version_info_id": 1, **written})
    revision = sa.Column("version_num", sa.String(32), primary_key=True)
    revisions = sa.Table("alembic_version", sa.MetaData(), revision)
    revisions.create(connection)
    connection.execute(revisions.insert(), {"version_num": TESTED_SCHEMA})


def open_storage(database: Database) -> RDBStorage:
    """Return an ordinary Optuna storage on the same database, with connections of its own."""
    url = database.url.render_as_string(hide_password=False)
    template = url.replace("{", "{{").replace("}", "}}")
    options = {**database.engine_options(), "pool_pre_ping": True}
    with quiet():
        try:
            return RDBStorage(template, options, skip_table_creation=True)
        except RuntimeError as error:  # the tables of another version of Optuna
            raise InputError(f"Can't use the storage {database.shown}: {error}") from None


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)  # as Optuna stores it


class _TransactionStorage(RDBStorage):
    """Optuna's storage, working inside a transaction that it does not commit."""

    def __init__(self, connection: sa.Connection) -> None:
        self.engine = connection.engine
        session = Session(connection, join_transaction_mode="rollback_only")
        self.scoped_session = lambda: session  # type: ignore[assignment]


class StageStudy:
    """One stage's Optuna study."""

    def __init__(self, connection: sa.Connection, job_name: str, stage: str) -> None:
        self.name = f"{job_name}.{stage}"
        self._connection = connection

    @cached_property
    def _storage(self) -> RDBStorage:
        return _TransactionStorage(self._connection)

    def exists(self) -> bool:
        return self._study_id() is not None

    def create(self) -> None:
        with quiet():
            self._storage.create_new_study([StudyDirection.MAXIMIZE], self.name)

    def delete(self) -> None:
        if (study_id := self._study_id()) is not None:
            self._storage.delete_study(study_id)

    def write_note(self, note: str) -> None:
        """Store Markdown as ``optuna_dashboard.save_note`` does, without importing all that."""
        if (study_id := self._study_id()) is None:
            return
        self._storage.set_study_system_attr(study_id, "dashboard:note_ver", 1)
        for index, start in enumerate(range(0, len(note), _NOTE_PIECE)):
            piece = note[start : start + _NOTE_PIECE]
            self._storage.set_study_system_attr(study_id, f"dashboard:note_str:{index}", piece)

    def start(self, params: Json, distributions: Json, attrs: Json) -> int:
        """Add a running trial and return its number."""
        if (study_id := self._connection.scalar(_HELD_STUDY_ID, {"study": self.name})) is None:
            raise FairtuneError(
                f"The Optuna study {self.name!r} was deleted by something other than fairtune. "
                "Delete the study with `fairtune delete` and submit it again."
            )
        number: int = self._connection.execute(_COUNT, {"study_id": study_id}).scalar_one()
        trial = {"study_id": study_id, "number": number, "state": TrialState.RUNNING}
        added: Any = self._connection.execute(_INSERTS[_trials], trial | {"datetime_start": _now()})
        trial_id = added.inserted_primary_key.trial_id
        rows = [
            {
                "param_name": name,
                "param_value": distribution(text).to_internal_repr(params[name]),
                "distribution_json": text,
            }
            for name, text in distributions.items()
        ]
        self._add(_params, trial_id, rows)
        self._add(_user_attrs, trial_id, _attr_rows(attrs))
        return number

    def end(
        self, number: int, state: str, value: float | None, attrs: Json, artifact: str | None
    ) -> None:
        """End a trial, unless someone has ended or deleted it through Optuna."""
        trial_id = self._connection.scalar(_RUNNING_ID, {"study": self.name, "number": number})
        if trial_id is None:
            return
        self._connection.execute(_DELETE_ATTRS, {"trial": trial_id, "keys": list(attrs)})
        self._add(_user_attrs, trial_id, _attr_rows(attrs))
        if artifact is not None:
            meta = asdict(ArtifactMeta(artifact, "model.zip", "application/zip", None))
            listed = {f"artifacts:{artifact}": json.dumps(meta)}
            self._add(_system_attrs, trial_id, _attr_rows(listed))
        if value is not None:
            stored, kind = models.TrialValueModel.value_to_stored_repr(value)
            self._add(_values, trial_id, [{"objective": 0, "value": stored, "value_type": kind}])
        ended = {"trial": trial_id, "state": TrialState[state], "datetime_complete": _now()}
        self._connection.execute(_UPDATE_TRIAL, ended)

    def forget_artifact(self, number: int, artifact: str) -> None:
        """Unlist a deleted model. Optuna has no call that changes a finished trial."""
        listed = _system_attrs.delete().where(
            _system_attrs.c.trial_id.in_(_TRIAL_ID), _system_attrs.c.key == f"artifacts:{artifact}"
        )
        self._connection.execute(listed, {"study": self.name, "number": number})

    def _add(self, table: sa.Table, trial_id: int, rows: list[Json]) -> None:
        if rows:
            self._connection.execute(_INSERTS[table], [{"trial_id": trial_id, **r} for r in rows])

    def _study_id(self) -> int | None:
        study_id: int | None = self._connection.scalar(_STUDY_ID, {"study": self.name})
        return study_id


def _attr_rows(attrs: Json) -> list[Json]:
    return [{"key": key, "value_json": json.dumps(value)} for key, value in attrs.items()]
