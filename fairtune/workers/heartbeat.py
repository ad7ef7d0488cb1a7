"""The thread that keeps a worker's lease alive, and stops the work when the lease has lapsed."""

import ctypes
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self, TypeVar

from fairtune.errors import FairtuneError
from fairtune.store.seat import Lease, Seat

T = TypeVar("T")

#: After a break in our own heartbeat, the others get this many beats to be heard again.
_GRACE_BEATS = 4


class _Lapsed(BaseException):
    """Raised in the working thread. No ``except Exception`` in a job's code swallows it."""


class Heartbeat:
    """Use in ``with``. The thread outlives any outage of the storage."""

    def __init__(self, seat: Seat) -> None:
        self._seat = seat
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="fairtune-heartbeat", daemon=True)
        self._guard = threading.Lock()
        self._working: tuple[str, int] | None = None  # the lease's id and the thread's

    def __enter__(self) -> Self:
        with suppress(FairtuneError):
            self._seat.reap(silent_too=False)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopped.set()
        self._thread.join(timeout=2)

    def while_held(self, lease: Lease, work: Callable[[], T]) -> T | None:
        """Run ``work`` in this thread. If the lease lapses, break it off and return ``None``."""
        thread = threading.get_ident()
        try:
            try:
                self._working = lease.id, thread
                return work()
            finally:
                with self._guard:
                    self._working = None
                    _raise_in(thread, None)
        except _Lapsed:
            return None

    def _run(self) -> None:
        timing = self._seat.timing
        grace = min(_GRACE_BEATS * timing.heartbeat, timing.stale_after)
        heard_since = last_beat = time.time()  # the wall clock also runs while a laptop sleeps
        while not self._stopped.wait(timing.heartbeat):
            with suppress(FairtuneError):
                working = self._working
                held = self._seat.beat()
                if working is not None and working[0] not in held:
                    self._break_off(working)
                # After an outage everyone looks stale, so silence proves nothing for a while.
                now = time.time()
                if not 0 <= now - last_beat <= max(timing.stale_after / 2, 1.5 * timing.heartbeat):
                    heard_since = now
                last_beat = now
                self._seat.reap(silent_too=now - heard_since >= grace)

    def _break_off(self, working: tuple[str, int]) -> None:
        with self._guard:
            if self._working == working:
                self._working = None
                _raise_in(working[1], _Lapsed)


def _raise_in(thread: int, error: type[BaseException] | None) -> None:
    """Raise ``error`` in a thread when it next runs Python code. ``None`` withdraws it."""
    pending = None if error is None else ctypes.py_object(error)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), pending)
