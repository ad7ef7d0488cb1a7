"""From a study and its table to a ``Dataset``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fairtune.data import groups
from fairtune.data.dataset import PARTS, Dataset, Rows
from fairtune.data.encoding import encode_columns
from fairtune.data.features import build_schema, choose_features, learn_types
from fairtune.data.fingerprint import Fingerprint
from fairtune.data.labels import describe_labels
from fairtune.data.locating import describe_files, locate
from fairtune.data.parts import cut, strata_of, with_cluster_sizes
from fairtune.data.schema import Schema
from fairtune.data.shares import combinations, plan_shares
from fairtune.data.splits import Split, split_rows
from fairtune.data.summary import describe_groups
from fairtune.data.usable import Usable, usable_rows
from fairtune.errors import InputError
from fairtune.metrics.outcomes import Sensitive
from fairtune.results.data import DataSummary, FileSummary, PartSizes
from fairtune.spec import StudySpec
from fairtune.tables import text
from fairtune.tables.column import Column
from fairtune.tables.numbers import parse_numbers, parse_weights
from fairtune.tables.reading import read_table, table_from_frame
from fairtune.tables.table import Table, check_options
from fairtune.types import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

_LABEL_STRATA = 5


def load_dataset(spec: StudySpec, base: Path, *, plain: bool = False) -> Dataset:
    """Read a study's files, which are relative to ``base`` or else to ``$FAIRTUNE_DATA``."""
    data = spec.data
    wanted = [name for _, name in data.roles()] + data.drop + (data.features or [])
    table = read_table(locate(data, base), data, wanted)
    files = describe_files(table.source)
    for file, expected in zip(files, data.sha256, strict=False):
        if file.sha256 != expected.lower():
            table.source.warn(f"{file.name} is not the file that data.sha256 describes.")
    return prepare(spec, table, files, plain=plain)


def dataset_from_frame(spec: StudySpec, frame: pd.DataFrame, *, plain: bool = False) -> Dataset:
    """Prepare a DataFrame, which is left unchanged. A ``category`` dtype is honoured."""
    table = table_from_frame(frame, spec.data)
    if not len(table) or not table.names:
        raise InputError("The DataFrame is empty. Give it rows and named columns.")
    check_options(table)
    coded = [str(name) for name, dtype in frame.dtypes.items() if str(dtype) == "category"]
    coded = [name for name in coded if table.find(name) not in table.numeric]
    options = spec.data.model_copy(update={"categorical": spec.data.categorical + coded})
    return prepare(spec, replace(table, options=options), plain=plain)


def _refuse_one_outcome(spec: StudySpec, values: Floats, where: str, remedy: str) -> None:
    if values.min() == values.max():
        side = "all are favourable" if values[0] else "none is favourable"
        held = "one value" if spec.task == "regression" else f"one class ({side})"
        raise InputError(f"The target {spec.data.target!r} has only {held} in {where}. {remedy}")


def _strata(spec: StudySpec, attributes: Sequence[Sensitive], labels: Floats) -> Ints:
    """Number the combinations of groups and label, so that a group's rows are neighbours."""
    known = ~np.isnan(labels)
    if spec.task == "regression":
        cuts = np.quantile(labels[known], np.arange(1, _LABEL_STRATA) / _LABEL_STRATA)
        labels = np.searchsorted(cuts, labels).astype(np.float64)
    kinds = np.where(known, labels, -1).astype(np.int64)
    return combinations([*(one.codes for one in attributes), kinds])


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


def _refuse_unfit_parts(spec: StudySpec, parts: Mapping[str, Rows]) -> None:
    for name, part in parts.items():
        if part.weights is not None and not part.weights.any():
            raise InputError(f"Every {name} row has weight 0 in {spec.data.weight!r}. Correct it.")
        if name != "holdout":
            remedy = "Use more rows with each outcome, or change the split."
            _refuse_one_outcome(spec, part.labels, f"the {name} part", remedy)


def _split(
    spec: StudySpec, usable: Usable, weights: Floats | None, *, planned: bool
) -> tuple[Split, tuple[Sensitive, ...]]:
    """Split the rows, and return their groups too."""
    table, labels, names = usable.table, usable.labels.values, spec.data.sensitive
    if planned:  # the plan needs the groups, so their cuts come from every row
        sensitive = groups.sensitive_attributes(table, names, spec.fairness)
        plan = plan_shares(spec, sensitive, labels, weights)
        strata = _strata(spec, sensitive[: len(names)], labels)
        return split_rows(table, spec.data, strata, None, plan), sensitive
    strata = _strata(spec, groups.single_attributes(table, names, spec.fairness), labels)
    split = split_rows(table, spec.data, strata, usable.times, None)
    return split, groups.sensitive_attributes(table, names, spec.fairness, split.marks("train"))


def prepare(
    spec: StudySpec, table: Table, files: Sequence[FileSummary] = (), *, plain: bool = False
) -> Dataset:
    """Filter, split and encode a table. All that a model sees is learnt from the training rows.

    ``plain`` parts have the same shares of every group, and know nothing of the whole table.
    """
    data = spec.data
    table = table.spelt_as([*(name for _, name in data.roles()), *spec.model.directions])
    offered, ignored = choose_features(table, data)
    usable = usable_rows(spec, table)
    table, labels = usable.table, usable.labels
    remedy = "Check data.favourable and data.keep, or choose another target."
    _refuse_one_outcome(spec, labels.values, table.source.name, remedy)
    weights = parse_weights(table.column(data.weight), data.decimal) if data.weight else None
    stratified = data.is_split_at_random and spec.target.kind.takes_weights and not plain
    planned = stratified and data.split_shares == "auto"
    split, sensitive = _split(spec, usable, weights, planned=planned)
    train = split.marks("train")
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
        weights,
        split.clusters,
        _incumbent(spec, table),
    )
    rows = rows if plain else with_cluster_sizes(rows)
    parts = cut(rows, split, strata_of(rows, split) if stratified else None)
    _refuse_unfit_parts(spec, parts)
    kinds = dict.fromkeys(schema.columns, "image") | dict.fromkeys(schema.numeric, "numeric")
    kinds |= dict.fromkeys(schema.categorical, "categorical")
    summary = DataSummary(
        rows=len(table),
        rows_unlabelled=int(np.isnan(labels.values).sum()),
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
        **describe_groups(rows, split),
        weight=data.weight,
        files=list(files),
    )
    positions = {name: table.positions[split.marks(name)] for name in PARTS}
    return Dataset(
        schema, **parts, positions=positions, summary=summary, warnings=tuple(table.source.warnings)
    )
