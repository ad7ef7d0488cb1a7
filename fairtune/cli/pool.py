"""The commands that manage a pool: worker, status, cancel and delete."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from fairtune.cli.common import AsJson, Device, Storage, StudyName, say, say_json, say_table, tell
from fairtune.pool.workers import status_text
from fairtune.pool.workers.resources import THREAD_VARIABLES, threads_each
from fairtune.pool.workers.signals import Shutdown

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
    family: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE:NAME", help="Also train this model of your own. Repeatable."),
    ] = None,
    family_folder: Annotated[Path, typer.Option(hidden=True)] = Path(),
    exit_with_parent: Annotated[bool, typer.Option("--exit-with-parent", hidden=True)] = False,
    concluding_threads: Annotated[int | None, typer.Option(hidden=True)] = None,
    storage: Storage = None,
) -> None:
    """Work on whatever is submitted. Needs only the storage URL."""
    shutdown = Shutdown(with_parent=exit_with_parent)
    threads = threads or threads_each(1)
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))  # before NumPy loads
    from fairtune.api import pool
    from fairtune.models.own import offers

    for text in family or ():
        offers.offer(offers.Reference(text, family_folder))
    pool.worker(
        storage,
        study=study,
        device=device,
        threads=threads,
        concluding_threads=concluding_threads,
        exit_when_idle=exit_when_idle,
        on_event=_log,
        on_join=shutdown.callbacks.append,
    )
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
    from fairtune.api import pool

    found = pool.status(name, storage=storage)
    if as_json:
        say_json(found.to_json())
        return
    for part in status_text.overview(found):
        if isinstance(part, str):
            say(part)
        else:
            say_table(part.header, part.rows, left=part.text_columns)


@commands.command()
def cancel(name: StudyName, storage: Storage = None, as_json: AsJson = False) -> None:
    """Stop a study and its running trials. Submitted again, it resumes."""
    from fairtune.api import pool

    stopped = pool.cancel(name, storage=storage)
    state = pool.status(name, storage=storage).studies[0].state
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
