"""Working on submitted studies, watching them, and stopping them."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from fairtune.errors import FairtuneError, InputError
from fairtune.pool.store import JobStatus, Status, Store
from fairtune.pool.workers import devices, resources
from fairtune.pool.workers.local import LocalPool
from fairtune.pool.workers.signals import sigterm_as_exit

__all__ = ["cancel", "delete", "finish", "status", "worker"]

_WATCH_PAUSE = 0.25


def finish(
    store: Store,
    name: str,
    *,
    workers: int | None = None,
    device: str = "auto",
    on_progress: Callable[[JobStatus], None] | None = None,
    options: Sequence[str] = (),
    fitting: Callable[[Sequence[str]], int] = resources.default_workers,
) -> None:
    """Work on a submitted job until it has finished, beside any other workers of the storage.

    A job that fails or is cancelled raises ``FairtuneError``.

    Args:
        store: The open storage.
        name: The job's name.
        workers: One runs in this thread, several in child processes, and 0 only watches. The
            default is one for each GPU or core.
        device: ``auto``, ``cpu``, ``cuda`` or ``cuda:N``.
        on_progress: Called in this thread with the job's status.
        options: More options of ``fairtune worker``, for the child processes.
        fitting: Returns how many workers the job has room for on some devices.
    """
    allowed = devices.candidates(device)
    first = store.job_status(name)

    def poll() -> JobStatus:
        job = None
        with suppress(InputError):
            job = store.job_status(name)
        if job is None or job.id != first.id:
            raise FairtuneError(f"The study {name!r} was deleted meanwhile. Run it again.")
        if on_progress is not None:
            # Our own workers are on their way. If they can't do the job, that is an error.
            on_progress(job if workers == 0 else replace(job, waiting=None))
        return job

    if workers is None:
        left = max((stage.budget - stage.finished for stage in first.stages.values()), default=0)
        workers = max(1, min(fitting(allowed), left))
    with sigterm_as_exit(), store.patiently():
        while not (job := poll()).ended:
            if workers == 1:
                _work_here(store, name, allowed, poll)
            else:
                _supervise(LocalPool(store.environment(), name, workers, allowed, options), poll)
    if job.state == "cancelled":
        raise FairtuneError(f"The study {name!r} was cancelled. Run it again to resume it.")
    if job.state == "failed":
        raise FairtuneError(f"The study {name!r} failed. {job.error}")


def _work_here(store: Store, name: str, allowed: list[str], poll: Callable[[], JobStatus]) -> None:
    from fairtune.pool.workers.worker import Worker

    alone = Worker(store, allowed, study=name, threads=resources.threads_each(1))
    alone.run(exit_when_idle=True, on_turn=poll)


def _supervise(pool: LocalPool, poll: Callable[[], JobStatus]) -> None:
    with pool:
        while not (job := poll()).ended:
            pool.replace_exited(sum(stage.finished for stage in job.stages.values()))
            time.sleep(_WATCH_PAUSE)


def worker(
    storage: str | None = None,
    *,
    study: str | None = None,
    device: str = "auto",
    threads: int | None = None,
    concluding_threads: int | None = None,
    exit_when_idle: bool = False,
    on_event: Callable[[str], None] = lambda line: None,
    on_join: Callable[[Callable[[], None]], None] = lambda leave: None,
) -> None:
    """Work in this thread on whatever is submitted.

    Args:
        storage: A SQLite or Postgres URL; by default ``$FAIRTUNE_STORAGE``, else ``fairtune.db``.
        study: Work on this study only.
        device: ``auto``, ``cpu``, ``cuda`` or ``cuda:N``.
        threads: CPU threads; by default ``$OMP_NUM_THREADS``, else 1.
        concluding_threads: Those for a study's last step, which the other workers wait for.
        exit_when_idle: Return when no study that this worker can serve is left unfinished.
        on_event: Called with a line for each thing that the worker does.
        on_join: Called once, with a function by which any thread can hand back the worker's trial
            before the process ends.
    """
    if threads is not None and threads < 1:
        raise InputError(f"A worker can't have {threads} threads. Use 1 or more.")
    threads = threads or resources.threads_each(1)
    allowed = devices.candidates(device)
    with sigterm_as_exit(), Store.open(storage) as store:
        from fairtune.pool.workers.worker import Worker

        if study is not None and exit_when_idle:
            store.job_status(study)  # a misspelt name is an error, and not an idle worker
        member = Worker(
            store,
            allowed,
            study=study,
            threads=threads,
            concluding_threads=concluding_threads,
            on_event=on_event,
        )
        on_join(member.leave)
        member.run(exit_when_idle=exit_when_idle)


def status(name: str | None = None, *, storage: str | None = None) -> Status:
    """Return the progress of the studies, and the live workers.

    Args:
        name: Only this study.
        storage: As for :func:`worker`.
    """
    with Store.open(storage, create=False) as store:
        return store.status(name)


def cancel(name: str, *, storage: str | None = None) -> bool:
    """Stop a study, which resumes if it is submitted again. False if it had ended already.

    Args:
        name: The study's name.
        storage: As for :func:`worker`.
    """
    with Store.open(storage, create=False) as store:
        return store.cancel(name)


def delete(name: str, *, storage: str | None = None) -> None:
    """Remove a study with its data, trials and models. Its holdout looks stay counted.

    Args:
        name: The study's name.
        storage: As for :func:`worker`.
    """
    with Store.open(storage, create=False) as store:
        store.delete(name)
