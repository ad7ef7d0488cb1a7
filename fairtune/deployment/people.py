"""Who some new rows are, and how they turned out, in the terms of a model's study."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtune.data.groups import combine, single_attributes
from fairtune.data.labels import match_labels, regression_labels
from fairtune.data.schema import Schema
from fairtune.data.stakes import payoffs_of
from fairtune.deployment.terms import Terms
from fairtune.errors import InputError
from fairtune.metrics import Outcomes, Sensitive
from fairtune.models.profile import KnownGroups
from fairtune.spec.study import Payoff
from fairtune.tables import matching, text
from fairtune.tables.column import Column
from fairtune.tables.numbers import parse_numbers, parse_weights
from fairtune.tables.table import Table
from fairtune.types import Floats, Ints


def columns_read(terms: Terms) -> list[str]:
    data, payoff = terms.spec.data, terms.spec.model.payoff
    roles = [name for _, name in data.roles()]
    return list(dict.fromkeys([*roles, *data.sensitive, *(payoff.columns if payoff else ())]))


def people_of(tables: Sequence[Table], terms: Terms, schema: Schema) -> Outcomes:
    """Return the rows of some tables in turn, not yet scored. Warnings go to the tables."""
    data, payoff = terms.spec.data, terms.spec.model.payoff
    if terms.needs_target and not any(table.find(data.target) for table in tables):
        raise InputError(f"`target` names {data.target!r}, which is not a column of the rows.")
    singles = [
        _aligned([_attribute(table, name, terms) for table in tables], terms.known.get(name))
        for name in data.sensitive
    ]
    combined = [_aligned([combine(singles)], terms.combination)] if terms.combination else []
    labels = [_labels(table, terms, schema) for table in tables]
    rows = sum(map(len, tables))
    return Outcomes(
        np.zeros(rows),
        np.zeros(rows, bool),
        (*singles, *combined),
        np.concatenate(labels),
        schema.task,
        np.concatenate([_weights(one, data.weight) for one in tables]) if data.weight else None,
        _clusters(tables, data.split_by) if data.split_by else None,
        payoffs=_payoffs(tables, labels, payoff) if payoff else None,
    )


def _attribute(table: Table, name: str, terms: Terms) -> Sensitive:
    data, fairness, known = terms.spec.data, terms.spec.fairness, terms.known.get(name)
    roles = data.group_roles([name])
    flags = [column for key, column in roles if key == "group_columns"]
    has_flags_alone = len(flags) == len(roles)
    if absent := [column for _, column in roles if not table.find(column)]:
        if has_flags_alone and table.find(name):
            return replace(single_attributes(table, [name], fairness)[0], name=name)
        raise InputError(
            f"{table.source.name} has no column {text.listing(absent)}, so the groups can't be "
            "compared. Add the sensitive columns, or name others with `sensitive`."
        )
    if not (known and fairness.is_continuous(name)):
        found = replace(single_attributes(table, [name], fairness, None, data)[0], name=name)
        if has_flags_alone:
            _warn_of_unflagged(table, found, flags)
        return found
    # Each range but the first is named after its start.
    cuts = [float(group.split()[0]) for group in known.groups[1:]]
    values = parse_numbers(table.column(name), table.options.decimal)
    values = np.where(np.isfinite(values), values, np.nan)
    codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values, side="right"))
    direct = None if fairness.bins_of(name) else values
    return Sensitive(name, tuple(known.groups), codes, tuple(known.in_target), direct)


def _warn_of_unflagged(table: Table, attribute: Sensitive, flags: Sequence[str]) -> None:
    """Among flags, a new group shows only as rows in which all of them are 0."""
    unflagged = attribute.codes < 0
    for column in map(table.column, flags):
        unflagged &= (column.codes >= 0) & ~column.rows_with(column.blank)
    if rows := int(unflagged.sum()):
        table.source.warn(
            f"Every flag of {attribute.name!r} is 0 in {text.counted(rows)} of "
            f"{table.source.name}. If that is a new group, it is not compared with the others: "
            "add its column to a new study."
        )


def _aligned(parts: Sequence[Sensitive], known: KnownGroups | None) -> Sensitive:
    """Join an attribute's parts. The study's groups come first; no other is in the target."""
    groups, renumbered = list(known.groups if known else ()), []
    for part in parts:
        places = text.index_in(*(text.keys_of(text.strings(one)) for one in (part.groups, groups)))
        is_new = places < 0
        places = np.where(is_new, len(groups) + np.cumsum(is_new) - 1, places)
        groups += [group for group, new in zip(part.groups, is_new, strict=True) if new]
        renumbered.append(replace(part, codes=np.append(places, -1).astype(np.int32)[part.codes]))
    if any(part.recorded is not None for part in parts):
        renumbered = [_with_recorded(part) for part in renumbered]
    in_target = known.in_target if known else [True] * len(groups)
    return replace(
        Sensitive.joined(renumbered),
        groups=tuple(groups),
        in_target=(*in_target, *[False] * (len(groups) - len(in_target))),
        reference=known.reference if known else None,
    )


def _with_recorded(part: Sensitive) -> Sensitive:
    none = np.full(len(part.codes), -1)
    return replace(part, recorded=none) if part.recorded is None else part


def _labels(table: Table, terms: Terms, schema: Schema) -> Floats:
    """Return NaN for the rows whose outcome has not arrived."""
    data, unknown = terms.spec.data, np.full(len(table), np.nan)
    if not table.find(data.target) or (column := table.column(data.target)).blank.all():
        return unknown
    if data.favourable is None:
        return regression_labels(column, table.options, stated=True).values
    if not isinstance(data.favourable, list):
        return match_labels(column, data.favourable, table.options).values
    if schema.labels and schema.labels != ("favourable", "other"):
        return _two_labels(column, schema.labels)
    if present := [one for one in data.favourable if not matching.absent_values(column, [one])]:
        return match_labels(column, present, table.options).values
    table.source.warn(
        f"No outcome in {column.name!r} of {table.source.name} is one of the study's favourable "
        "labels, so all count as not yet known. Check their spelling."
    )
    return unknown


def _two_labels(column: Column, labels: tuple[str, str]) -> Floats:
    found = matching.find_values(column, labels)
    if others := column.spellings((found < 0) & ~column.blank):
        column.source.warn(
            f"{text.listing(others)} in {column.name!r} is neither {labels[0]!r} nor "
            f"{labels[1]!r}, so such an outcome counts as not yet known."
        )
    return column.per_row(np.array([1, 0, np.nan])[found])


def _weights(table: Table, name: str) -> Floats:
    if table.find(name):
        return parse_weights(table.column(name), table.options.decimal)
    table.source.warn(f"{table.source.name} lacks the weights {name!r}, so its rows count alike.")
    return np.ones(len(table))


def _payoffs(tables: Sequence[Table], labels: Sequence[Floats], payoff: Payoff) -> Floats:
    """Rows whose outcomes have not arrived need no columns of payoffs."""
    parts = [
        own if np.isnan(own).all() else payoffs_of(table, payoff, own)
        for table, own in zip(tables, labels, strict=True)
    ]
    return np.concatenate(parts)


def _clusters(tables: Sequence[Table], name: str) -> Ints | None:
    """Number the values of ``split_by``. A row without one is a cluster of its own."""
    for table in (table for table in tables if not table.find(name)):
        table.source.warn(f"{table.source.name} lacks {name!r}, so rows count as independent.")
        return None
    columns = [table.column(name) for table in tables]
    keys = pc.unique(pa.chunked_array([column.keys for column in columns], pa.string()))
    codes = np.concatenate([np.append(text.index_in(c.keys, keys), -1)[c.codes] for c in columns])
    return np.where(codes < 0, len(keys) + np.arange(len(codes)), codes)
