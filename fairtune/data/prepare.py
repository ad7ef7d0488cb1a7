"""From a study and its table to a ``Dataset``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fairtune.data.checks.copies import copies_among
from fairtune.data.checks.memorised import memorised, memorised_warning
from fairtune.data.dataset import PARTS, Dataset, Rows
from fairtune.data.features.encoding import encode_columns
from fairtune.data.features.free_text import FREE_TEXT, is_free_text
from fairtune.data.features.types import (
    build_schema,
    choose_features,
    is_vector,
    learn_types,
    warn_of_free_text,
)
from fairtune.data.fingerprint import Fingerprint
from fairtune.data.groups import attributes
from fairtune.data.groups.within import refuse_unmixed, with_table_sizes
from fairtune.data.labels import describe_labels
from fairtune.data.locating import describe_files, locate, locate_unlabelled
from fairtune.data.payoffs import incumbent_of
from fairtune.data.population import Population, PopulationReader
from fairtune.data.rest import Rest
from fairtune.data.sampling.studies import refuse_strays, study_sample
from fairtune.data.schema import Schema
from fairtune.data.split.dealing import Split, split_rows
from fairtune.data.split.lots import draw_lots
from fairtune.data.split.parts import are_small, cut, strata_of, with_cluster_sizes
from fairtune.data.split.shares import combinations, plan_shares
from fairtune.data.summary import describe_groups, untested
from fairtune.data.unlabelled import read_unlabelled, with_unlabelled
from fairtune.data.usable import Usable, usable_rows
from fairtune.errors import InputError
from fairtune.metrics.outcomes import Sensitive
from fairtune.results.data import DataSummary, FileSummary, PartSizes
from fairtune.spec import StudySpec
from fairtune.spec.table import DataSection
from fairtune.tables import text
from fairtune.tables.column import Column
from fairtune.tables.reading import table_from_frame
from fairtune.tables.stream import Stream, open_table, within_size
from fairtune.tables.table import Table, check_options
from fairtune.types import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

_LABEL_STRATA = 5


def _wanted(data: DataSection) -> list[str]:
    return (
        [name for _, name in data.roles()] + data.drop + (data.features or []) + (data.text or [])
    )


def load_dataset(
    spec: StudySpec, base: Path, *, plain: bool = False, order: Sequence[str] = ()
) -> Dataset:
    """Read a study's files, which are relative to ``base`` or else to ``$FAIRTUNE_DATA``."""
    data, paths = spec.data, locate(spec.data, base)
    whole = open_table(paths, data, _wanted(data), data.sample_rows)
    table = _held(spec, whole, has_unlabelled=bool(data.unlabelled) and not plain)
    files, more = describe_files(table.source), None
    for file, expected in zip(files, data.sha256, strict=False):
        if file.sha256 != expected.lower():
            table.source.warn(f"{file.name} is not the file that data.sha256 describes.")
    if data.unlabelled and not plain:
        more = read_unlabelled(locate_unlabelled(data, base, paths), data, _wanted(data))
        files += describe_files(more.source)
    dataset = prepare(spec, table, files, more, plain=plain, base=base, order=order)
    return _with_rest(dataset, table, whole)


def _held(spec: StudySpec, whole: Table | Stream, *, has_unlabelled: bool) -> Table:
    if isinstance(whole, Table):
        return whole
    return study_sample(spec, whole, has_unlabelled=has_unlabelled)


def _with_rest(dataset: Dataset, table: Table, whole: Table | Stream) -> Dataset:
    """Place the rows of a sample in the whole table."""
    if isinstance(whole, Table) or not (sample := table.source.sample):
        return dataset
    rest = None
    if not sample.is_whole:
        refuse_strays(whole, table, dataset.schema)
        rest = Rest.of(whole, table, dataset.summary, dataset.positions)
    positions = {part: sample.positions[rows] for part, rows in dataset.positions.items()}
    return replace(dataset, positions=positions, rest=rest)


def dataset_from_frame(
    spec: StudySpec,
    frame: pd.DataFrame,
    unlabelled: pd.DataFrame | None = None,
    *,
    plain: bool = False,
    order: Sequence[str] = (),
) -> Dataset:
    """Prepare DataFrames, which are left unchanged. A ``category`` dtype is honoured."""
    data = spec.data
    table, more = table_from_frame(frame, data), None
    if not len(table) or not table.names:
        raise InputError("The DataFrame is empty. Give it rows and named columns.")
    check_options(table)
    coded = [str(name) for name, dtype in frame.dtypes.items() if str(dtype) == "category"]
    coded = [name for name in coded if table.find(name) not in table.numeric]
    table = replace(
        table, options=data.model_copy(update={"categorical": data.categorical + coded})
    )
    if data.unlabelled and not plain:
        more = read_unlabelled(locate_unlabelled(data, Path(), []), data, _wanted(data))
    elif unlabelled is not None and len(unlabelled) and not plain:
        more = table_from_frame(unlabelled, data, decimal=table.source.decimal)
        more.source.pieces[0] = replace(more.source.pieces[0], name="the unlabelled DataFrame")
    whole = within_size(table, data.sample_rows)
    table = _held(spec, whole, has_unlabelled=more is not None)
    return _with_rest(prepare(spec, table, (), more, plain=plain, order=order), table, whole)


def _features(spec: StudySpec, table: Table) -> tuple[list[str], dict[str, str]]:
    """Return the columns that the study offers a model, and why each of the others is not one."""
    offered, ignored = choose_features(table, spec.data)
    payoffs = spec.model.payoff.columns if spec.model.payoff else []
    barred = {table.find(name): "in data.sensitive" for name in spec.data.sensitive}
    barred |= {table.require(name, "model.payoff"): "in model.payoff" for name in payoffs}
    ignored |= {name: barred[name] for name in offered if name in barred}
    offered = [name for name in offered if name not in barred]
    if spec.model.select_within:  # the model must read it, to find a row's threshold
        column = table.require(spec.model.select_within, "model.select_within")
        offered += [column] * (column not in offered)
        ignored.pop(column, None)
    if spec.model.start_from and spec.data.incumbent:
        offered.append(table.require(spec.data.incumbent, "data.incumbent"))
    return offered, ignored


def _identifiers(
    spec: StudySpec, table: Table, reader: PopulationReader, offered: Sequence[str]
) -> dict[str, str]:
    """Return the identifiers that may not be features, each with the reason.

    One that the study lists as a feature stays one, unless the rows are split by it. Text and
    vectors stay in any case.
    """
    listed = {*map(table.find, spec.data.features or ()), *table.numeric, *table.categorical}
    found = {name: "an identifier" for name in reader.identifiers.names if name not in listed}
    if reader.split_by and (name := table.find(reader.split_by)) in reader.identifiers.names:
        found[str(name)] = "an identifier that repeats"
    for name in found.keys() & offered:
        if name in (spec.data.text or ()) or is_vector(column := table.column(name), table):
            del found[name]
        elif is_free_text(column):
            warn_of_free_text(column, is_left_out=True)
            found[name] = FREE_TEXT
    return {name: why for name, why in found.items() if name in offered}


def _needed_without_a_label(data: DataSection, features: Sequence[str]) -> list[str]:
    spared = ("data.target", "data.incumbent", "data.split")
    roles = [name for key, name in data.roles() if key not in spared]
    return [*features, *roles, *(name for name in data.keep if name != data.target)]


def _refuse_one_outcome(spec: StudySpec, labels: Floats, where: str, remedy: str) -> None:
    if not len(values := labels[~np.isnan(labels)]):
        raise InputError(f"The target {spec.data.target!r} has no values in {where}. {remedy}")
    if values.min() == values.max():
        side = "all are favourable" if values[0] else "none is favourable"
        held = f"one class ({side})" if spec.task.is_classification else "one value"
        raise InputError(f"The target {spec.data.target!r} has only {held} in {where}. {remedy}")


def _refuse_unfit_parts(spec: StudySpec, parts: Mapping[str, Rows]) -> None:
    for name, part in parts.items():
        if part.weights is not None and not part.weights.any():
            column = spec.data.weight or spec.data.exposure
            raise InputError(f"Every {name} row has weight 0 in {column!r}. Correct it.")
        if name != "holdout" or np.isnan(part.labels).all():
            remedy = "Use more rows with each outcome, or change the split."
            _refuse_one_outcome(spec, part.labels, f"the {name} part", remedy)


def _strata(spec: StudySpec, attributes: Sequence[Sensitive], labels: Floats) -> Ints:
    """Number the combinations of groups and label, so that a group's rows are neighbours."""
    known = ~np.isnan(labels)
    if not spec.task.is_classification:
        cuts = np.quantile(labels[known], np.arange(1, _LABEL_STRATA) / _LABEL_STRATA)
        labels = np.searchsorted(cuts, labels).astype(np.float64)
    kinds = np.where(known, labels, -1).astype(np.int64)
    return combinations([*(one.codes for one in attributes), kinds])


def _split(
    spec: StudySpec, usable: Usable, reader: PopulationReader, *, planned: bool, plain: bool
) -> tuple[Split, Population]:
    """Split the rows, and return who they are too."""
    table, labels, data = usable.table, usable.labels.values, spec.data
    clusters = reader.clusters([table])
    by, lots = reader.split_by or None, None
    if not (plain or data.split_time):
        known_by = [by] if by else reader.identifiers.names
        lots = draw_lots(table, data.target, labels, data.split_seed, known_by, clusters)
    split = partial(split_rows, table, data, clusters=clusters, by=by, lots=lots)
    if planned and are_small(clusters):  # a plan needs the groups, so all rows give their cuts
        people = reader.read([table], labels)
        strata = _strata(spec, people.sensitive[: len(data.sensitive)], labels)
        plan = plan_shares(spec, people.sensitive, labels, people.weights)
        return split(strata, plan=plan), people
    singles = attributes.single_attributes(table, data.sensitive, spec.fairness, None, data)
    found = split(_strata(spec, singles, labels), times=usable.times, optional=np.isnan(labels))
    return found, reader.read([table], labels, found.marks("train"))


def _fingerprint(
    spec: StudySpec, table: Table, columns: Mapping[str, Column], schema: Schema, rows: Rows
) -> str:
    """Only the labelled rows count, so that adding others does not make a table new.

    Every sample of a large table has that table's, so that each is another look at it.
    """
    if (sample := table.source.sample) and not sample.is_whole:
        return sample.census
    data, labelled = spec.data, ~np.isnan(rows.labels)
    table, aside = table.take(labelled), (data.split_by, data.split_time, data.incumbent)
    fingerprint = Fingerprint(len(table))
    # A text counts as it is written, since the last digits of its vector depend on the machine.
    encoded = sum(schema.vectors[name] for name in schema.text)
    for index, name in enumerate(schema.numeric[: len(schema.numeric) - encoded]):
        if name not in aside:
            fingerprint.add_numbers(name, rows.features.numbers[labelled, index])
    for name, column in columns.items():
        if name in schema.text or name not in (*schema.own_numbers, *schema.vectors, *aside):
            fingerprint.add(column.take(labelled))
    sensitive = (name for _, name in data.group_roles(data.sensitive))
    for name in filter(None, (data.target, *sensitive, data.weight, data.exposure)):
        fingerprint.add(table.column(name))
    return fingerprint.hexdigest()


def _with_findings(
    spec: StudySpec, dataset: Dataset, rows: Rows, split: Split, counts: Floats | None
) -> Dataset:
    """Add the copies and a memorised score. A user's own split may repeat its training rows."""
    tested = split.marks("holdout") | spec.data.is_split_at_random
    found = memorised(spec, dataset.schema, rows, split)
    findings = {"copies": copies_among(rows, tested, dataset.schema, counts), "memorised": found}
    summary, warnings = dataset.summary.model_copy(update=findings), dataset.warnings
    if found:
        warnings += (memorised_warning(found, is_start=summary.memorised_start),)
    return replace(dataset, summary=summary, warnings=warnings)


def prepare(
    spec: StudySpec,
    table: Table,
    files: Sequence[FileSummary] = (),
    unlabelled: Table | None = None,
    *,
    plain: bool = False,
    base: Path | None = Path(),
    order: Sequence[str] = (),
) -> Dataset:
    """Filter, split and encode a table. All that a model sees is learnt from the training rows.

    ``plain`` parts hold labelled rows alone, are drawn by position with the same shares of every
    group, and know nothing of the whole table. An encoder's folder is relative to ``base``, and
    without a ``base`` no text is encoded. The features that ``order`` names come first, in its
    order, and the others follow in the table's.
    """
    data, payoff = spec.data, spec.model.payoff
    named = [*(name for _, name in data.roles()), *spec.model.directions, *(data.text or ())]
    table = table.spelt_as(named)
    decided_by = [spec.model.select_within] if spec.model.select_within else []
    if decided_by:
        categorical = {"categorical": [*table.options.categorical, *decided_by]}
        table = replace(table, options=table.options.model_copy(update=categorical))
    offered, ignored = _features(spec, table)
    offered = list(dict.fromkeys([*(name for name in order if name in offered), *offered]))
    if unlabelled is not None:
        needed = _needed_without_a_label(data, [*offered, *spec.fairness.strata_columns])
        table = with_unlabelled(table, unlabelled, data.target, needed)
    usable = usable_rows(spec, table, labelled_only=plain)
    table, labels = usable.table, usable.labels
    remedy = "Check data.favourable and data.keep, or choose another target."
    _refuse_one_outcome(spec, labels.values, table.source.name, remedy)
    if any(one.kind.of_amounts for one in spec.limits) and (negative := labels.values < 0).any():
        raise InputError(
            f"{labels.column.at(negative)}, and a ratio of means needs a target that is never "
            "negative. Correct it, or set fairness.metric to smd."
        )
    reader = PopulationReader.of_study(spec)
    reader = reader.with_identifiers(
        [table], [n for key, n in data.roles() if key != "data.split_by"] + decided_by
    )
    incumbent = incumbent_of(spec, table, labels.values)
    stratified = data.is_split_at_random and all(one.kind.takes_weights for one in spec.limits)
    stratified &= not (plain or data.group_probabilities)
    planned = stratified and data.split_shares == "auto"
    split, people = _split(spec, usable, reader, planned=planned, plain=plain)
    refuse_unmixed(people.sensitive, spec.fairness)
    train = split.marks("train")
    columns = {name: table.column(name) for name in offered}
    identifiers = _identifiers(spec, table, reader, offered)
    if unused := [n for n, why in identifiers.items() if n != reader.split_by and why != FREE_TEXT]:
        table.source.warn(f"Left out as an identifier: {text.listing(unused)}.")
    untyped = (*identifiers, *(data.text or ()))
    candidates = {name: column for name, column in columns.items() if name not in untyped}
    types = learn_types(table, candidates, train, listed=data.features is not None)
    types.useless |= identifiers
    if spec.model.start_from and data.incumbent not in types.numeric:
        raise InputError(
            f"model.start_from needs a score that varies, and {data.incumbent!r} is "
            f"{types.useless.get(str(data.incumbent), 'read as categories')}. Check data.incumbent."
        )
    schema = build_schema(spec, table, types, labels.take(train), base)
    if data.image:
        columns[data.image] = table.column(data.image)
    rows = people.rows(encode_columns(schema, table, columns)[0], incumbent)
    rows = rows if plain else with_cluster_sizes(rows)
    if data.is_split_at_random:
        sized = with_table_sizes(rows.sensitive, rows.labels, rows.row_weights())
        rows = replace(rows, sensitive=sized)
    strata = strata_of(rows, split) if stratified else None
    parts = cut(rows, split, strata)
    few_repeats = rows.clusters is not None and strata is not None
    _refuse_unfit_parts(spec, parts)
    kinds = dict.fromkeys(schema.columns, "image") | dict.fromkeys(schema.numeric, "numeric")
    kinds |= dict.fromkeys(schema.categorical, "categorical")
    kinds |= dict.fromkeys(schema.vectors, "vector") | dict.fromkeys(data.text or (), "text")
    summary = DataSummary(
        rows=table.count(),
        sample=table.sample_summary,
        rows_unlabelled=table.count(np.isnan(labels.values)),
        rows_dropped=sum(usable.dropped.values()),
        dropped=usable.dropped,
        unlabelled=usable.unlabelled,
        untested=untested(spec, usable, rows, split),
        fingerprint=_fingerprint(spec, table, columns, schema, rows),
        task=spec.task.kind,
        target=data.target,
        labels=describe_labels(spec, labels),
        parts=PartSizes(**{name: len(part) for name, part in parts.items()}),
        split=split.summary.model_copy(update={"few_repeats": few_repeats}),
        features={name: kinds[name] for name in columns if name in kinds},
        dates=list(schema.dates),
        encoder=schema.encoder.shown if schema.encoder else None,
        ignored=ignored | types.useless,
        sensitive=data.sensitive,
        **describe_groups(spec, table, rows, split),
        weight=data.weight,
        exposure=data.exposure,
        loss=spec.task.name,
        files=list(files),
        payoff=payoff.model_dump() if payoff else None,
        start_from=data.incumbent if spec.model.start_from else None,
    )
    positions = {name: table.positions[split.marks(name)] for name in PARTS}
    warnings = tuple(table.source.warnings)
    dataset = Dataset(
        schema, parts["train"], parts["validation"], parts["holdout"], positions, summary, warnings
    )
    dataset = replace(dataset, refusal=reader.refusal([table], data.incumbent))
    return dataset if plain else _with_findings(spec, dataset, rows, split, table.counts)
