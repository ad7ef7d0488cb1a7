"""The storage, as the rest of fairtune sees it."""

from __future__ import annotations

import shlex
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Self

import sqlalchemy as sa

from fairtune.errors import InputError, suggest
from fairtune.jobs import JobStorage, Submission
from fairtune.pool.store import address, blobs, schema
from fairtune.pool.store.database import Database
from fairtune.pool.store.job_storage import DatabaseJobStorage
from fairtune.pool.store.schema import ACTIVE, JOB_FORMAT, Row, chunks, jobs, looks, tasks
from fairtune.pool.store.status import JobStatus, Status, read_status
from fairtune.types import Json
from fairtune.version import __version__

if TYPE_CHECKING:
    from optuna.storages import RDBStorage

    from fairtune.data.sketch import People
    from fairtune.pool.store.worker_lease import LeaseManager

#: Seconds for which those who stay, such as workers, wait for a storage that has gone away.
_LONG_PATIENCE = 3600.0


class Store:
    """Jobs with their data, trials, models and results. Only writing imports Optuna."""

    def __init__(self, database: Database, *, has_tables: bool) -> None:
        self._database = database
        self._has_tables = has_tables

    @classmethod
    def open(cls, url: str | None = None, *, create: bool = True) -> Self:
        """Connect to ``url``, else ``$FAIRTUNE_STORAGE``, else ``fairtune.db``; use in ``with``.

        Without ``create``, a storage that was never used is left as it is and holds no study.
        """
        database = Database(address.parse(url))
        try:
            return cls(database, has_tables=schema.prepare(database, create=create))
        except BaseException:
            database.engine.dispose()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._database.engine.dispose()

    @property
    def url_shown(self) -> str:
        """The URL with its password masked."""
        return self._database.shown

    def environment(self) -> dict[str, str]:
        """Return the variable, password and all, that leads a child process to this storage."""
        return {address.STORAGE_VARIABLE: address.written(self._database.url)}

    @contextmanager
    def patiently(self) -> Iterator[None]:
        """Meanwhile, wait out a restart of the database instead of giving up after a minute."""
        before, self._database.patience = self._database.patience, _LONG_PATIENCE
        try:
            yield
        finally:
            self._database.patience = before

    def submit(self, submission: Submission) -> bool:
        """Add a job, all of it or nothing, and tell whether it is new.

        If the same job is there already it is kept, and queued again if it had failed or was
        cancelled. Another job of that name is an ``InputError``.
        """
        from fairtune.pool.store.submitting import as_stored, check_name, submit

        check_name(submission.name)
        for job in self._rows(sa.select(jobs).where(jobs.c.name == submission.name)):
            storage = DatabaseJobStorage(self._database, job)
            submission = as_stored(job, storage, submission)
        job_id = uuid.uuid4().hex
        return self._writable().write(lambda c: submit(c, job_id, submission), locked=False)

    def job_storage(self, name: str) -> JobStorage:
        return DatabaseJobStorage(self._database, self._readable(name))

    def people(self, name: str) -> People:
        """Return the sketch of a job's table, by which its looks are counted."""
        from fairtune.pool.store.looks import people_of

        job = self._readable(name)
        return people_of(job, DatabaseJobStorage(self._database, job))

    def add_looks(self, fingerprint: str, total: int) -> None:
        """Record that a table has had ``total`` looks, which were taken elsewhere."""
        row = looks.insert().values(job=uuid.uuid4().hex, fingerprint=fingerprint, total=total)
        self._writable().write(lambda connection: connection.execute(row))

    def status(self, name: str | None = None) -> Status:
        """Return the state of one job or of all, and the live workers."""
        status = Status()
        if self._has_tables:
            status = self._database.read(lambda connection: read_status(connection, name))
        if name is not None and not status.studies:
            raise self._unknown(name)
        return replace(status, storage=self.url_shown)

    def job_status(self, name: str) -> JobStatus:
        return self.status(name).studies[0]

    def job_ids(self) -> frozenset[str]:
        """Return the ids of all the jobs, which are never reused."""
        return frozenset(job.id for job in self._rows(sa.select(jobs.c.id)))

    def result(self, name: str) -> Json:
        """Return ``Conclusion.result`` of a finished job."""
        job = self._readable(name)
        if job.state == "finished":
            return dict(job.result)
        remedy = (
            f"Follow it with `fairtune status {shlex.quote(name)}`."
            if job.state in ACTIVE
            else "Run or submit it again to resume it."
        )
        state = f"failed. {job.error.rstrip('.')}" if job.state == "failed" else f"is {job.state}"
        raise InputError(f"The study {name!r} has no result: it {state}. {remedy}")

    def cancel(self, name: str) -> bool:
        """Stop a job and its running trials, keeping the finished ones. False if it had ended."""
        job_id = self._readable(name).id
        from fairtune.pool.store import transitions

        return self._writable().write(lambda c: transitions.stop(c, job_id, "cancelled"))

    def delete(self, name: str) -> None:
        """Remove a job with its data, trials and models. Its holdout looks stay counted."""
        job = self._readable(name)
        from fairtune.pool.store.looks import LookCounter
        from fairtune.pool.store.optuna_sync import StageStudy

        counter = LookCounter(self._writable(), partial(DatabaseJobStorage, self._database))
        counter.sketch_tables(jobs.c.id.in_(sa.select(looks.c.job).filter_by(job=job.id)))

        def remove(connection: sa.Connection) -> None:
            if connection.execute(jobs.delete().where(jobs.c.id == job.id)).rowcount == 0:
                return
            for table in (tasks, chunks):
                connection.execute(table.delete().where(table.c.job == job.id))
            for stage in job.stages:
                StageStudy(connection, name, stage["name"]).delete()

        self._database.write(remove)

    def join(self, devices: Sequence[str], *, only: str | None = None) -> LeaseManager:
        """Join the pool as a worker, for every job or ``only`` the one of that name."""
        from fairtune.pool.store.worker_lease import LeaseManager

        return LeaseManager(self._writable(), devices, only)

    def optuna_storage(self) -> RDBStorage:
        """Return a new Optuna storage on the same database, for ``optuna.load_study``."""
        from fairtune.pool.store.optuna_sync import open_storage

        return self._database.first_contact(lambda: open_storage(self._database))

    def artifact(self, artifact_id: str) -> bytes | None:
        """Return the ``model.zip`` that an Optuna trial lists under this id, if it is kept."""

        def read(connection: sa.Connection) -> bytes | None:
            job = connection.scalar(sa.select(tasks.c.job).filter_by(artifact=artifact_id))
            return blobs.read(connection, job, blobs.artifact_key(artifact_id)) if job else None

        return self._database.read(read)

    def _writable(self) -> Database:
        from fairtune.pool.store.optuna_sync import require_tested_schema

        require_tested_schema(self._database)
        schema.upgrade(self._database)
        return self._database

    def _readable(self, name: str) -> Row:
        found = self._rows(sa.select(jobs).where(jobs.c.name == name))
        if not found:
            raise self._unknown(name)
        if found[0].format > JOB_FORMAT:
            raise InputError(
                f"The study {name!r} was submitted by fairtune {found[0].written_by}, in a format "
                f"that fairtune {__version__} can't read. Upgrade fairtune here."
            )
        return found[0]

    def _rows(self, query: sa.Executable) -> list[Row]:
        return self._database.rows(query) if self._has_tables else []

    def _unknown(self, name: str) -> InputError:
        names = [job.name for job in self._rows(sa.select(jobs.c.name).order_by(jobs.c.name))]
        remedy = (
            suggest(name, names)
            if names
            else "It holds none: submit one, or name another storage with --storage."
        )
        return InputError(f"The storage {self.url_shown} has no study named {name!r}. {remedy}")
