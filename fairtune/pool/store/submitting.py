"""Adding a job, or recognising one that is there already."""

import shlex
from dataclasses import asdict, replace

import sqlalchemy as sa

from fairtune.errors import InputError
from fairtune.jobs import Identity, JobStorage, Submission
from fairtune.pool.store import blobs, transitions
from fairtune.pool.store.database import NOW, lock
from fairtune.pool.store.job_storage import is_to_be_tested
from fairtune.pool.store.optuna_sync import StageStudy
from fairtune.pool.store.schema import JOB_FORMAT, Row, chunks, jobs, looks
from fairtune.version import __version__

_LONGEST_NAME = 200
_MOST_SHOWN = 4


def check_name(name: str) -> None:
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise InputError(
            f"{name!r} can't be a study's name. Use 1 to {_LONGEST_NAME} printable characters."
        )


def submit(connection: sa.Connection, job_id: str, submission: Submission) -> bool:
    """Store the job under ``job_id`` unless its name is taken. Tell whether it is new."""
    name = submission.name
    named = sa.select(jobs).where(jobs.c.name == name)
    if connection.execute(named).first() is None:
        if submission.refusal:
            raise InputError(submission.refusal)
        blobs.write(connection, job_id, submission.blobs)  # slow, so before the lock
        lock(connection)
        if connection.execute(named).first() is None:
            _add(connection, job_id, submission)
            return True
        connection.execute(chunks.delete().where(chunks.c.job == job_id))
    lock(connection)
    if (job := connection.execute(named).first()) is None:  # deleted this very moment
        return submit(connection, job_id, submission)
    _require_same(job, submission)
    if job.state in ("failed", "cancelled"):
        transitions.resume(connection, job)
    if submission.test != is_to_be_tested(job):
        _set_test(connection, job, submission.test)
    return bool(job.id == job_id)


def _set_test(connection: sa.Connection, job: Row, test: bool) -> None:
    """Have a job concluded with or without its test, unless it has read its holdout already."""
    if connection.scalar(sa.select(looks.c.job).filter_by(job=job.id)) is None:
        transitions.conclude_anew(connection, job, job.origin | {"test": test})


def _add(connection: sa.Connection, job_id: str, submission: Submission) -> None:
    for stage in submission.stages:
        study = StageStudy(connection, submission.name, stage.name)
        if study.exists():
            raise InputError(
                f"The storage already holds an Optuna study named {study.name!r}, which belongs "
                "to something else. Give this study another name, or use another storage."
            )
        study.create()
    connection.execute(
        jobs.insert().values(
            id=job_id,
            name=submission.name,
            kind=submission.kind,
            format=JOB_FORMAT,
            written_by=__version__,
            requires=submission.requires,
            stages=[asdict(stage) for stage in submission.stages],
            settings=submission.settings,
            origin=submission.origin if submission.test else submission.origin | {"test": False},
            digest=submission.digest,
            fingerprint=submission.fingerprint,
            submitted_at=NOW,
            state="queued",
        )
    )


def as_stored(job: Row, storage: JobStorage, submission: Submission) -> Submission:
    """Return the submission with the identity that is to be compared with the stored ``job``'s."""
    if submission.identity_beside is None or job.kind != submission.kind:
        return submission
    found = submission.identity_beside(_identity(submission), _identity(job), job.format, storage)
    return replace(submission, settings=found.settings, digest=found.digest)


def _identity(job: Row | Submission) -> Identity:
    return Identity(job.settings, job.digest)


def _require_same(job: Row, submission: Submission) -> None:
    changes = _identity(job).changes(_identity(submission))
    if len(changes) > _MOST_SHOWN:
        changes[_MOST_SHOWN:] = [f"and {len(changes) - _MOST_SHOWN} more"]
    if job.kind != submission.kind:
        what = f"as a {job.kind}, not a {submission.kind}"
    elif changes:
        what = f"with other settings ({'; '.join(changes)})"
    elif job.digest != submission.digest:
        what = "with other data (the rows or their split have changed)"
    else:
        return
    raise InputError(
        f"The storage already holds {job.name!r}, {what}. Give this study another name, or remove "
        f"the old one with `fairtune delete {shlex.quote(job.name)}`."
    )
