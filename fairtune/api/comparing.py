"""Comparing methods over repeated splits, for a study file or a DataFrame."""

from __future__ import annotations

import itertools
import os
import shlex
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairtune.api.document import Document
from fairtune.api.results import output_folder
from fairtune.api.studies import Progress, finished, storage_or_scratch
from fairtune.comparison import Design, design_of, submission
from fairtune.comparison.splits import split_specs
from fairtune.data.dataset import Dataset
from fairtune.data.prepare import dataset_from_frame, load_dataset
from fairtune.errors import InputError
from fairtune.files import to_json, write_folder
from fairtune.jobs import Submission
from fairtune.report.compare import flat_runs, render, runs_csv
from fairtune.spec import StudySpec, load_study, study_from_keywords, to_toml, with_keys
from fairtune.training.search_space import check_hyperparameters
from fairtune.types import Json

if TYPE_CHECKING:
    Source = str | os.PathLike[str] | pd.DataFrame

__all__ = ["Comparison", "PreparedComparison", "compare"]

PAGE = "compare.html"
_SPLITS, _STEPS = 3, 8


class Comparison(Document):
    """What a comparison found. ``comparison["table"]`` and the like read ``compare.json``."""

    @property
    def name(self) -> str:
        return str(self._content["comparison"])

    @property
    def runs(self) -> pd.DataFrame:
        """A row for each model, as in ``runs.csv``."""
        return pd.DataFrame(flat_runs(self._content))

    def save(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """Write the page, the JSON and the runs, by default to ``runs/NAME``; return the folder."""
        path = output_folder(self.name, folder)
        texts = {
            PAGE: render(self._content),
            "runs.csv": runs_csv(self._content),
            "compare.json": to_json(self._content) + "\n",
        }
        write_folder(path, {name: text.encode() for name, text in texts.items()})
        return path

    def __repr__(self) -> str:
        return f"<Comparison {self.name!r}: {len(self._content['runs'])} runs>"


@dataclass(frozen=True)
class PreparedComparison:
    """A comparison that has been read and checked, and is ready to run."""

    job: Submission
    #: What the user should know before it trains.
    warnings: list[str]
    #: How many it will train.
    models: int

    @classmethod
    def of(
        cls,
        source: Source,
        penalties: str | Sequence[str] | None = None,
        *,
        splits: int = _SPLITS,
        lambdas: Sequence[float] | None = None,
        steps: int = _STEPS,
        vary: Mapping[str, Sequence[Any]] | None = None,
        tsne: bool = False,
        landscape: bool = False,
        **keys: Any,
    ) -> PreparedComparison:
        """See :func:`compare`."""
        spec, read = _study(source, keys)
        design, notes = design_of(
            spec,
            None if penalties is None else _names(penalties),
            splits=splits,
            lambdas=lambdas,
            steps=steps,
            vary=vary or {},
            tsne=tsne,
            landscape=landscape,
        )
        datasets = map(read, split_specs(spec, design.splits))
        first = next(datasets)
        check_hyperparameters(spec, len(first.train))
        notes = [*first.warnings, *notes]
        from_file = not keys and not isinstance(source, pd.DataFrame)
        command = _command(Path(str(source)), design) if from_file else None
        job = submission(
            spec,
            design,
            itertools.chain([first], datasets),
            {"data": first.summary, "warnings": notes},
            {"command": command, "study_file": to_toml(spec)},
        )
        return cls(job, notes, design.models)

    def run(
        self,
        storage: str | None = None,
        *,
        workers: int | None = None,
        device: str = "auto",
        on_progress: Progress | None = None,
    ) -> Comparison:
        """Submit the comparison, or resume it, and work on it until it has finished."""
        with finished(self.job, storage, workers, device, on_progress) as store:
            return Comparison(store.result(self.job.name))

    def later_warnings(self, comparison: Comparison) -> list[str]:
        """Return the warnings that only training brought to light."""
        return [note for note in comparison["warnings"] if note not in self.warnings]


def _study(source: Source, keys: Json) -> tuple[StudySpec, Callable[[StudySpec], Dataset]]:
    if isinstance(source, pd.DataFrame):
        return study_from_keywords(**keys), lambda spec: dataset_from_frame(spec, source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Can't compare on a {type(source).__name__}. Give a DataFrame or a path.")
    path = Path(source)
    return with_keys(load_study(path), keys), lambda spec: load_dataset(spec, path.parent)


def _names(penalties: str | Sequence[str]) -> list[str]:
    written = penalties if isinstance(penalties, str) else ",".join(map(str, penalties))
    if not (names := [name.strip() for name in written.split(",") if name.strip()]):
        raise InputError("--penalties is empty. Name some, such as cs,cvm, or write all.")
    return names


def _command(path: Path, design: Design) -> str:
    """Return the command that repeats a comparison."""

    def listed(values: Sequence[Any]) -> str:
        return ",".join(v if isinstance(v, str) else to_json(v, indent=None) for v in values)

    names = list(dict.fromkeys(method.penalty for method in design.methods))
    words = ["fairtune", "compare", path.name, "--penalties", listed(names[1:] or names)]
    words += ["--splits", str(design.splits)]
    if design.lambdas:
        words += ["--lambdas", listed(design.lambdas)]
    else:
        words += ["--steps", str(design.steps)]
    for key, values in design.vary.items():
        words += ["--vary", f"{key}={listed(values)}"]
    return shlex.join(words + ["--tsne"] * design.tsne + ["--landscape"] * design.landscape)


def compare(
    source: Source,
    penalties: str | Sequence[str] | None = None,
    *,
    splits: int = _SPLITS,
    lambdas: Sequence[float] | None = None,
    steps: int = _STEPS,
    vary: Mapping[str, Sequence[Any]] | None = None,
    tsne: bool = False,
    landscape: bool = False,
    storage: str | None = None,
    workers: int | None = 1,
    device: str = "auto",
    on_progress: Progress | None = None,
    **keys: Any,
) -> Comparison:
    """Train several methods over a range of λ on repeated splits, and measure each holdout.

    Args:
        source: A study file's path, or a DataFrame, which is not changed.
        penalties: Names, sums such as ``cs+0.5*kl``, ``post_eodds`` or ``all``. The default is the
            study's own. The unpenalised model is always included, as ``none``.
        splits: How many random splits. Each counts as a look at the table's holdout.
        lambdas: The λ for every method. Without them, each method finds ``steps`` of its own.
        vary: Values by key, for an ablation: ``{"kernel": ["gaussian", "laplacian"]}``.
        tsne: Also draw the hidden layer of each method's chosen model.
        landscape: Also draw each method's penalty around its chosen model's weights.
        storage: A SQLite or Postgres URL, where the comparison can be resumed. Without one, no
            file is left behind.
        workers: Local processes; 1 works in this one, and ``None`` uses every core or GPU.
        device: ``auto``, ``cpu``, ``cuda`` or ``cuda:N``.
        on_progress: Called with the job's status as it goes.
        **keys: Any key of the study file, as for ``tune``. They override a file's.
    """
    contest = PreparedComparison.of(
        source,
        penalties,
        splits=splits,
        lambdas=lambdas,
        steps=steps,
        vary=vary,
        tsne=tsne,
        landscape=landscape,
        **keys,
    )
    for note in contest.warnings:
        warnings.warn(note, stacklevel=2)
    with storage_or_scratch(storage) as url:
        comparison = contest.run(url, workers=workers, device=device, on_progress=on_progress)
    for note in contest.later_warnings(comparison):
        warnings.warn(note, stacklevel=2)
    return comparison
