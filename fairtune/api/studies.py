"""Running a study, from a study file, a DataFrame or generated data."""

from __future__ import annotations

import logging
import os
import shlex
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairtune.api import process_looks
from fairtune.api.earlier import Borrowed, refuse_without_storage
from fairtune.api.families import (
    own_family,
    plain_keys,
    rehearsed,
    with_dtypes,
    with_family,
    worker_plan,
)
from fairtune.api.outputs import refuse_to_replace
from fairtune.api.pool import finish
from fairtune.api.results import Result, delivered_model
from fairtune.api.streaming import stream_rest
from fairtune.data.checks.leaks import leak_refusal
from fairtune.data.checks.screening import screen
from fairtune.data.dataset import Dataset
from fairtune.data.direction import direction_refusal
from fairtune.data.prepare import dataset_from_frame, load_dataset
from fairtune.data.privacy import stored_toml
from fairtune.data.refining import refined
from fairtune.data.rest import Rest
from fairtune.files import temporary_folder
from fairtune.folders import write_folder
from fairtune.jobs import Submission
from fairtune.migrations.submissions import EarlierIdentity
from fairtune.pool.store import JobStatus, Store
from fairtune.pool.workers import devices, resources
from fairtune.spec import load_study, study_from_keywords
from fairtune.spec.study import StudySpec
from fairtune.study.feasibility import check_study
from fairtune.study.submission import submission
from fairtune.training import search_space

if TYPE_CHECKING:
    import pandas as pd

    from fairtune.tables.frames import Tabular

_log = logging.getLogger(__name__)

Progress = Callable[[JobStatus], None]


def _names_files(value: object) -> bool:
    listed = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(one, str | os.PathLike) for one in listed)


@dataclass(frozen=True)
class Study:
    """A study that has been read and checked, and is ready to submit."""

    job: Submission
    #: What the user should know before it trains.
    warnings: list[str]
    #: The table, if the study holds only a sample of it.
    rest: Rest | None = None

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], storage: str | None = None) -> Study:
        """``storage`` holds any earlier study that this one builds on."""
        written = load_study(Path(path))
        spec = with_family(written, Path(path).parent)
        # A wrong family or penalty is refused before a large table is read.
        search_space.pairs_of(spec)
        borrowed = Borrowed.of(spec, storage)
        spec, written = borrowed.applied_to(spec), borrowed.applied_to(written)
        command = f"fairtune run {shlex.quote(Path(path).name)}"
        read = partial(load_dataset, base=Path(path).parent)
        dataset = with_dtypes(spec, read(spec), None)
        return cls.of(spec, dataset, command, read=read, written=written)._with(borrowed)

    @classmethod
    def from_frame(cls, table: Tabular, storage: str | None = None, /, **keys: Any) -> Study:
        from fairtune.tables.frames import as_frame, with_columns

        frame, keys = with_columns(table, keys)
        more = None if _names_files(keys.get("unlabelled", [])) else keys.pop("unlabelled")
        spec = with_family(study_from_keywords(**plain_keys(keys)))
        borrowed = Borrowed.of(spec, storage)
        spec = borrowed.applied_to(spec)
        more = None if more is None else as_frame(more)
        read = partial(dataset_from_frame, frame=frame, unlabelled=more)
        dataset = with_dtypes(spec, read(spec), frame)
        return cls.of(spec, dataset, read=read, frame=frame)._with(borrowed)

    @classmethod
    def of(
        cls,
        spec: StudySpec,
        dataset: Dataset,
        command: str | None = None,
        *,
        read: Callable[..., Dataset] | None = None,
        frame: pd.DataFrame | None = None,
        written: StudySpec | None = None,
    ) -> Study:
        """Check and pack a study. ``read`` reads its table again, for other settings.

        ``frame`` is the table if it was given as one, where a label such as "1" stays a string.
        ``written`` is the study as its file has it, if that names an object to import.
        """
        text_labels = False
        if frame is not None:
            from fairtune.tables.frames import holds_text

            text_labels = holds_text(frame, spec.data.target)
        rest, dataset = dataset.rest, refined(spec, dataset)
        decided = spec.deciding(dataset.summary.default_decision)
        doubts = check_study(decided, dataset) + rehearsed(decided, dataset)
        screening = screen(dataset, spec.data.known_beforehand)
        notes = [*dataset.warnings, *screening.warnings(), *doubts]
        origin = {
            "command": command,
            "study_file": stored_toml(written or spec),
            "text_labels": text_labels,
        }
        refusal = dataset.refusal or direction_refusal(spec) or leak_refusal(dataset)
        job = submission(spec, dataset, notes, origin)
        earlier = EarlierIdentity(spec, dataset, read, frame)
        job = replace(job, refusal=refusal, identity_beside=earlier)
        return cls(job, [] if refusal else notes, rest)

    def _with(self, borrowed: Borrowed) -> Study:
        return replace(self, job=borrowed.added_to(self.job))

    def testing(self, test: bool) -> Study:
        """Return the study, which leaves its holdout unread unless it is to ``test``."""
        return replace(self, job=replace(self.job, test=test))

    @property
    def name(self) -> str:
        return self.job.name

    def submit(self, storage: str | None = None) -> bool:
        """Leave the study in the storage for workers. False if it was there already."""
        with Store.open(storage) as store:
            return store.submit(self.job)

    def run(
        self,
        storage: str | None = None,
        *,
        workers: int | None = None,
        device: str = "auto",
        on_progress: Progress | None = None,
        on_event: Callable[[str], None] = lambda line: None,
    ) -> Result:
        """Submit the study, or resume it, and work on it until it has a verdict."""
        is_sample = self.rest is not None
        with finished(
            self.job, storage, workers, device, on_progress, is_sample=is_sample
        ) as store:
            if self.rest:
                stream_rest(store, self.name, self.rest, on_event)
            result = Result.fetch(store, self.name)
            if own_family(self.job) and (selected := result["selected"]):
                delivered_model(store.job_storage(self.name), selected["family"])  # as a check
        return result


@contextmanager
def finished(
    job: Submission,
    storage: str | None,
    workers: int | None,
    device: str,
    on_progress: Progress | None,
    *,
    is_sample: bool = False,
) -> Iterator[Store]:
    """Submit or resume a job, work on it to its end, and yield the storage that holds it."""
    devices.candidates(device)  # a missing GPU is refused before anything is stored
    workers, options = worker_plan(job, workers)
    size = sum(map(len, job.blobs.values()))
    with Store.open(storage) as store:
        store.submit(job)
        if own_family(job) and any(
            one.finished for one in store.job_status(job.name).stages.values()
        ):
            _log.warning(
                "The storage already holds %r, and its trials are not trained again. If your code "
                "now has other arguments or settings, give the study a new name.",
                job.name,
            )
        finish(
            store,
            job.name,
            workers=workers,
            device=device,
            on_progress=on_progress,
            options=options,
            fitting=partial(resources.default_workers, table_bytes=size, is_sample=is_sample),
        )
        yield store


@contextmanager
def storage_or_scratch(storage: str | None) -> Iterator[str]:
    """Yield ``storage``, or without one a SQLite file that is removed afterwards."""
    if storage is not None:
        yield storage
        return
    with temporary_folder() as scratch:
        yield f"sqlite:///{scratch / 'fairtune.db'}"


@contextmanager
def counting_looks(
    storage: str | None, job: Submission, workers: int | None, looks: int = 1
) -> Iterator[str]:
    """Yield ``storage``, or without one a scratch storage that knows this process's looks."""
    with storage_or_scratch(storage) as url:
        # Several workers finish their trials in any order, so a repeat may find another model.
        # So may a user's own code.
        is_repeatable = workers == 1 and not own_family(job)
        counted = process_looks.counted(job, url, looks, repeatable=is_repeatable)
        with counted if storage is None else nullcontext():
            yield url


def tune(
    frame: Tabular,
    *,
    test: bool = True,
    storage: str | None = None,
    workers: int | None = 1,
    device: str = "auto",
    on_progress: Progress | None = None,
    **keys: Any,
) -> Result:
    """Find the most useful model that meets a fairness limit, and test it on untouched rows.

    Args:
        frame: The table: a DataFrame, or an array whose columns are named from 0.
            It is not changed.
        test: False reports on the validation rows and leaves the holdout unread, so it costs no
            look. The same call without it then tests, and in a storage trains nothing again.
        storage: A SQLite or Postgres URL, where the study can be resumed and watched. Without one,
            no file is left behind, and looks at the holdout are counted within this process.
        workers: Local processes; 1 works in this one, and ``None`` uses every core or GPU.
        device: ``auto``, ``cpu``, ``cuda`` or ``cuda:N``.
        on_progress: Called with the study's status as it goes.
        **keys: Any key of the study file, such as ``target``, ``favourable``, ``sensitive``,
            ``metric`` and ``limit``. Write ``lambda_`` for ``lambda``. An array may stand in
            place of a column's name, as in ``target=y, sensitive=s``, and ``unlabelled`` may be a
            DataFrame. ``family`` may be a scikit-learn estimator, a ``TorchFamily`` or a
            ``TorchModel``, and ``space`` may map hyperparameters to Optuna's distributions.
    """
    if storage is None:
        refuse_without_storage(keys)
    with devices.reading_on(device):
        study = Study.from_frame(frame, storage, **keys).testing(test)
    for note in study.warnings:
        warnings.warn(note, stacklevel=2)
    with counting_looks(storage, study.job, workers) as url:
        return study.run(url, workers=workers, device=device, on_progress=on_progress)


def write_demo(folder: Path) -> Path:
    """Write a generated table and its study file into ``folder``, and return the latter's path."""
    from fairtune.study import demo

    files = demo.files()
    there = [folder / name for name in files if (folder / name).is_file()]
    refuse_to_replace(path for path in there if path.read_bytes() != files[path.name])
    write_folder(folder, files)
    return folder / demo.STUDY_FILE
