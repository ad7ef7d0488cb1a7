"""Which workers are alive."""

import os
import socket
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

import sqlalchemy as sa

from fairtune.pool.store.database import NOW
from fairtune.pool.store.schema import Row, workers


@cache
def this_machine() -> str:
    """Return a text that two processes share only if they see the same process ids."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return f"{socket.gethostname()} {uuid.getnode()}"


def alive(
    connection: sa.Connection, *where: sa.ColumnElement[bool], or_silent: bool = False
) -> list[Row]:
    """Return the live workers, each with the seconds for which it has been ``silent``.

    Each is held to its own limit on silence, so machines with different settings can mix.
    """
    silent = (NOW - workers.c.seen_at).label("silent")
    query = sa.select(workers, silent).where(*where)
    found = connection.execute(query.order_by(workers.c.host, workers.c.pid))
    return [w for w in found if (or_silent or w.silent <= w.stale_after) and not _has_exited(w)]


def _has_exited(worker: Row) -> bool:
    """Tell whether the worker ran on this machine and its process is certainly gone."""
    if os.name != "posix" or worker.machine != this_machine():
        return False
    try:
        os.kill(worker.pid, 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        return False
    with suppress(OSError):  # a zombie still answers to its id
        return Path(f"/proc/{worker.pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
    return False
