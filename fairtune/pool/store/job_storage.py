"""One job's view of the storage: ``fairtune.jobs.JobStorage``."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

import sqlalchemy as sa

from fairtune.errors import FairtuneError, InputError, suggest
from fairtune.jobs import JobStorage, Looks, TrialRecord
from fairtune.pool.store import blobs
from fairtune.pool.store.database import Database
from fairtune.pool.store.schema import JOB_FORMAT, READ_JOBS, TO_CONFIRM, Row, jobs, tasks
from fairtune.types import Json
from fairtune.version import __version__

if TYPE_CHECKING:
    from optuna.trial import FrozenTrial

    from fairtune.pool.store.looks import LookCounter

#: The keys that the store adds to a job's ``origin``. ``schema.jobs`` describes them.
_OWN_KEYS = ("test", "look", "since", "summaries", "earlier")


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def is_to_be_tested(job: Row) -> bool:
    return bool(job.origin.get("test", True))


def look_key(job_id: str, origin: Json) -> str:
    """Return the key of a job's latest look. Each continuation of a tested job has its own."""
    return f"{job_id}.{origin['look']}" if origin.get("look") else job_id


def is_chosen(task: Row) -> bool:
    return task.number is not None and task.proposal is not None


def stored_stage(job: Row, stage: str) -> str:
    """Return the name under which the trials behind a job's latest result are now kept."""
    return str(job.origin.get("earlier", {}).get("stages", {}).get(stage, stage))


def named(database: Database, name: str, *, has_tables: bool = True) -> Row:
    """Return the job of this name, if this fairtune can read it."""
    for job in database.rows(READ_JOBS.filter_by(name=name)) if has_tables else ():
        if job.format > JOB_FORMAT:
            raise InputError(
                f"The study {name!r} was submitted by fairtune {job.written_by}, in a format "
                f"that fairtune {__version__} can't read. Upgrade fairtune here."
            )
        return job
    found = database.rows(sa.select(jobs.c.name).order_by(jobs.c.name)) if has_tables else []
    remedy = (
        suggest(name, [job.name for job in found])
        if found
        else "It holds none: submit one, or name another storage with --storage."
    )
    raise InputError(f"The storage {database.shown} has no study named {name!r}. {remedy}")


class DatabaseJobStorage:
    """It is bound to the job and not to its name, so it never sees a later job of that name.

    With ``as_concluded``, a job that is being continued is seen as it was for its latest result.
    """

    def __init__(self, database: Database, job: Row, *, as_concluded: bool = False) -> None:
        self._database = database
        self._id: str = job.id
        self._job = job
        self._earlier: Json = job.origin.get("earlier", {}) if as_concluded else {}
        origin = self._earlier.get("origin", job.origin)
        self._look = look_key(job.id, origin)
        self.name: str = job.name
        self.settings: Json = self._earlier.get("settings", job.settings)
        self.origin: Json = {key: value for key, value in origin.items() if key not in _OWN_KEYS}
        self.origin["submitted_at"] = iso_time(job.submitted_at)

    @classmethod
    def of(cls, database: Database, job: Row) -> DatabaseJobStorage:
        """Return the view of a job of which only the id and the name are known."""
        for found in database.rows(READ_JOBS.filter_by(id=job.id)):
            return cls(database, found)
        raise FairtuneError(f"The study {job.name!r} has been deleted.")

    def blob(self, key: str) -> bytes:
        content = self._database.read(lambda connection: blobs.read(connection, self._id, key))
        if content is None:
            raise self._missing(repr(key))
        return content

    def trials(
        self, stage: str, in_optuna: Callable[[], list[FrozenTrial]] | None = None
    ) -> list[TrialRecord]:
        from fairtune.pool.store.stage_study import stage_study

        def read(connection: sa.Connection) -> list[FrozenTrial]:
            with stage_study(connection, self.name, self._stored(stage)) as study:
                return study.trials()

        # Ours first, so that Optuna's are at least as far on.
        if not (found := list(filter(is_chosen, self._tasks(stage, kind="trial")))):
            return []
        theirs = {t.number: t for t in (in_optuna() if in_optuna else self._database.read(read))}
        if any(task.number not in theirs for task in found):
            raise self._missing(f"record of some trials of the {stage} stage")
        return [
            TrialRecord(
                stage=stage,
                number=task.number,
                slot=task.slot,
                state=task.state,
                value=task.value,
                params=theirs[task.number].params,
                attrs=theirs[task.number].user_attrs,
                proposal=task.proposal,
                details=task.details,
            )
            for task in found
        ]

    def plan(self, stage: str) -> Json:
        for task in self._tasks(stage, kind="open"):
            if task.state in ("COMPLETE", TO_CONFIRM):
                return dict(task.details)
        raise self._missing(f"plan for the {stage} stage")

    def model(self, stage: str, number: int) -> bytes:
        for task in self._tasks(stage, kind="trial", number=number):
            if task.artifact is not None:
                return self.blob(blobs.artifact_key(task.artifact))
        raise self._missing(f"model of {stage} trial {number}")

    def last_result(self) -> Json | None:
        return self._job.result and dict(self._job.result)

    def other(self, name: str) -> JobStorage:
        return DatabaseJobStorage(self._database, named(self._database, name), as_concluded=True)

    def look(self, count: int = 1) -> Looks:
        if (looks := self._counter().record(self._job, self._look, count)) is None:
            raise self._missing("record")
        return looks

    def earlier_looks(self) -> Looks:
        return self._counter().so_far(self._job)

    def tests(self) -> bool:
        for job in self._database.rows(sa.select(jobs.c.origin).filter_by(id=self._id)):
            return is_to_be_tested(job)
        raise self._missing("record")

    def _counter(self) -> LookCounter:
        from fairtune.pool.store.looks import LookCounter

        return LookCounter(self._database, partial(DatabaseJobStorage, self._database))

    def _stored(self, stage: str) -> str:
        return stored_stage(self._job, stage) if self._earlier else stage

    def _tasks(self, stage: str, **where: object) -> list[Row]:
        query = sa.select(tasks).filter_by(job=self._id, stage=self._stored(stage), **where)
        if self._earlier:
            query = query.where(tasks.c.started_at <= self._earlier["at"])
        return self._database.rows(query.order_by(tasks.c.number))

    def _missing(self, what: str) -> FairtuneError:
        return FairtuneError(
            f"The storage holds no {what} for the study {self.name!r}. "
            "If it was deleted, submit the study again."
        )
