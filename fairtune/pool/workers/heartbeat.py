"""The thread that keeps a worker's lease alive, and stops the work when the lease has expired."""

import ctypes
import logging
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Self, TypeVar

from fairtune.errors import FairtuneError
from fairtune.pool.store.outputs import error_text
from fairtune.pool.store.worker_lease import Lease, LeaseManager

T = TypeVar("T")

_log = logging.getLogger(__name__)
#: After a break in our own heartbeat, the others get this many beats to be heard again.
_GRACE_BEATS = 4


class _Expired(BaseException):
    """Raised in the working thread. No ``except Exception`` in a job's code swallows it."""


class Heartbeat:
    """Use in ``with``. The thread outlives any outage of the storage."""

    def __init__(self, leases: LeaseManager) -> None:
        self._leases = leases
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="fairtune-heartbeat", daemon=True)
        self._guard = threading.Lock()
        self._working: tuple[str, int] | None = None  # the lease's id and the thread's
        self._heard_since = self._last_beat = time.time()

    def __enter__(self) -> Self:
        with suppress(FairtuneError):
            self._leases.requeue_stale(include_silent=False)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopped.set()
        self._thread.join(timeout=2)

    def while_held(self, lease: Lease, work: Callable[[], T]) -> T | None:
        """Run ``work`` in this thread. If the lease expires, break it off and return ``None``."""
        try:
            try:
                self._watch((lease.id, threading.get_ident()))
                return work()
            finally:
                self._watch(None)
                _checkpoint()
        except _Expired:
            self._watch(None)
            return None

    def _watch(self, working: tuple[str, int] | None) -> None:
        with self._guard:
            self._working = working

    @property
    def _pause(self) -> float:
        timing = self._leases.timing
        slowed = min(self._leases.slowness * timing.heartbeat, timing.stale_after / 4)
        return max(timing.heartbeat, slowed)

    def _run(self) -> None:
        while not self._stopped.wait(self._pause):
            try:
                self._beat()
            except FairtuneError:
                pass  # the storage is away or locked; the working thread will say so if it lasts
            except Exception as error:
                _log.warning("A heartbeat failed: %s", error_text(error))
            self._leases.rest()

    def _beat(self) -> None:
        working = self._working
        held = self._leases.heartbeat()
        with self._guard:
            if working is not None and working == self._working and working[0] not in held:
                _interrupt(working[1])
        self._leases.requeue_stale(
            include_silent=self._heard_long_enough(), heard_within=self._pause
        )

    def _heard_long_enough(self) -> bool:
        """After an outage everyone looks stale, so for a while silence proves nothing."""
        timing, now = self._leases.timing, time.time()  # this clock runs while a laptop sleeps
        if not 0 <= now - self._last_beat <= max(timing.stale_after / 2, 1.5 * timing.heartbeat):
            self._heard_since = now
        self._last_beat = now
        return now - self._heard_since >= min(_GRACE_BEATS * self._pause, timing.stale_after)


def _interrupt(thread: int) -> None:
    """Raise in a working thread when it next runs Python code, unless it is in an import.

    A half-imported library can fail every later trial, so that is left to a later heartbeat.
    """
    for frame, _ in traceback.walk_stack(sys._current_frames()[thread]):
        if frame.f_code is Heartbeat.while_held.__code__:
            break
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(_Expired))


def _checkpoint() -> None:
    """Entering a function delivers an exception that another thread has left pending."""
