"""Holding a delivered model against its own target, on new rows."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from fairtune.api.document import Summarised
from fairtune.api.model import Model, new_rows, with_terms
from fairtune.data.privacy import without_folders
from fairtune.deployment.monitoring.result import monitor_rows
from fairtune.report.monitoring.page import render_monitor
from fairtune.report.monitoring.summary import MonitorSummary
from fairtune.results.monitoring import MonitorResult

if TYPE_CHECKING:
    import pandas as pd

    from fairtune.tables.frames import Tabular


class Monitoring(Summarised):
    """What ``monitor`` found. ``found["periods"]`` and the like read ``monitor.json``'s keys."""

    def __init__(self, result: MonitorResult) -> None:
        result = result.model_copy(update={"warnings": list(map(without_folders, result.warnings))})
        super().__init__(result.to_json(), result.cautions)
        self._result = result

    @property
    def alarm(self) -> bool:
        """Whether any period shows that the limit is broken."""
        return self._result.alarm

    @property
    def periods(self) -> pd.DataFrame:
        """A row for each period."""
        import pandas as pd

        return pd.DataFrame(self["periods"])

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write ``monitor.html`` and ``monitor.json``, and return the former's path.

        Args:
            folder: Where to write them. It is made if need be.
        """
        return self._write(folder, "monitor", render_monitor(self._result))

    def __repr__(self) -> str:
        return f"<Monitoring of {self._result.study!r}: {MonitorSummary(self._result).status}>"

    def _paragraphs(self) -> list[str]:
        return MonitorSummary(self._result).paragraphs()


def monitor_tables(
    model: Model | str | os.PathLike[str],
    tables: Sequence[Tabular | str | os.PathLike[str]],
    *,
    period: str | None,
    sensitive: str | Sequence[str],
    target: str | None,
    earlier_periods: int,
    **reading: Any,
) -> MonitorResult:
    """Do what ``monitor`` does, but only record the warnings."""
    saved, terms = with_terms(model, sensitive, target)
    data = [new_rows(table, reading) for table in tables]
    result = monitor_rows(saved, terms, data, period, earlier_periods)
    return result.model_copy(update={"warnings": saved.doubts + result.warnings})


def monitor(
    model: Model | str | os.PathLike[str],
    data: Tabular | str | os.PathLike[str] | Sequence[Tabular | str | os.PathLike[str]],
    *,
    period: str | None = None,
    sensitive: str | Sequence[str] = (),
    target: str | None = None,
    earlier_periods: int = 0,
    **reading: Any,
) -> Monitoring:
    """Score new rows, and hold each period against the model's own target.

    Args:
        model: A model, or its folder.
        data: A DataFrame or the path of a table, or a list of them with the oldest first.
        period: The column that holds each row's period. Without it, each table is a period.
        sensitive: The sensitive columns, if the model does not record them.
        target: The column of true outcomes, if it is not the study's.
        earlier_periods: How many periods were monitored before these, and are not given again.
        **reading: What the cells leave open, as for ``Model.predict``.
    """
    result = monitor_tables(
        model,
        data if isinstance(data, list | tuple) else [cast(Any, data)],
        period=period,
        sensitive=sensitive,
        target=target,
        earlier_periods=earlier_periods,
        **reading,
    )
    for note in [*result.warnings, *(caution.message for caution in result.cautions)]:
        warnings.warn(note, stacklevel=2)
    return Monitoring(result)
