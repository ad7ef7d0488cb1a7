"""The commands that manage a pool: worker, status, cancel and delete."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from fairtune.cli.common import AsJson, Device, Storage, StudyName, say, say_json, say_table, tell
from fairtune.cli.progress import duration

if TYPE_CHECKING:
    from fairtune.store import JobStatus, WorkerStatus

commands = typer.Typer()


@commands.command()
def worker(
    study: Annotated[
        str | None, typer.Option(metavar="NAME", help="Work on this study only.")
    ] = None,
    device: Device = "auto",
    threads: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="CPU threads. [default: $OMP_NUM_THREADS, else 1]"),
    ] = None,
    exit_when_idle: Annotated[
        bool, typer.Option("--exit-when-idle", help="Exit when no study is left to finish.")
    ] = False,
    exit_with_parent: Annotated[bool, typer.Option("--exit-with-parent", hidden=True)] = False,
    storage: Storage = None,
) -> None:
    """Work on whatever is submitted. Needs only the storage URL."""
    from fairtune.workers import devices, resources
    from fairtune.workers.signals import Exit

    ending = Exit(with_parent=exit_with_parent)
    threads = threads or resources.threads_each(1)
    os.environ.update(dict.fromkeys(resources.THREAD_VARIABLES, str(threads)))  # before NumPy loads
    allowed = devices.candidates(device)

    from fairtune.store import Store

    with Store.open(storage) as store:
        from fairtune.workers.worker import Worker

        if study is not None and exit_when_idle:
            store.job_status(study)  # a misspelt name is an error, and not an idle worker
        member = Worker(store, allowed, study=study, threads=threads, on_event=_log)
        ending.farewell = member.leave
        member.run(exit_when_idle=exit_when_idle)
    _log("Nothing is left for this worker to do.")
    if exit_with_parent:  # which is waiting, and unloading torch takes a second
        os._exit(0)


def _log(line: str) -> None:
    with suppress(OSError):  # a closed terminal is no reason to stop working
        tell(f"{time.strftime('%H:%M:%S')} {line}")


@commands.command()
def status(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this study.")] = None,
    storage: Storage = None,
    as_json: AsJson = False,
) -> None:
    """Show the studies' progress and the live workers."""
    from fairtune.store import Store

    with Store.open(storage, create=False) as store:
        found = store.status(name)
    if as_json:
        say_json(found.to_json())
        return
    for job in found.studies:
        _show_job(job)
    if not found.studies:
        say(f"The storage {store.url_shown} holds no study.")
    if found.workers:
        rows = map(_worker_row, found.workers)
        say_table(["worker", "device", "working on", "last heard"], rows, left=3)
    else:
        say("No live workers.")


def _show_job(job: JobStatus) -> None:
    facts = [job.state if job.verdict is None else f"{job.state}, verdict {job.verdict}"]
    if job.state == "running":
        facts.append(f"in the {job.stage} stage" if job.stage else "concluding")
    if job.seconds_left:
        facts.append(f"about {duration(job.seconds_left)} left")
    say(f"{job.name}: {', '.join(facts)}")
    rows = [
        [
            name,
            f"{stage.finished}/{stage.budget}",
            *map(str, (stage.running, stage.failed, stage.lost)),
            "" if stage.best is None else f"{stage.best:.4f}",
        ]
        for name, stage in job.stages.items()
    ]
    say_table(["stage", "trials", "running", "failed", "lost", "best"], rows)
    if job.error:
        say(job.error)
    elif job.last_error:
        say(f"Last error of a trial: {job.last_error}")
    if job.waiting:
        say(job.waiting)
    say()


def _worker_row(member: WorkerStatus) -> list[str]:
    slot = None if member.slot is None else f"slot {member.slot}"
    work = ", ".join(filter(None, [member.study, member.stage, slot])) or "nothing"
    heard = f"{member.seconds_since_heartbeat:.0f} s ago"
    return [f"{member.host}, process {member.pid}", member.device, work, heard]


@commands.command()
def cancel(name: StudyName, storage: Storage = None, as_json: AsJson = False) -> None:
    """Stop a study and its running trials. Submitted again, it resumes."""
    from fairtune.store import Store

    with Store.open(storage, create=False) as store:
        stopped = store.cancel(name)
        state = store.job_status(name).state
    if as_json:
        say_json({"name": name, "state": state})
    elif stopped:
        say(f"Cancelled {name}. Its finished trials are kept: run or submit it again to resume.")
    else:
        say(f"Nothing to cancel: the state of {name} is already {state}.")


@commands.command()
def delete(name: StudyName, storage: Storage = None, as_json: AsJson = False) -> None:
    """Remove a study with its data, trials and models from the storage."""
    from fairtune.api import pool

    pool.delete(name, storage=storage)
    if as_json:
        say_json({"name": name, "state": "deleted"})
    else:
        say(f"Deleted {name} with its data, trials and models. Its holdout looks stay counted.")
