"""What makes a model's gap, and what each feature does to its score."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairtune.api.document import Document
from fairtune.api.model import Model, as_model, new_rows, with_terms
from fairtune.data.privacy import without_folders
from fairtune.report.explanation.page import findings, render_explanation
from fairtune.results.explanation import ExplainedModel
from fairtune.serving.explaining import Rivals, explain_table

if TYPE_CHECKING:
    import pandas as pd

    from fairtune.tables.frames import Tabular


class Explanation(Document):
    """What ``explain`` found. ``found["attributes"]`` and the like read ``explain.json``'s keys."""

    def __init__(self, result: ExplainedModel) -> None:
        result = result.model_copy(update={"warnings": list(map(without_folders, result.warnings))})
        super().__init__(result.to_json())
        self._result = result

    @property
    def shares(self) -> pd.DataFrame:
        """Each feature's share of the gap, with a column for each attribute."""
        import pandas as pd

        return pd.DataFrame({name: gap.features for name, gap in self._result.attributes.items()})

    def summary(self) -> str:
        """Return each attribute's gap, and what makes it, in a few plain sentences."""
        return "\n\n".join(findings(self._result))

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write ``explain.html`` and ``explain.json``, and return the former's path.

        Args:
            folder: Where to write them. It is made if need be.
        """
        return self._write(folder, "explain", render_explanation(self._result))

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<Explanation of {self._result.study!r} on {self._result.rows:,} rows>"


def explain(
    model: Model | str | os.PathLike[str],
    data: Tabular | str | os.PathLike[str],
    *,
    sensitive: str | Sequence[str] = (),
    target: str | None = None,
    baseline: Model | str | os.PathLike[str] | None = None,
    incumbent: str | None = None,
    incumbent_lower_is_favourable: bool = False,
    **reading: Any,
) -> Explanation:
    """Find which features make a model's gap, and what each does to the score.

    Args:
        model: A model, or its folder.
        data: A DataFrame, or the path of a table.
        sensitive: The sensitive columns, if they are not the study's.
        target: The column of true outcomes, if it is not the study's.
        baseline: Another model to set beside it, or that model's folder.
        incumbent: The column of today's score, if it is not the study's.
        incumbent_lower_is_favourable: Whether that is a score of risk.
        **reading: What the cells leave open, as for ``Model.predict``.
    """
    other = None if baseline is None else as_model(baseline)._saved
    rivals = Rivals(other, incumbent, incumbent_lower_is_favourable)
    saved, terms = with_terms(model, sensitive, target)
    result = explain_table(saved, terms, new_rows(data, reading), rivals)
    for note in result.warnings:
        warnings.warn(note, stacklevel=2)
    return Explanation(result)
