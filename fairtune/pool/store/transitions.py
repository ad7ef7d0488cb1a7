"""The changes to jobs and tasks. Each runs in a transaction.

Starting a task and changing a job need the lock. To describe or complete a running trial it is
enough to hold its row, which ``running_tasks`` does: see ``MAY_HAVE_A_STEP``. Any other ending is
followed by ``refresh_job``, under the lock.
"""

import uuid
from dataclasses import asdict
from typing import Any, Literal

import sqlalchemy as sa

from fairtune.jobs import Stage
from fairtune.pool.store.database import NOW, storable
from fairtune.pool.store.optuna_sync import StageStudy
from fairtune.pool.store.schedule import MOST_LOSSES, Attempts, FailedStage, Step, next_step
from fairtune.pool.store.schema import ACTIVE, Row, jobs, tasks
from fairtune.types import Json

_JOB = sa.select(jobs.c.id, jobs.c.name, jobs.c.kind, jobs.c.state, jobs.c.stages).where(
    jobs.c.id == sa.bindparam("job"), jobs.c.state.in_(ACTIVE)
)


def _attempts_query() -> sa.Select[Any]:
    of_job = tasks.c.job == sa.bindparam("job")
    failed = sa.select(tasks.c.slot).where(of_job, tasks.c.state == "FAIL").correlate(None)
    slot = sa.case((tasks.c.slot.in_(failed), tasks.c.slot)).label("slot")
    each = sa.select(tasks.c.kind, tasks.c.stage, tasks.c.state, slot).where(of_job).subquery()
    return sa.select(each, sa.func.count().label("size")).group_by(*each.c)


_ATTEMPTS = _attempts_query()
_OF_STEP = (
    sa.select(tasks)
    .filter_by(**{name: sa.bindparam(name) for name in ("job", "kind", "stage", "slot")})
    .where(sa.or_(tasks.c.state == "FAIL", tasks.c.state == "RUNNING"))  # few, and indexed
)
_RUNNING = {
    column: sa.select(tasks)
    .where(tasks.c.state == "RUNNING", tasks.c[column] == sa.bindparam("wanted"))
    .with_for_update()
    for column in ("id", "job", "worker")
}
_START = tasks.insert().values(started_at=NOW, state="RUNNING")
_UPDATE = tasks.update().where(tasks.c.id == sa.bindparam("task"))
_END = _UPDATE.values(ended_at=NOW)
_UPDATE_JOB = jobs.update().where(jobs.c.id == sa.bindparam("job"))
_SERVE_JOB = _UPDATE_JOB.values(state="running", ready=True, served_at=NOW)

#: How many tasks of a job are running.
LEASES = (
    sa.select(sa.func.count())
    .where(tasks.c.job == jobs.c.id, tasks.c.state == "RUNNING")
    .scalar_subquery()
)
#: A job had a step to claim when the lock was last held, or a trial has been completed since.
MAY_HAVE_A_STEP = sa.or_(jobs.c.ready, jobs.c.running > LEASES)


def active_job(connection: sa.Connection, job_id: str) -> Row | None:
    return connection.execute(_JOB, {"job": job_id}).first()


def running_tasks(
    connection: sa.Connection, column: Literal["id", "job", "worker"], wanted: str
) -> list[Row]:
    """Return running tasks, which no one else can change until the transaction ends."""
    return list(connection.execute(_RUNNING[column], {"wanted": wanted}))


def upcoming(connection: sa.Connection, job: Row) -> Step | FailedStage | None:
    return _next_step(job, _attempts(connection, job))


def _attempts(connection: sa.Connection, job: Row) -> list[Any]:
    return list(connection.execute(_ATTEMPTS, {"job": job.id}))


def _next_step(job: Row, attempts: list[Attempts]) -> Step | FailedStage | None:
    return next_step([Stage(**stage) for stage in job.stages], attempts)


def earlier_attempts(connection: sa.Connection, job: Row, step: Step) -> list[Row]:
    return list(connection.execute(_OF_STEP, {"job": job.id, **asdict(step)}))


def start(connection: sa.Connection, job: Row, step: Step, worker: str) -> str:
    """Lease ``step`` to a worker and return the task's id. A trial is then still to be set."""
    task_id = uuid.uuid4().hex
    connection.execute(_START, {"id": task_id, "job": job.id, "worker": worker, **asdict(step)})
    return task_id


def start_next(connection: sa.Connection, job: Row, worker: str) -> tuple[str, Step] | None:
    """Lease a job's next step, if it has one. Only a claim that finds none ends its readiness."""
    attempts = _attempts(connection, job)
    if not isinstance(step := _next_step(job, attempts), Step):
        _note(connection, job, attempts)
        return None
    connection.execute(_SERVE_JOB, {"job": job.id})
    return start(connection, job, step, worker), step


def set_trial(connection: sa.Connection, job_name: str, task: Row, choice: Json) -> None:
    """Record what a running trial trains: its proposal, params and distributions."""
    number = StageStudy(connection, job_name, task.stage).start(
        choice["params"], choice["distributions"], {"slot": task.slot}
    )
    connection.execute(_UPDATE, {"task": task.id, "number": number, **choice})


def first_choice(attempts: list[Row]) -> Json | None:
    """A slot that is run again trains what its first attempt would have."""
    for task in attempts:
        if task.number is not None:
            return {key: getattr(task, key) for key in ("proposal", "params", "distributions")}
    return None


def end(connection: sa.Connection, job: Row, task: Row, state: str, **columns: Any) -> None:
    """End a running task, with the values of further columns."""
    if task.number is not None:
        attrs = columns.get("attrs", {})
        if "error" in columns:
            attrs = {**attrs, "error": columns["error"]}
        StageStudy(connection, job.name, task.stage).end(
            task.number, state, columns.get("value"), attrs, columns.get("artifact")
        )
        columns["attrs"] = {"slot": task.slot, **attrs}
    if "error" in columns:
        columns["error"] = storable(connection, columns["error"])
    connection.execute(_END, {"task": task.id, "state": state, **columns})


def requeue(connection: sa.Connection, task: Row, why: str, *, lost: bool) -> None:
    """Free a task's step for another attempt, unless that was its last."""
    if (job := active_job(connection, task.job)) is None:
        return
    end(connection, job, task, "FAIL", error=why, lost=lost)
    step = Step(task.kind, task.stage, task.slot)
    attempts = earlier_attempts(connection, job, step)
    if sum(attempt.lost for attempt in attempts) >= MOST_LOSSES:
        error = f"Given up after {MOST_LOSSES} workers were lost on it, perhaps for lack of memory."
        if (choice := first_choice(attempts)) is None:
            stop(connection, job.id, "failed", f"{describe(task)} failed. {error}")
            return
        last = start(connection, job, step, task.worker)
        set_trial(connection, job.name, running_tasks(connection, "id", last)[0], choice)
        end(connection, job, running_tasks(connection, "id", last)[0], "PRUNED", error=error)
    refresh_job(connection, job)


def refresh_job(connection: sa.Connection, job: Row, **columns: Any) -> None:
    """After any change to a job's tasks, note whether it has a step to claim, or fail it."""
    _note(connection, job, _attempts(connection, job), **columns)


def _note(connection: sa.Connection, job: Row, attempts: list[Attempts], **columns: Any) -> None:
    if isinstance(step := _next_step(job, attempts), FailedStage):
        query = sa.select(tasks.c.error).filter_by(job=job.id, stage=step.stage, state="PRUNED")
        errors = connection.scalars(query.order_by(tasks.c.ended_at)).all()
        why = f"Every trial of the {step.stage} stage failed ({len(errors)} tried)."
        stop(connection, job.id, "failed", f"{why} The last error: {errors[-1]}")
        return
    running = sum(alike.size for alike in attempts if alike.state == "RUNNING")
    update_job(connection, job, ready=step is not None, running=running, **columns)


def stop(connection: sa.Connection, job_id: str, state: str, error: str | None = None) -> bool:
    """End a job as failed or cancelled, with every lease on its tasks. False if it had ended."""
    if (job := active_job(connection, job_id)) is None:
        return False
    for task in running_tasks(connection, "job", job.id):
        end(connection, job, task, "FAIL", error=f"Stopped: the study is now {state}.")
    error = error and storable(connection, error)
    update_job(connection, job, state=state, error=error, ready=False, running=0)
    return True


def resume(connection: sa.Connection, job: Row) -> None:
    """Queue a stopped job again. A stage in which every trial failed starts afresh."""
    of_job = tasks.delete().where(tasks.c.job == job.id)
    connection.execute(of_job.where(tasks.c.number.is_(None), tasks.c.state == "FAIL"))
    if isinstance(step := upcoming(connection, job), FailedStage):
        connection.execute(of_job.where(tasks.c.stage == step.stage))
        study = StageStudy(connection, job.name, step.stage)
        study.delete()
        study.create()
    refresh_job(connection, job, state="queued", error=None)


def conclude_anew(connection: sa.Connection, job: Row, origin: Json) -> None:
    """Forget a job's conclusion, or take it from the worker who is at it. The trials stay."""
    connection.execute(tasks.delete().filter_by(job=job.id, kind="finish"))
    again = {"state": "queued", "verdict": None, "result": None} if job.state == "finished" else {}
    refresh_job(connection, job, origin=origin, **again)


def update_job(connection: sa.Connection, job: Row, **columns: Any) -> None:
    connection.execute(_UPDATE_JOB, {"job": job.id, **columns})


def describe(task: Row) -> str:
    """Name a task that has no trial to show, at the start of a sentence."""
    if task.kind == "trial":
        return "Choosing a trial"
    return f"Planning the {task.stage} stage" if task.kind == "open" else "Concluding the study"
