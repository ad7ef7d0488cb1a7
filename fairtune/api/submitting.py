"""Leaving a study to a pool, and waiting for it later."""

from __future__ import annotations

import logging
import time
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from fairtune.api import pool
from fairtune.api.families import worker_plan
from fairtune.api.results import Result
from fairtune.api.streaming import stream_rest
from fairtune.api.studies import Progress, Study
from fairtune.errors import FairtuneError
from fairtune.pool.store import JobStatus, Store
from fairtune.pool.store.address import STORAGE_VARIABLE
from fairtune.pool.workers import devices

if TYPE_CHECKING:
    from fairtune.tables.frames import Tabular

_log = logging.getLogger(__name__)
#: Seconds of waiting after which a lack of workers is worth a word.
_QUIET = 10.0


class SubmittedStudy:
    """A study in a storage, which goes on whether or not anyone waits for it."""

    def __init__(
        self, study: Study, storage: str, on_progress: Progress | None, work: Future[None] | None
    ) -> None:
        #: The name under which the storage holds the study.
        self.name = study.name
        self._rest = study.rest
        self._storage, self._on_progress, self._work = storage, on_progress, work

    def status(self) -> JobStatus:
        """Return the study's state and the progress of each stage."""
        return pool.status(self.name, storage=self._storage).studies[0]

    def done(self) -> bool:
        """Tell whether the study has finished, failed or been cancelled."""
        return self.status().ended

    def cancel(self) -> bool:
        """Stop the study, which resumes if it is submitted again. False if it had ended."""
        return pool.cancel(self.name, storage=self._storage)

    def result(self, timeout: float | None = None) -> Result:
        """Wait for the study, and return its result. It raises if it fails or is cancelled.

        Args:
            timeout: Seconds after which to raise ``TimeoutError``. The study goes on.
        """
        started, warned = time.monotonic(), False

        def watch(job: JobStatus) -> None:
            nonlocal warned
            if self._on_progress:
                self._on_progress(job)
            if job.ended:
                return
            if self._work and self._work.done() and (error := self._work.exception()):
                raise FairtuneError(f"The workers of {self.name!r} stopped. {error}") from error
            waited = time.monotonic() - started
            if timeout is not None and waited >= timeout:
                raise TimeoutError(
                    f"The study {self.name!r} is {job.state}. {job.waiting or ''}".strip()
                )
            if job.waiting and waited > _QUIET and not warned and not self._work:
                _log.warning("%s: %s", self.name, job.waiting)
                warned = True

        with Store.open(self._storage, create=False) as store:
            pool.finish(store, self.name, workers=0, device="cpu", on_progress=watch)
            if self._rest:
                stream_rest(store, self.name, self._rest, _log.info)
            return Result.fetch(store, self.name)

    def __repr__(self) -> str:
        return f"<SubmittedStudy {self.name!r}>"


def submit(
    frame: Tabular,
    *,
    test: bool = True,
    storage: str | None = None,
    workers: int | None = 0,
    device: str = "auto",
    on_progress: Progress | None = None,
    **keys: Any,
) -> SubmittedStudy:
    """Check a study and leave it in a storage, without waiting for any trial.

    Args:
        frame: The table, as for ``tune``.
        test: As for ``tune``.
        storage: A SQLite or Postgres URL; by default ``$FAIRTUNE_STORAGE``, else ``fairtune.db``.
        workers: 0 leaves the study to ``fairtune worker``. Otherwise as for ``tune``, in the
            background, and this process does not exit until the study ends or is cancelled.
        device: That of those workers and of the text encoder, as for ``tune``.
        on_progress: Called with the study's status while ``result`` waits.
        **keys: Any key of the study file, as for ``tune``.
    """
    with devices.reading_on(device):
        study = Study.from_frame(frame, storage, **keys).testing(test)
    for note in study.warnings:
        warnings.warn(note, stacklevel=2)
    workers, options = worker_plan(study.job, workers)
    with Store.open(storage) as store:
        store.submit(study.job)
        url = store.environment()[STORAGE_VARIABLE]  # the same from any working directory

    def work() -> None:
        with Store.open(url) as store:
            pool.finish(store, study.name, workers=workers, device=device, options=options)

    background = ThreadPoolExecutor(thread_name_prefix="fairtune")
    working = None if workers == 0 else background.submit(work)
    background.shutdown(wait=False)
    return SubmittedStudy(study, url, on_progress, working)
