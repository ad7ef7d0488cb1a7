"""From a study and its table to a ``Dataset``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fairtune.data import groups
from fairtune.data.dataset import PARTS, Dataset, Rows
from fairtune.data.encoding import encode_columns
from fairtune.data.features import build_schema, choose_features, learn_types
from fairtune.data.fingerprint import Fingerprint
from fairtune.data.labels import Labels, describe_labels, match_labels, regression_labels
from fairtune.data.locating import describe_files, locate
from fairtune.data.schema import Schema
from fairtune.data.splits import split_rows
from fairtune.errors import InputError
from fairtune.results.data import DataSummary, FileSummary, PartSizes
from fairtune.spec import StudySpec
from fairtune.tables import text
from fairtune.tables.column import Column
from fairtune.tables.kinds import parse_ordered
from fairtune.tables.numbers import parse_numbers, parse_weights
from fairtune.tables.reading import read_table, table_from_frame
from fairtune.tables.table import Table, check_options, keep_rows
from fairtune.types import Bools, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

_LABEL_STRATA = 5


def load_dataset(spec: StudySpec, base: Path) -> Dataset:
    """Read a study's files, which are relative to ``base`` or else to ``$FAIRTUNE_DATA``."""
    data = spec.data
    wanted = [name for _, name in data.roles()] + data.drop + (data.features or [])
    table = read_table(locate(data, base), data, wanted)
    files = describe_files(table.source)
    for file, expected in zip(files, data.sha256, strict=False):
        if file.sha256 != expected.lower():
            table.source.warn(f"{file.name} is not the file that data.sha256 describes.")
    return prepare(spec, table, files)


def dataset_from_frame(spec: StudySpec, frame: pd.DataFrame) -> Dataset:
    """Prepare a DataFrame, which is left unchanged. A ``category`` dtype is honoured."""
    table = table_from_frame(frame, spec.data)
    if not len(table) or not table.names:
        raise InputError("The DataFrame is empty. Give it rows and named columns.")
    check_options(table)
    coded = [str(name) for name, dtype in frame.dtypes.items() if str(dtype) == "category"]
    coded = [name for name in coded if table.find(name) not in table.numeric]
    options = spec.data.model_copy(update={"categorical": spec.data.categorical + coded})
    return prepare(spec, replace(table, options=options))


@dataclass(frozen=True)
class _Usable:
    """The rows that a study can use."""

    table: Table
    labels: Labels
    times: Floats | None
    #: How many of the others there were, by reason.
    dropped: dict[str, int]


def _usable_rows(spec: StudySpec, table: Table) -> _Usable:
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
    return _Usable(table.take(usable), labels.take(usable), times, dropped)


def _refuse_one_outcome(spec: StudySpec, values: Floats, where: str, remedy: str) -> None:
    if values.min() == values.max():
        side = "all are favourable" if values[0] else "none is favourable"
        held = "one value" if spec.task == "regression" else f"one class ({side})"
        raise InputError(f"The target {spec.data.target!r} has only {held} in {where}. {remedy}")


def _strata(spec: StudySpec, table: Table, labels: Floats) -> Ints:
    """Number the combinations of groups and label, so that a group's rows are neighbours."""
    if spec.task == "regression":
        cuts = np.quantile(labels, np.arange(1, _LABEL_STRATA) / _LABEL_STRATA)
        labels = np.searchsorted(cuts, labels).astype(np.float64)
    strata = np.zeros(len(table), np.int64)
    for attribute in groups.single_attributes(table, spec.data.sensitive, spec.fairness):
        strata = strata * (len(attribute.groups) + 1) + attribute.codes + 1
        strata = np.unique(strata, return_inverse=True)[1]
    return strata * _LABEL_STRATA + labels.astype(np.int64)


def _incumbent(spec: StudySpec, table: Table) -> Floats | None:
    if not spec.data.incumbent:
        return None
    column = table.column(spec.data.incumbent)
    scores = parse_numbers(column, spec.data.decimal)
    if not (known := np.isfinite(scores)).any():
        raise InputError(f"data.incumbent {column.name!r} has no scores. Choose another column.")
    if not known.all():
        table.source.warn(f"The incumbent has no score in {text.counted(int((~known).sum()))}.")
    return np.where(known, -scores if spec.data.incumbent_lower_is_favourable else scores, np.nan)


def _fingerprint(
    spec: StudySpec, table: Table, columns: Mapping[str, Column], schema: Schema, rows: Rows
) -> str:
    data, fingerprint = spec.data, Fingerprint(len(table))
    for index, name in enumerate(schema.numeric):
        if name not in (data.split_by, data.split_time):
            fingerprint.add_numbers(name, rows.features.numbers[:, index])
    for name, column in columns.items():
        if name not in (*schema.numeric, data.split_by, data.split_time):
            fingerprint.add(column)
    for name in filter(None, (data.target, *data.sensitive, data.weight)):
        fingerprint.add(table.column(name))
    return fingerprint.hexdigest()


def _part(spec: StudySpec, rows: Rows, chosen: Bools, name: str) -> Rows:
    part = rows.take(chosen)
    if part.weights is not None and not part.weights.any():
        raise InputError(f"Every {name} row has weight 0 in {spec.data.weight!r}. Correct it.")
    if name != "holdout":
        remedy = "Use more rows with each outcome, or change the split."
        _refuse_one_outcome(spec, part.labels, f"the {name} part", remedy)
    if part.clusters is None:
        return part
    return replace(part, clusters=np.unique(part.clusters, return_inverse=True)[1])


def prepare(spec: StudySpec, table: Table, files: Sequence[FileSummary] = ()) -> Dataset:
    """Filter, split and encode a table. All that a model sees is learnt from the training rows."""
    data = spec.data
    table = table.spelt_as([*(name for _, name in data.roles()), *spec.model.directions])
    offered, ignored = choose_features(table, data)
    usable = _usable_rows(spec, table)
    table, labels = usable.table, usable.labels
    remedy = "Check data.favourable and data.keep, or choose another target."
    _refuse_one_outcome(spec, labels.values, table.source.name, remedy)
    split = split_rows(table, data, _strata(spec, table, labels.values), usable.times)
    train = split.parts == 0
    sensitive = groups.sensitive_attributes(table, data.sensitive, spec.fairness, train)
    columns = {name: table.column(name) for name in offered}
    types = learn_types(table, columns, train, listed=data.features is not None)
    schema = build_schema(spec, table, types, labels.take(train))
    if data.image:
        columns[data.image] = table.column(data.image)
    rows = Rows(
        spec.task,
        encode_columns(schema, table, columns)[0],
        labels.values,
        sensitive,
        parse_weights(table.column(data.weight), data.decimal) if data.weight else None,
        split.clusters,
        _incumbent(spec, table),
    )
    chosen = {name: split.parts == index for index, name in enumerate(PARTS)}
    parts = {name: _part(spec, rows, chosen[name], name) for name in PARTS}
    kinds = dict.fromkeys(schema.columns, "image") | dict.fromkeys(schema.numeric, "numeric")
    kinds |= dict.fromkeys(schema.categorical, "categorical")
    targeted = [one for one in sensitive if one.targeted]
    summary = DataSummary(
        rows=len(table),
        rows_dropped=sum(usable.dropped.values()),
        dropped=usable.dropped,
        fingerprint=_fingerprint(spec, table, columns, schema, rows),
        task=spec.task,
        target=data.target,
        labels=describe_labels(spec, labels),
        parts=PartSizes(**{name: len(part) for name, part in parts.items()}),
        split=split.summary,
        features={name: kinds[name] for name in columns if name in kinds},
        dates=list(schema.dates),
        ignored=ignored | types.useless,
        sensitive=data.sensitive,
        groups={
            one.name: dict(zip(one.groups, groups.group_sizes(one).tolist(), strict=True))
            for one in sensitive
        },
        unknown={one.name: int((one.codes < 0).sum()) for one in sensitive},
        targeted=[one.name for one in targeted],
        left_out={
            one.name: list(compress(one.groups, np.logical_not(one.in_target)))
            for one in targeted
            if not all(one.in_target)
        },
        continuous=[one.name for one in sensitive if one.values is not None],
        weight=data.weight,
        files=list(files),
    )
    positions = {name: table.positions[chosen[name]] for name in PARTS}
    return Dataset(
        schema, **parts, positions=positions, summary=summary, warnings=tuple(table.source.warnings)
    )
