"""The storage: the only thing that the machines of a pool share."""

from fairtune.store.database import StorageError
from fairtune.store.status import JobStatus, StageStatus, Status, WorkerStatus
from fairtune.store.store import Store

__all__ = ["JobStatus", "StageStatus", "Status", "StorageError", "Store", "WorkerStatus"]
