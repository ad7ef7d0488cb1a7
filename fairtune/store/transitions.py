"""The changes to jobs and tasks. Each function runs in a transaction that holds the lock."""

import uuid
from typing import Any

import sqlalchemy as sa

from fairtune.jobs import Stage
from fairtune.store.database import clock, storable
from fairtune.store.optuna_sync import StageStudy
from fairtune.store.schedule import MOST_LOSSES, FailedStage, Step, next_step
from fairtune.store.schema import ACTIVE, Row, jobs, tasks
from fairtune.types import Json

_JOB = sa.select(jobs.c.id, jobs.c.name, jobs.c.kind, jobs.c.state, jobs.c.stages)
_ATTEMPTS = sa.select(tasks.c.kind, tasks.c.stage, tasks.c.slot, tasks.c.state, tasks.c.lost)


def active_job(connection: sa.Connection, job_id: str) -> Row | None:
    return connection.execute(_JOB.where(jobs.c.id == job_id, jobs.c.state.in_(ACTIVE))).first()


def running_tasks(connection: sa.Connection, *where: sa.ColumnElement[bool]) -> list[Row]:
    return list(connection.execute(sa.select(tasks).where(tasks.c.state == "RUNNING", *where)))


def upcoming(connection: sa.Connection, job: Row) -> Step | FailedStage | None:
    attempts: list[Row] = list(connection.execute(_ATTEMPTS.where(tasks.c.job == job.id)))
    return next_step([Stage(**stage) for stage in job.stages], attempts)


def earlier_attempts(connection: sa.Connection, job: Row, step: Step) -> list[Row]:
    query = sa.select(tasks).filter_by(job=job.id, kind=step.kind, stage=step.stage, slot=step.slot)
    return list(connection.execute(query))


def start(connection: sa.Connection, job: Row, step: Step, worker: str, choice: Json) -> Row:
    """Lease ``step`` to a worker. A trial's ``choice`` is what :func:`choice_of` returns."""
    number = None
    if step.kind == "trial":
        number = StageStudy(connection, job.name, step.stage).start(
            choice["params"], choice["distributions"], {"slot": step.slot}
        )
    values = {"id": uuid.uuid4().hex, "job": job.id, "worker": worker, "state": "RUNNING"}
    values |= {"kind": step.kind, "stage": step.stage, "slot": step.slot, "number": number}
    connection.execute(tasks.insert().values(started_at=clock(connection)), values | choice)
    return connection.execute(sa.select(tasks).filter_by(id=values["id"])).one()


def choice_of(task: Row) -> Json:
    return {key: getattr(task, key) for key in ("proposal", "params", "distributions")}


def end(connection: sa.Connection, job: Row, task: Row, state: str, **columns: Any) -> None:
    """End a running task, with the values of further columns."""
    if task.kind == "trial":
        attrs = columns.get("attrs", {})
        if "error" in columns:
            attrs = {**attrs, "error": columns["error"]}
        StageStudy(connection, job.name, task.stage).end(
            task.number, state, columns.get("value"), attrs, columns.get("artifact")
        )
        columns["attrs"] = {"slot": task.slot, **attrs}
    if "error" in columns:
        columns["error"] = storable(connection, columns["error"])
    update = tasks.update().where(tasks.c.id == task.id).values(ended_at=clock(connection))
    connection.execute(update, {"state": state, **columns})


def requeue(connection: sa.Connection, task: Row, why: str, *, lost: bool) -> None:
    """Free a task's step for another attempt, unless that was its last."""
    if (job := active_job(connection, task.job)) is None:
        return
    end(connection, job, task, "FAIL", error=why, lost=lost)
    step = Step(task.kind, task.stage, task.slot)
    if sum(attempt.lost for attempt in earlier_attempts(connection, job, step)) >= MOST_LOSSES:
        error = f"Given up after {MOST_LOSSES} workers were lost on it, perhaps for lack of memory."
        if task.kind != "trial":
            stop(connection, job.id, "failed", f"{describe(task)} failed. {error}")
            return
        last = start(connection, job, step, task.worker, choice_of(task))
        end(connection, job, last, "PRUNED", error=error)
    refresh_job(connection, job)


def refresh_job(connection: sa.Connection, job: Row, **columns: Any) -> None:
    """After any change to a job's tasks, note whether it has a step to claim, or fail it."""
    step = upcoming(connection, job)
    if isinstance(step, FailedStage):
        query = sa.select(tasks.c.error).filter_by(job=job.id, stage=step.stage, state="PRUNED")
        errors = connection.scalars(query.order_by(tasks.c.ended_at)).all()
        why = f"Every trial of the {step.stage} stage failed ({len(errors)} tried)."
        stop(connection, job.id, "failed", f"{why} The last error: {errors[-1]}")
        return
    running = sa.select(sa.func.count()).where(tasks.c.job == job.id, tasks.c.state == "RUNNING")
    update_job(
        connection, job, ready=step is not None, running=running.scalar_subquery(), **columns
    )


def stop(connection: sa.Connection, job_id: str, state: str, error: str | None = None) -> bool:
    """End a job as failed or cancelled, with every lease on its tasks. False if it had ended."""
    if (job := active_job(connection, job_id)) is None:
        return False
    for task in running_tasks(connection, tasks.c.job == job.id):
        end(connection, job, task, "FAIL", error=f"Stopped: the study is now {state}.")
    error = error and storable(connection, error)
    update_job(connection, job, state=state, error=error, ready=False, running=0)
    return True


def resume(connection: sa.Connection, job: Row) -> None:
    """Queue a stopped job again. A stage in which every trial failed starts afresh."""
    of_job = tasks.delete().where(tasks.c.job == job.id)
    connection.execute(of_job.where(tasks.c.kind != "trial", tasks.c.state == "FAIL"))
    if isinstance(step := upcoming(connection, job), FailedStage):
        connection.execute(of_job.where(tasks.c.stage == step.stage))
        study = StageStudy(connection, job.name, step.stage)
        study.delete()
        study.create()
    refresh_job(connection, job, state="queued", error=None)


def update_job(connection: sa.Connection, job: Row, **columns: Any) -> None:
    connection.execute(jobs.update().where(jobs.c.id == job.id).values(**columns))


def describe(task: Row) -> str:
    """Name a task that is not a trial, at the start of a sentence."""
    return f"Planning the {task.stage} stage" if task.kind == "open" else "Concluding the study"
