"""Leaving in good order on Ctrl-C, on SIGTERM and when the parent has died."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: Seconds that a process spends on leaving in good order.
SHUTDOWN_TIMEOUT = 8.0


@contextmanager
def sigterm_as_exit() -> Iterator[None]:
    """Meanwhile, let SIGTERM unwind the stack, unless the program handles it itself."""
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


class Shutdown:
    """Ends a process that is nothing but a worker, even in the middle of a long native call.

    Python runs signal handlers only between the main thread's bytecodes. A signal's number
    reaches the wake-up socket at once, so a thread that reads it does the leaving.
    """

    def __init__(self, *, with_parent: bool) -> None:
        #: Called before the process ends.
        self.callbacks: list[Callable[[], None]] = []
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        signal.set_wakeup_fd(self._writer.fileno())
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, frame: None)
        threading.Thread(target=self._await_signal, daemon=True).start()
        if with_parent:
            threading.Thread(target=self._await_parent, daemon=True).start()

    def _await_signal(self) -> None:
        while (number := self._reader.recv(1)[0]) not in (signal.SIGINT, signal.SIGTERM):
            pass
        self._leave(128 + number)

    def _await_parent(self) -> None:
        """The parent holds the other end of standard input, which closes however it dies."""
        while os.read(0, 1024):
            pass
        self._leave(128 + signal.SIGTERM)

    def _leave(self, status: int) -> None:
        for callback in self.callbacks:
            cleanup = threading.Thread(target=callback, daemon=True)
            cleanup.start()
            cleanup.join(SHUTDOWN_TIMEOUT)
        os._exit(status)
