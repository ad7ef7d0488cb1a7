"""Auditing decisions or scores that were made elsewhere. Nothing is trained."""

from __future__ import annotations

import datetime
import os
import warnings
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairtune.api.document import Document
from fairtune.auditing.findings import findings
from fairtune.auditing.rows import audited_rows, with_study
from fairtune.auditing.settings import Settings
from fairtune.data.locating import sha256_of
from fairtune.errors import InputError
from fairtune.files import plain, to_json, write_folder
from fairtune.report.audit.verdict import summary
from fairtune.spec import load_study
from fairtune.tables.reading import read_table, table_from_frame
from fairtune.tables.table import Table, check_options
from fairtune.types import Json, Verdict
from fairtune.version import __version__

if TYPE_CHECKING:
    import pandas as pd

    from fairtune.tables.frames import Tabular

FORMAT = 1


class Audit(Document):
    """What an audit found. ``audit["groups"]`` and the like read the keys of ``audit.json``."""

    @property
    def verdict(self) -> Verdict | None:
        """``None`` without a limit."""
        verdict: Verdict | None = self._content["verdict"]
        return verdict

    @property
    def metrics(self) -> dict[str, float | None]:
        return dict(self._content["metrics"])

    @property
    def groups(self) -> pd.DataFrame:
        """A row for each group of each attribute, over all rows."""
        import pandas as pd

        return pd.DataFrame(self["groups"])

    def summary(self) -> str:
        """Return the finding in a few plain sentences."""
        return "\n\n".join(summary(self._content))

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write ``audit.html`` and ``audit.json`` into ``folder``, and return the former's path."""
        from fairtune.report.audit.page import audit_html

        page, document = audit_html(self._content), to_json(self._content) + "\n"
        write_folder(Path(folder), {"audit.html": page.encode(), "audit.json": document.encode()})
        return Path(folder, "audit.html")

    def __repr__(self) -> str:
        return f"<Audit of {self._content['selection']['column']!r}: {self.verdict or 'no limit'}>"

    def __str__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        shown = ["attribute", "group", "rows", "selected", "selection_rate", "impact_ratio"]
        table = self.groups[shown].astype(dict.fromkeys(shown[-2:], float))
        paragraphs = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in summary(self._content))
        return paragraphs + table.round(3).to_html(index=False, na_rep="undefined")


def audit(
    data: Tabular | str | os.PathLike[str],
    *,
    study: str | os.PathLike[str] | None = None,
    **keys: Any,
) -> Audit:
    """Compare groups on the decisions or scores of any model or person.

    Args:
        data: A DataFrame, which is not changed, or the path of a table.
        study: A study file whose ``missing``, ``recode``, ``keep`` and ``bins`` are to apply.
        **keys: The options of ``fairtune audit``, with values as in a study file: ``sensitive``;
            ``decision`` and ``favourable``, or ``score``; ``target``, ``rule``, ``limit`` and so
            on. With a DataFrame, an array may stand in place of a column's name.
    """
    if isinstance(data, str | os.PathLike):
        found = audit_table([Path(data)], study, keys)
    else:
        from fairtune.tables.frames import with_columns

        frame, named = with_columns(data, keys)
        found = audit_table(frame, study, named)
    for note in found["warnings"]:
        warnings.warn(note, stacklevel=2)
    return found


def audit_table(
    data: Sequence[Path] | pd.DataFrame, study: str | os.PathLike[str] | None, keys: Json
) -> Audit:
    """Audit files that have the same columns, or a DataFrame. Warnings are only recorded."""
    spec = load_study(Path(study)) if study else None
    settings = Settings.of(keys, spec)
    table, files = _read(data, settings)
    if spec:
        table = with_study(table, spec.data)
    audited, question = audited_rows(table, settings), settings.question
    content = {
        "format": FORMAT,
        "target": settings.describe_target(),
        "selection": audited.selection,
        "labels": audited.labels,
        "by": question.by,
        **findings(audited, settings),
        "record": {
            "source": question.source,
            "period": question.period,
            "date": datetime.datetime.now(datetime.UTC).date().isoformat(),
            "version": __version__,
            "files": files,
            "dropped": audited.dropped,
            "weight": question.weight,
            "settings": table.options.model_dump(by_alias=True, exclude_defaults=True)
            | settings.fairness.model_dump(include={"continuous", "bins"}, exclude_defaults=True),
        },
        "warnings": table.source.warnings,
    }
    return Audit(plain(content))


def _read(data: Sequence[Path] | pd.DataFrame, settings: Settings) -> tuple[Table, list[Json]]:
    if isinstance(data, Sequence):
        if len({path.resolve() for path in data}) < len(data):
            raise InputError("A file is named twice, so its rows would count twice. Remove one.")
        wanted = [name for _, name in settings.question.roles()]
        table = read_table(data, settings.reading, wanted)
        return table, [
            {"name": path.name, "sha256": sha256_of(path), "rows": len(piece.lines)}
            for path, piece in zip(data, table.source.pieces, strict=True)
        ]
    if not len(data):
        raise InputError("The DataFrame is empty. Give it rows.")
    table = table_from_frame(data, settings.reading)
    check_options(table)
    return table, []
