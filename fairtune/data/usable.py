"""The rows of a table that a study can use."""

from dataclasses import dataclass

import numpy as np

from fairtune.data.labels import Labels, match_labels, regression_labels
from fairtune.errors import InputError
from fairtune.spec import StudySpec
from fairtune.tables import text
from fairtune.tables.kinds import parse_ordered
from fairtune.tables.table import Table, keep_rows
from fairtune.types import Floats


@dataclass(frozen=True)
class Usable:
    table: Table
    labels: Labels
    times: Floats | None
    #: How many of the others there were, by reason.
    dropped: dict[str, int]


def usable_rows(spec: StudySpec, table: Table) -> Usable:
    data = spec.data
    table, dropped = keep_rows(table)
    target = table.column(data.target)
    if data.favourable is None:
        labels = regression_labels(target, data, stated=target.name in table.numeric)
    else:
        labels = match_labels(target, data.favourable, data)
    times = parse_ordered(table.column(data.split_time), data) if data.split_time else None
    usable = np.ones(len(table), bool)
    for what, name, values in (
        ("target", data.target, labels.values),
        ("split_time", data.split_time, times),
    ):
        if values is not None and (count := int((usable & ~np.isfinite(values)).sum())):
            usable &= np.isfinite(values)
            dropped[f"missing {what}"] = count
            table.source.warn(
                f"Dropped {text.counted(count)} where the {what} {name!r} is missing."
            )
        if not usable.any():
            raise InputError(
                f"Column {name!r} of {table.source.name} has no values. Choose another {what}."
            )
    times = None if times is None else times[usable]
    return Usable(table.take(usable), labels.take(usable), times, dropped)
