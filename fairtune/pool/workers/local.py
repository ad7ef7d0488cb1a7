"""Worker processes on this machine, which live no longer than their parent."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from fairtune.errors import FairtuneError
from fairtune.pool.workers.resources import THREAD_VARIABLES, cores, threads_each
from fairtune.pool.workers.signals import SHUTDOWN_TIMEOUT

#: -P: a file in the user's folder must not stand in for a module that the worker imports.
COMMAND = (sys.executable, "-P", "-m", "fairtune", "worker")
_STANDBY = (sys.executable, "-P", "-m", "fairtune.cli.standby")
#: Deaths for each worker, with no trial finished in between, before the pool gives up.
_MOST_DEATHS = 4


class _Child:
    def __init__(self, command: Sequence[str], environment: dict[str, str]) -> None:
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.PIPE,  # see signals.Shutdown
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,  # Ctrl-C is the parent's to pass on
        )

    def order(self, arguments: Sequence[str], environment: dict[str, str]) -> None:
        """Turn a process that stands by into a worker. If it has died, it will be replaced."""
        assert self.process.stdin is not None
        with suppress(BrokenPipeError):
            line = json.dumps([["worker", *arguments], environment]) + "\n"
            os.write(self.process.stdin.fileno(), line.encode())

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


_standing_by: list[_Child] = []


def _environment(count: int) -> dict[str, str]:
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads_each(count)))
    home = str(Path(__file__).parents[3])
    if not home.endswith("-packages"):  # run from a checkout, perhaps without installing it
        paths = filter(None, [os.environ.get("PYTHONPATH"), home])
        environment["PYTHONPATH"] = os.pathsep.join(paths)
    return environment


@contextmanager
def standing_by(count: int) -> Iterator[None]:
    """Start the processes of a coming pool now, since their imports take seconds."""
    try:
        for _ in range(count if count > 1 else 0):
            _standing_by.append(_Child(_STANDBY, _environment(count)))
        yield
    finally:
        while _standing_by:
            _standing_by.pop().join(0)


class LocalPool:
    """``count`` workers for one job, dealt out over ``devices``. Use in ``with``.

    ``storage`` is the environment that leads them to the job, and ``options`` go to each command.
    """

    def __init__(
        self,
        storage: dict[str, str],
        name: str,
        count: int,
        devices: Sequence[str],
        options: Sequence[str] = (),
    ) -> None:
        self._storage = storage
        common = [f"--study={name}", "--exit-when-idle", "--exit-with-parent", *options]
        common.append(f"--concluding-threads={min(count * threads_each(count), cores())}")
        self._plans = [[*common, f"--device={devices[i % len(devices)]}"] for i in range(count)]
        self._children: list[_Child] = []
        self._deaths = self._progress = 0

    def __enter__(self) -> Self:
        try:
            for arguments in self._plans:
                self._children.append(self._start(arguments))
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
            self._children[index] = self._start(self._plans[index])

    def _start(self, arguments: Sequence[str]) -> _Child:
        if not _standing_by:
            return _Child([*COMMAND, *arguments], _environment(len(self._plans)) | self._storage)
        child = _standing_by.pop()
        child.order(arguments, self._storage)
        return child
