"""Adding the rows of ``data.unlabelled`` to a study's table, after its own."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from fairtune import size_limits
from fairtune.errors import InputError
from fairtune.spec.section import name_key
from fairtune.spec.table import DataSection, TableOptions
from fairtune.tables import text
from fairtune.tables.cells import joined
from fairtune.tables.column import Source
from fairtune.tables.reading import read_table
from fairtune.tables.table import Table

_FORM = {"columns", "comment", "delimiter", "decimal", "encoding", "header_row", "sheet"}


def read_unlabelled(paths: Sequence[Path], data: DataSection, wanted: Sequence[str]) -> Table:
    """Read files that are saved like those of ``data.path``, with or without the target."""
    options = TableOptions.model_validate(data.model_dump(include=_FORM))
    try:
        return read_table(paths, options, wanted)
    except InputError:
        if not data.columns:
            raise
    others = [name for name in data.columns if name_key(name) != name_key(data.target)]
    return read_table(paths, options.model_copy(update={"columns": others}), wanted)


def _joint_source(first: Source, second: Source) -> Source:
    if len({first.decimal, second.decimal} - {None}) > 1:
        raise InputError(
            f"{first.name} writes decimals with {first.decimal!r}, and {second.name} with "
            f"{second.decimal!r}. Save them alike."
        )
    return Source(
        first.pieces + second.pieces,
        first.decimal or second.decimal,
        first.warnings + second.warnings,
    )


def with_unlabelled(table: Table, more: Table, target: str, needed: Sequence[str]) -> Table:
    """Return both tables as one. ``more`` may lack the columns that are not ``needed``."""
    if absent := [name for name in dict.fromkeys(needed) if not more.find(name)]:
        raise InputError(
            f"data.unlabelled needs the table's features and groups, and {more.source.name} lacks "
            f"{text.listing(absent)}. Add them, or list them in data.drop."
        )
    source, rows = _joint_source(table.source, more.source), len(table) + len(more)
    size_limits.enforce_shape(rows, len(table.names), source.name)
    if more.find(target) and not more.raw(target).blank.all():
        source.warn(
            f"The rows of data.unlabelled count as having no outcome, so their {target!r} is not "
            "used. If they do have one, add them to the table itself."
        )
    cells = {}
    for name, same in table.cells.items():
        found = None if name == table.find(target) else more.find(name)
        if found and name in needed:
            more.raw(found)  # refuses two different columns of this name
        cells[name] = [
            joined([one, more.cells[found][0] if found else pa.nulls(len(more), one.type)])
            for one in same
        ]
    return replace(table, cells=cells, source=source, positions=np.arange(rows))
