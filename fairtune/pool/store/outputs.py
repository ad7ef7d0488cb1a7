"""Storing what a step produced or raised."""

import uuid
from typing import TypeAlias
from urllib.parse import quote

import sqlalchemy as sa

from fairtune.errors import FairtuneError, memory_error
from fairtune.files import plain
from fairtune.jobs import Conclusion, Plan, TrialResult
from fairtune.pool.store import blobs, transitions
from fairtune.pool.store.database import lock
from fairtune.pool.store.optuna_sync import StageStudy
from fairtune.pool.store.schema import REPORTS_PATH, Row, tasks

#: What a step produced or raised.
Output: TypeAlias = Plan | TrialResult | Conclusion | Exception

_LONGEST_ERROR = 2000


def error_text(error: BaseException) -> str:
    """Return an exception as a short text that any database can hold."""
    error = memory_error(error) or error
    text = str(error) if isinstance(error, FairtuneError) else f"{type(error).__name__}: {error}"
    return text[:_LONGEST_ERROR].replace("\0", "").encode(errors="replace").decode()


def _artifact_id(task_id: str) -> str:
    return str(uuid.UUID(task_id))


def payload(task_id: str, output: Output) -> dict[str, bytes]:
    if isinstance(output, TrialResult) and output.model is not None:
        return {blobs.artifact_key(_artifact_id(task_id)): output.model}
    return dict(output.blobs) if isinstance(output, Conclusion) else {}


def record(connection: sa.Connection, job: Row, task: Row, output: Output) -> None:
    match output:
        case TrialResult(value, attrs, details, model):
            artifact = None if model is None else _artifact_id(task.id)
            figures = {"value": float(value), "attrs": plain(attrs), "details": details}
            transitions.end(connection, job, task, "COMPLETE", artifact=artifact, **figures)
            return
        case Plan(content, note):
            if job.kind == "study":
                link = REPORTS_PATH + quote(job.name, safe="")
                note += f"\n\nOnce the study has finished, read [its report]({link})."
            StageStudy(connection, job.name, task.stage).write_note(note)
            transitions.end(connection, job, task, "COMPLETE", details=content)
        case Conclusion():
            transitions.end(connection, job, task, "COMPLETE")
            _conclude(connection, job, output)
        case _ if task.kind == "trial":
            transitions.end(connection, job, task, "PRUNED", error=error_text(output))
        case _:
            why = f"{transitions.describe(task)} failed. {error_text(output)}"
            transitions.stop(connection, job.id, "failed", why)
            return
    lock(connection)
    transitions.refresh_job(connection, job)


def _conclude(connection: sa.Connection, job: Row, conclusion: Conclusion) -> None:
    models = sa.select(tasks.c.id, tasks.c.stage, tasks.c.number, tasks.c.artifact).where(
        tasks.c.job == job.id, tasks.c.artifact.is_not(None)
    )
    for task in connection.execute(models).all():
        if (task.stage, task.number) not in conclusion.keep:
            blobs.remove(connection, job.id, blobs.artifact_key(task.artifact))
            StageStudy(connection, job.name, task.stage).forget_artifact(task.number, task.artifact)
            connection.execute(tasks.update().where(tasks.c.id == task.id).values(artifact=None))
    transitions.update_job(
        connection, job, state="finished", result=conclusion.result, verdict=conclusion.verdict
    )
