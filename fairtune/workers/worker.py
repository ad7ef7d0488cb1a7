"""The claim loop: take a step of some job, do it, hand it in."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress

from fairtune import plugins
from fairtune.errors import DivergedError, FairtuneError
from fairtune.files import to_json
from fairtune.jobs import Conclusion, Job, Outcome, Plan
from fairtune.store import StorageError, Store
from fairtune.store.schema import JOB_FORMAT
from fairtune.store.seat import Lease, Offer, error_text
from fairtune.version import __version__
from fairtune.workers.devices import recover
from fairtune.workers.heartbeat import Heartbeat
from fairtune.workers.kinds import KINDS, Factory
from fairtune.workers.resources import limited_threads

_MOST_JOBS_KEPT = 4
#: Seconds between polls: at first, at most while a job is under way, and at most otherwise.
_FIRST_PAUSE, _BUSY_PAUSE, _IDLE_PAUSE = 0.02, 0.2, 1.0


class Worker:
    """One member of the pool, which works in the thread that calls :meth:`run`.

    ``on_event`` gets a line for each thing that it does.
    """

    def __init__(
        self,
        store: Store,
        devices: Sequence[str],
        *,
        study: str | None = None,
        threads: int = 1,
        kinds: Mapping[str, Factory] = KINDS,
        on_event: Callable[[str], None] = lambda line: None,
    ) -> None:
        self._store = store
        self._study = study
        self._threads = threads
        self._kinds = kinds
        self._tell = on_event
        self._jobs: dict[str, Job] = {}  # by id, the one used last at the end
        self._restore = ExitStack()
        self._seat = store.join(devices, only=study)

    def run(self, *, exit_when_idle: bool, on_turn: Callable[[], object] = lambda: None) -> None:
        """Work for ever, or until no job that this worker can serve is left unfinished.

        However it ends, a step under way is handed back. ``on_turn`` is called between steps.
        """
        try:
            with self._restore, self._store.patiently(), Heartbeat(self._seat) as heartbeat:
                wanted = "any study" if self._study is None else f"the study {self._study!r}"
                self._tell(f"Ready on {self._seat.device} for {wanted} in {self._store.url_shown}.")
                self._loop(heartbeat, exit_when_idle, on_turn)
        finally:
            self.leave()

    def leave(self) -> None:
        """Hand back the step under way and take no other. Any thread may call this."""
        self._seat.leave()

    def _loop(
        self, heartbeat: Heartbeat, exit_when_idle: bool, on_turn: Callable[[], object]
    ) -> None:
        pause = _FIRST_PAUSE
        while True:
            on_turn()
            offers = self._seat.offers()
            self._jobs = {i: job for i, job in self._jobs.items() if i in {o.id for o in offers}}
            servable = [offer for offer in offers if self._accepts(offer)]
            if any(self._serve(offer, heartbeat) for offer in servable):
                pause = _FIRST_PAUSE
                continue
            if exit_when_idle and not servable:
                if offers and self._study is not None:
                    reason = self._seat.declined[offers[0].id]
                    raise FairtuneError(f"Can't work on {self._study!r} here. {reason}")
                return
            time.sleep(pause)
            pause = min(1.5 * pause, _BUSY_PAUSE if servable else _IDLE_PAUSE)

    def _accepts(self, offer: Offer) -> bool:
        if offer.id not in self._seat.declined and (reason := self._objection(offer)):
            self._decline(offer, reason)
        return offer.id not in self._seat.declined

    def _objection(self, offer: Offer) -> str | None:
        if offer.format > JOB_FORMAT or offer.kind not in self._kinds:
            return (
                f"It is a {offer.kind!r} job from fairtune {offer.written_by}, which a worker with "
                f"fairtune {__version__} can't read. Upgrade the worker."
            )
        if missing := [needed for needed in offer.requires if not plugins.is_installed(needed)]:
            return f"It needs the plug-in {' and '.join(missing)}. Install that for the worker."
        return None

    def _decline(self, offer: Offer, reason: str) -> None:
        self._seat.declined[offer.id] = reason
        with suppress(FairtuneError):
            self._seat.beat()
        self._tell(f"{offer.name}: left to other workers. {reason}")

    def _serve(self, offer: Offer, heartbeat: Heartbeat) -> bool:
        """Do one step of a job, and tell whether there was one."""
        if not offer.ready:
            if not self._jobs:  # get ready while another worker plans the stage
                self._load(offer)
            return False
        if (job := self._load(offer)) is None or (lease := self._seat.claim(offer, job)) is None:
            return False
        started = time.monotonic()
        product = heartbeat.while_held(lease, lambda: _attempt(job, lease))
        if product is None:
            self._jobs.pop(offer.id)  # it was broken off anywhere, so its caches can't be trusted
        kept = product is not None and self._seat.hand_in(lease, product)
        news = _news(product) if kept else "dropped, as it was cancelled or given to another worker"
        self._tell(f"{offer.name}: {_title(lease)} {news} ({time.monotonic() - started:.1f} s)")
        if isinstance(product, Exception):
            recover(self._seat.device)
        return True

    def _load(self, offer: Offer) -> Job | None:
        """Return the job, from the cache if possible. Failing to make it may be our own fault."""
        if (job := self._jobs.pop(offer.id, None)) is None:
            while len(self._jobs) >= _MOST_JOBS_KEPT:
                del self._jobs[next(iter(self._jobs))]
            try:
                job = self._kinds[offer.kind](self._seat.job_storage(offer), self._seat.device)
            except StorageError:
                raise
            except Exception as error:
                self._decline(offer, f"Loading it failed. {error_text(error)}")
                return None
            self._restore.close()  # the job may have loaded further libraries
            self._restore.enter_context(limited_threads(self._threads))
        self._jobs[offer.id] = job
        return job


def _attempt(job: Job, lease: Lease) -> Plan | Outcome | Conclusion | Exception:
    """Do a step. What it raises, or what can't be stored, is the step's failure and not ours."""
    try:
        if lease.kind == "open":
            plan = job.open_stage(lease.stage)
            to_json(plan.content)
            return plan
        if lease.kind == "finish":
            conclusion = job.finish()
            to_json(conclusion.result)
            return conclusion
        outcome = job.train(lease.stage, lease.slot, lease.proposal)
        if not math.isfinite(outcome.value):
            raise DivergedError(f"The trial's value is {outcome.value}.")
        to_json([outcome.attrs, outcome.details])
        return outcome
    except StorageError:
        raise
    except Exception as error:
        return FairtuneError(error_text(error))  # the original's frames may hold a GPU's memory


def _title(lease: Lease) -> str:
    if lease.kind == "trial":
        return f"{lease.stage} slot {lease.slot}"
    return f"plan of {lease.stage}" if lease.kind == "open" else "conclusion"


def _news(product: object) -> str:
    if isinstance(product, Exception):
        return f"failed: {product}"
    return f"done, value {product.value:.4f}" if isinstance(product, Outcome) else "done"
