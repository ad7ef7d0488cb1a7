"""The storage: the only thing that the machines of a pool share."""

from fairtune.pool.store.database import StorageError
from fairtune.pool.store.schema import REPORTS_PATH
from fairtune.pool.store.status import JobStatus, StageStatus, Status, WorkerStatus
from fairtune.pool.store.store import Store

__all__ = [
    "REPORTS_PATH",
    "JobStatus",
    "StageStatus",
    "Status",
    "StorageError",
    "Store",
    "WorkerStatus",
]
