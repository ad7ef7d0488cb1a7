"""Recognising the table of a study that an earlier release stored, and split in another way."""

import numpy as np

from fairtune.data.dataset import PARTS, Dataset, Rows
from fairtune.data.packing import unpack_rows
from fairtune.jobs import JobStorage
from fairtune.results.data import DataSummary
from fairtune.training.stored_dataset import StoredDataset
from fairtune.types import Floats


def holds_table(dataset: Dataset, storage: JobStorage) -> bool:
    """Tell whether a stored study was made from the same files as ``dataset``, or the same rows."""
    was, now = StoredDataset(storage).about.summary, dataset.summary
    if was.files and [one.sha256 for one in was.files] == [one.sha256 for one in now.files]:
        return True
    if (was.fingerprint, _rows_read(was)) != (now.fingerprint, _rows_read(now)):
        return False
    # The fingerprint leaves out the incumbent's scores and the user's own split.
    stored = [_labelled(unpack_rows(storage.blob(part))) for part in PARTS]
    given = [_labelled(getattr(dataset.as_read or dataset, part)) for part in PARTS]
    if now.split.kind == "random":
        stored, given = ([np.sort(np.hstack(parts))] for parts in (stored, given))
    return all(np.array_equal(*pair, equal_nan=True) for pair in zip(stored, given, strict=True))


def _rows_read(summary: DataSummary) -> int:
    return summary.rows + summary.rows_dropped


def _labelled(rows: Rows) -> Floats:
    """Return the incumbent's scores, or else the labels, of the rows that have a label."""
    return (rows.labels if rows.incumbent is None else rows.incumbent)[~np.isnan(rows.labels)]
