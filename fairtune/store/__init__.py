"""The storage: the only thing that the machines of a pool share."""

from fairtune.store.database import StorageError
from fairtune.store.schema import REPORTS_PATH
from fairtune.store.status import JobStatus, StageStatus, Status, WorkerStatus
from fairtune.store.store import Store

__all__ = [
    "REPORTS_PATH",
    "JobStatus",
    "StageStatus",
    "Status",
    "StorageError",
    "Store",
    "WorkerStatus",
]
