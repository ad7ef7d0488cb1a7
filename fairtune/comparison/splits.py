"""The repeated splits of a table, as they travel through the storage, and one of them at work."""

import hashlib
import json
import zlib
from collections.abc import Iterable
from functools import cached_property

from fairtune.data.dataset import PARTS, Dataset, Rows
from fairtune.data.packing import pack_rows, unpack_rows
from fairtune.data.schema import Schema
from fairtune.files import to_json
from fairtune.jobs import JobStorage
from fairtune.models.problem import Problem
from fairtune.penalties.protocol import Options
from fairtune.spec import StudySpec, with_keys
from fairtune.training import search_space
from fairtune.training.trial_trainer import TrialTrainer

_SEEDS = 2**31


def is_fixed(spec: StudySpec) -> bool:
    """Tell whether a column decides the split, so that repeats differ only in the models' seeds."""
    return bool(spec.data.split or spec.data.split_time)


def split_specs(spec: StudySpec, splits: int) -> list[StudySpec]:
    """Return the study for each distinct split. The first is the study's own."""
    seeds = range(spec.data.split_seed, spec.data.split_seed + (1 if is_fixed(spec) else splits))
    return [with_keys(spec, {"split_seed": seed % _SEEDS}) for seed in seeds]


def pack(datasets: Iterable[Dataset]) -> tuple[dict[str, bytes], str]:
    """Return the blobs that ``StoredSplit`` reads, and a digest of them."""
    blobs, digest = {}, hashlib.sha256()
    for index, dataset in enumerate(datasets):
        blobs[f"{index}.schema"] = to_json(dataset.schema.to_json(), indent=None).encode()
        for part in PARTS:
            content = pack_rows(getattr(dataset, part))
            digest.update(content)
            blobs[f"{index}.{part}"] = zlib.compress(content, 1)
    return blobs, digest.hexdigest()


class StoredSplit:
    """One split, read when it is first needed. ``looks`` are counted before its holdout is."""

    def __init__(
        self, storage: JobStorage, spec: StudySpec, index: int, looks: int, device: str
    ) -> None:
        self.index = index
        self._storage, self._spec, self._looks, self._device = storage, spec, looks, device
        self._stored_as = 0 if is_fixed(spec) else index
        self._benches: dict[Options, TrialTrainer] = {}

    @cached_property
    def problem(self) -> Problem:
        schema = Schema.from_json(json.loads(self._storage.blob(f"{self._stored_as}.schema")))
        return Problem.of(self._spec, schema, self._rows("train"), self._rows("validation"))

    @cached_property
    def holdout(self) -> Rows:
        self._storage.look(self._looks)
        return self._rows("holdout")

    def bench(self, variant: StudySpec) -> TrialTrainer:
        """Return a workbench with the penalty options of ``variant``."""
        options = search_space.options_of(variant)
        if options not in self._benches:
            self._benches[options] = TrialTrainer(variant, self.problem, self._device)
        return self._benches[options]

    def _rows(self, part: str) -> Rows:
        return unpack_rows(zlib.decompress(self._storage.blob(f"{self._stored_as}.{part}")))
