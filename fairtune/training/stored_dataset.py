"""A job's table, as it travels through the storage."""

import gzip
import hashlib
import json
from functools import cached_property

import numpy as np

from fairtune.data.dataset import PARTS, Dataset, Rows
from fairtune.data.packing import pack_rows, unpack_rows
from fairtune.data.schema import Schema
from fairtune.files import to_json
from fairtune.jobs import JobStorage
from fairtune.spec import parse_study
from fairtune.spec.study import StudySpec
from fairtune.types import Json

_ABOUT, _SPLIT = "about.json", "split.csv.gz"


def pack(dataset: Dataset, warnings: list[str]) -> tuple[dict[str, bytes], str]:
    """Return the blobs that ``StoredDataset`` reads, and a digest of the rows and their split.

    The holdout is a blob of its own, so that training never even loads it.
    """
    blobs = {part: pack_rows(getattr(dataset, part)) for part in PARTS}
    digest = hashlib.sha256(dataset.summary.fingerprint.encode())
    for content in blobs.values():
        digest.update(content)
    about = {
        "schema": dataset.schema.to_json(),
        "summary": dataset.summary.to_json(),
        "warnings": warnings,
    }
    blobs[_ABOUT] = to_json(about, indent=None).encode()
    blobs[_SPLIT] = gzip.compress(_split_csv(dataset), compresslevel=1, mtime=0)
    return blobs, digest.hexdigest()


def _split_csv(dataset: Dataset) -> bytes:
    rows = np.concatenate([dataset.positions[part] for part in PARTS])
    parts = np.repeat(range(len(PARTS)), [len(dataset.positions[part]) for part in PARTS])
    order = rows.argsort()
    pairs = zip(rows[order].tolist(), parts[order].tolist(), strict=True)
    return ("row,part\n" + "".join(f"{row},{PARTS[part]}\n" for row, part in pairs)).encode()


class StoredDataset:
    """Reads each piece when it is first needed."""

    def __init__(self, storage: JobStorage) -> None:
        self.storage = storage

    @cached_property
    def spec(self) -> StudySpec:
        return parse_study(self.storage.settings, source=f"the stored study {self.storage.name!r}")

    @cached_property
    def _about(self) -> Json:
        return dict(json.loads(self.storage.blob(_ABOUT)))

    @cached_property
    def schema(self) -> Schema:
        return Schema.from_json(self._about["schema"])

    @property
    def summary(self) -> Json:
        return dict(self._about["summary"])

    @property
    def warnings(self) -> list[str]:
        return list(self._about["warnings"])

    def size(self, part: str) -> int:
        return int(self._about["summary"]["parts"][part])

    def rows(self, part: str) -> Rows:
        return unpack_rows(self.storage.blob(part))

    def split_csv(self) -> bytes:
        return gzip.decompress(self.storage.blob(_SPLIT))
