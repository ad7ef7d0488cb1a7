"""Comparing methods over repeated splits, for a study file or a DataFrame."""

import os
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from fairtune.api.document import Document
from fairtune.api.outputs import output_folder, write_output
from fairtune.api.studies import Progress, counting_looks, finished
from fairtune.comparison.preparing import Penalties, PreparedComparison, Source
from fairtune.data.privacy import shareable_study
from fairtune.files import to_json
from fairtune.report.comparison.page import render
from fairtune.report.comparison.runs import runs_csv, runs_frame
from fairtune.results.comparison import ComparisonResult
from fairtune.types import Json

PAGE = "compare.html"


class Comparison(Document):
    """What a comparison found. ``comparison["table"]`` and the like read ``compare.json``."""

    def __init__(self, content: Json) -> None:
        super().__init__(shareable_study(content))

    @cached_property
    def result(self) -> ComparisonResult:
        """The same content as a typed record."""
        return ComparisonResult.from_json(self.to_json())

    @property
    def name(self) -> str:
        """The name under which the storage holds the comparison."""
        return self.result.comparison

    @property
    def runs(self) -> pd.DataFrame:
        """A row for each model, as in ``runs.csv``."""
        return runs_frame(self.result)

    def save(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """Write the page, the JSON and the runs, and return their folder.

        Args:
            folder: By default ``runs/NAME``.
        """
        path = output_folder(self.name, folder, entries=())
        texts = {
            PAGE: render(self.result),
            "runs.csv": runs_csv(self.result),
            "compare.json": to_json(self.to_json()) + "\n",
        }
        write_output(path, {name: text.encode() for name, text in texts.items()})
        return path

    def __repr__(self) -> str:
        return f"<Comparison {self.name!r}: {len(self.result.runs)} runs>"


def compare(
    source: Source,
    penalties: Penalties = None,
    *,
    splits: int = 3,
    lambdas: Sequence[float] | None = None,
    steps: int = 8,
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
    prepared = PreparedComparison.of(
        source,
        penalties,
        keys,
        splits=splits,
        lambdas=lambdas,
        steps=steps,
        vary=vary or {},
        tsne=tsne,
        landscape=landscape,
    )
    for note in prepared.warnings:
        warnings.warn(note, stacklevel=2)
    with (
        counting_looks(storage, prepared.job, workers, splits) as url,
        finished(prepared.job, url, workers, device, on_progress) as store,
    ):
        comparison = Comparison(store.result(prepared.job.name))
    for note in prepared.later_warnings(comparison.result):
        warnings.warn(note, stacklevel=2)
    return comparison
