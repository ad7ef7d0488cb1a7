"""Worker processes on this machine, which live no longer than their parent."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from fairtune.errors import FairtuneError
from fairtune.store import Store
from fairtune.workers.resources import THREAD_VARIABLES, threads_each
from fairtune.workers.signals import SHUTDOWN_TIMEOUT

#: -P: a file in the user's folder must not stand in for a module that the worker imports.
COMMAND = (sys.executable, "-P", "-m", "fairtune", "worker")
#: Deaths for each worker, with no trial finished in between, before the pool gives up.
_MOST_DEATHS = 4


class _Child:
    def __init__(self, arguments: Sequence[str], environment: dict[str, str]) -> None:
        self.arguments = arguments
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [*COMMAND, *arguments],
            env=environment,
            stdin=subprocess.PIPE,  # see signals.Shutdown
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,  # Ctrl-C is the parent's to pass on
        )

    def last_error(self) -> str:
        if self.process.returncode < 0:
            return f"It was killed by signal {-self.process.returncode}."
        self._output.seek(0)
        lines = self._output.read().decode(errors="replace").strip().splitlines()
        return lines[-1].removeprefix("Error: ") if lines else "It printed nothing."

    def ask_to_stop(self) -> None:
        if self.process.stdin is not None:
            self.process.stdin.close()

    def join(self, deadline: float) -> None:
        self.ask_to_stop()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(max(deadline - time.monotonic(), 0))
        self.process.kill()
        self.process.wait()
        self._output.close()


class LocalPool:
    """``count`` workers for one job, dealt out over ``devices``. Use in ``with``."""

    def __init__(self, store: Store, name: str, count: int, devices: Sequence[str]) -> None:
        threads = str(threads_each(count))
        self._environment = os.environ | store.environment()
        self._environment |= dict.fromkeys(THREAD_VARIABLES, threads)
        home = str(Path(__file__).parents[2])
        if not home.endswith("-packages"):  # run from a checkout, perhaps without installing it
            paths = filter(None, [os.environ.get("PYTHONPATH"), home])
            self._environment["PYTHONPATH"] = os.pathsep.join(paths)
        common = [f"--study={name}", "--exit-when-idle", "--exit-with-parent"]
        self._plans = [[*common, f"--device={devices[i % len(devices)]}"] for i in range(count)]
        self._children: list[_Child] = []
        self._deaths = self._progress = 0

    def __enter__(self) -> Self:
        try:
            for arguments in self._plans:
                self._children.append(_Child(arguments, self._environment))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        for child in self._children:
            child.ask_to_stop()
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT + 1
        for child in self._children:
            child.join(deadline)

    def replace_exited(self, progress: int) -> None:
        """Replace the workers that have gone. ``progress`` counts the job's finished trials."""
        if progress != self._progress:
            self._deaths, self._progress = 0, progress
        for index, child in enumerate(self._children):
            if child.process.poll() is None:
                continue
            self._deaths += child.process.returncode != 0  # else it saw the job end
            if self._deaths > _MOST_DEATHS * len(self._plans):
                raise FairtuneError(
                    f"The worker processes keep dying. The last one: {child.last_error()} "
                    "Finished trials are kept; run again to resume, perhaps with fewer --workers."
                )
            child.join(0)
            self._children[index] = _Child(child.arguments, self._environment)
