"""Sensitive columns as groups: each on its own, and all of them combined."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from fairtune import size_limits
from fairtune.data.groups.columns import estimated_groups, flagged_groups
from fairtune.data.groups.coverage import as_its_parts, covering_large, of_any_limit, with_reference
from fairtune.data.groups.unknown import unknown_answers
from fairtune.data.labels import refuse_twins, twins_of
from fairtune.errors import InputError
from fairtune.metrics.outcomes import JOIN, Sensitive, take_optional
from fairtune.spec.fairness import GroupOptions
from fairtune.spec.section import name_key
from fairtune.spec.table import GroupColumns, Value, by_name
from fairtune.tables import matching, text
from fairtune.tables.column import Column, levels_of
from fairtune.tables.numbers import parse_numbers, read_numbers
from fairtune.tables.table import Table
from fairtune.types import Bools, Floats, Ints

#: The ranges in which a continuous attribute that is used directly is shown.
DISPLAY_BINS = 4
_MANY = 20
_CONTINUOUS = "list it in `continuous` and cut it with `bins`"


def group_sizes(
    attribute: Sensitive, counts: Floats | None = None, among: Bools | None = None
) -> Ints:
    """Return ``Sensitive.sizes``, for all rows or ``among`` some."""
    if among is None:
        return attribute.sizes(counts)
    return attribute.take(among).sizes(take_optional(counts, among))


def _refuse_measurements(column: Column, groups: int) -> None:
    """Refuse numbers that are plainly not the codes of groups."""
    reading = read_numbers(column)
    numbers = reading.values[np.isfinite(reading.values)]
    all_numbers = len(numbers) > 0 and (reading.fits | column.blank).all()
    if all_numbers and groups > 2 and numbers.min() >= 0 and numbers.max() <= 1:
        raise InputError(
            f"The sensitive column {column.name!r} holds numbers from 0 to 1. Estimated "
            "probabilities of group membership are not groups: rates and bounds taken from them "
            "would be biased. Name the column in `group_probabilities`, which allows for that, or "
            "use each person's recorded group."
        )
    remedy = f"If it is a measure, {_CONTINUOUS}." if all_numbers else "Merge some with `recode`."
    size_limits.enforce(
        groups, size_limits.GROUPS, "groups", f"The sensitive column {column.name!r}", remedy
    )
    if all_numbers and groups > _MANY:
        column.source.warn(
            f"Each of the {groups} numbers in {column.name!r} is a group of its own. {remedy}"
        )


def categorical_groups(column: Column, named: Sequence[Value] = ()) -> Sensitive:
    """Answers such as "Declined" are unknown, unless a setting has ``named`` them as groups."""
    unknown = unknown_answers(column) & (matching.find_values(column, named) < 0)
    if answers := column.spellings(unknown):
        column.source.warn(
            f"{text.listing(answers)} in {column.name!r} counts as unknown, and not as a group. "
            "If it is a group, give it another name with `recode`."
        )
    column = column.without(unknown)
    levels = levels_of(column)
    _refuse_measurements(column, len(levels.names))
    refuse_twins(column, levels, twins_of(levels))
    if blanks := column.spellings(column.blank):
        column.source.warn(
            f"{text.listing(blanks)} in {column.name!r} counts as a group. "
            "If it means that the value is unknown, list it in `missing`."
        )
    return Sensitive(column.name, tuple(levels.names), levels.codes, (True,) * len(levels.names))


def _range_names(cuts: Sequence[float]) -> tuple[str, ...]:
    spelt = [f"{cut:.10g}" for cut in cuts]
    if len(set(spelt)) < len(spelt):
        spelt = [repr(cut) for cut in cuts]
    middle = (f"{low} to under {high}" for low, high in pairwise(spelt))
    return (f"under {spelt[0]}", *middle, f"{spelt[-1]} and over")


def equal_cuts(distinct: Floats, counts: Floats | Ints, bins: int) -> list[float]:
    """Return the values at which groups of about equal size start. Ties can leave fewer."""
    ranks = np.ceil((counts.sum() - 1) * (np.arange(1, bins) / bins))
    cuts = distinct[np.searchsorted(counts.cumsum(), ranks, side="right")]
    return list(np.unique(np.maximum(cuts, distinct[1])).tolist())


def continuous_groups(
    column: Column, bins: int | list[float] | None, decimal: str | None, fit: Bools | None
) -> Sensitive:
    """Cut a column into ranges. Cuts that depend on the data come from the ``fit`` rows alone.

    In a sample they come from the whole table, since its strata were made with them.
    """
    values = parse_numbers(column, decimal)
    values = np.where(np.isfinite(values), values, np.nan)
    known = ~np.isnan(values)
    seen = values[known if fit is None else known & fit]
    if not len(seen) or seen.min() == seen.max():
        raise InputError(
            f"The sensitive column {column.name!r} does not vary, so there is nothing to compare. "
            "Choose another column."
        )
    if isinstance(bins, list):
        cuts = bins
    elif (sample := column.source.sample) and name_key(column.name) in sample.cuts:
        cuts = sample.cuts[name_key(column.name)]
    else:
        cuts = equal_cuts(*np.unique(seen, return_counts=True), bins or DISPLAY_BINS)
    codes = np.where(known, np.searchsorted(cuts, values, side="right"), -1).astype(np.int32)
    names = _range_names(cuts)
    attribute = Sensitive(column.name, names, codes, (True,) * len(names), None if bins else values)
    if not (sizes := group_sizes(attribute)).all():
        raise InputError(
            f"`bins` makes an empty group: no row has {column.name!r} {names[sizes.argmin()]}. "
            f"Put the cuts between {np.nanmin(values):g} and {np.nanmax(values):g}."
        )
    if isinstance(bins, int) and len(names) < bins:
        column.source.warn(
            f"{column.name!r} has so many ties that it gives only {len(names)} bins."
        )
    return attribute


def cut_probabilities(table: Table, names: Sequence[str], options: GroupOptions) -> list[str]:
    """Return the sensitive columns that are cut into bins, though they seem to be probabilities."""
    found = []
    for name in (one for one in names if options.is_continuous(one) and options.bins_of(one)):
        column = table.column(name)
        reading = read_numbers(column, table.options.decimal)
        values = reading.values[np.isfinite(reading.values)]
        most = 100 if "%" in reading.units else 1
        if len(values) and values.min() >= 0 and values.max() <= most and (values % most).any():
            found.append(column.name)
    return found


def combine(attributes: Sequence[Sensitive]) -> Sensitive:
    """Return the combinations that occur. A row is unknown if any of its values is."""
    known = np.logical_and.reduce([attribute.codes >= 0 for attribute in attributes])
    joint = np.zeros(int(known.sum()), np.int64)
    for attribute in attributes:
        joint = joint * len(attribute.groups) + attribute.codes[known]
        _, first, joint = np.unique(joint, return_index=True, return_inverse=True)
    examples = np.flatnonzero(known)[first]
    parts = [np.array(one.groups, object)[one.codes[examples]] for one in attributes]
    codes = np.full(len(known), -1, np.int32)
    codes[known] = joint
    groups = tuple(map(JOIN.join, zip(*parts, strict=True)))
    return Sensitive(
        JOIN.join(one.name for one in attributes), groups, codes, (False,) * len(groups)
    )


def single_attributes(
    table: Table,
    names: Sequence[str],
    options: GroupOptions,
    fit: Bools | None = None,
    columns: GroupColumns | None = None,
    known: Sequence[str] = (),
) -> list[Sensitive]:
    """Return each attribute's groups, all of them covered and none the reference.

    The groups that are ``known`` from a study stay groups, whatever they are called.
    """
    by_group = columns or GroupColumns()

    def read(name: str) -> Sensitive:
        flags = by_name(by_group.group_columns, name)
        if probabilities := by_name(by_group.group_probabilities, name):
            return estimated_groups(table, name, probabilities, flags)
        if flags:
            return flagged_groups(table, name, flags)
        column = table.column(name, "`sensitive`")
        if not options.is_continuous(column.name):
            return categorical_groups(column, [*known, *options.named_groups(column.name)])
        return continuous_groups(column, options.bins_of(column.name), table.options.decimal, fit)

    return list(map(read, names))


def sensitive_attributes(
    table: Table,
    names: Sequence[str],
    options: GroupOptions,
    fit: Bools | None = None,
    columns: GroupColumns | None = None,
    weights: Floats | None = None,
    weight: str | None = None,
) -> tuple[Sensitive, ...]:
    """Return each attribute and then, for two or more that are recorded, their combination.

    Args:
        table: The rows.
        names: The attributes.
        options: How they become groups, and which of those the limit covers.
        fit: The rows from which cuts may be learnt; by default all.
        columns: The attributes that have a column for each group.
        weights: The rows' weights, by which a group's share is judged.
        weight: The column that they come from.
    """

    def large(attribute: Sensitive) -> Sensitive:
        return covering_large(attribute, options.min_group_share, table.source, weights, weight)

    read = single_attributes(table, names, options, fit, columns)
    by_limit = [
        {one.name: with_reference(one, own) for one in read if own.covers(one.name)}
        for own in options.each
    ]
    singles = tuple(
        of_any_limit(one, [large(named[one.name]) for named in by_limit if one.name in named])
        for one in read
    )
    for attribute in singles:
        if unknown := table.count(attribute.unknown()):
            table.source.warn(
                f"{attribute.name!r} is unknown in {text.counted(unknown)}. Such rows are counted, "
                "but take no part in its groups or in the limit."
            )
    if len(singles) == 1 and options.intersect:
        table.source.warn("`intersect` has nothing to combine: there is one sensitive column.")
    if len(singles) == 1 or any(one.probabilities is not None for one in singles):
        return singles
    combined = combine(singles)
    each = [as_its_parts(combined, [*one.values()]) for one in by_limit if len(one) == len(read)]
    if options.intersect:
        size_limits.enforce(
            len(combined.groups),
            size_limits.COMBINED_GROUPS,
            "groups",
            f"The combination {combined.name!r}",
            "Merge groups with `recode`, or remove `intersect`.",
        )
        return (*singles, of_any_limit(combined, list(map(large, each))))
    if len(combined.groups) > size_limits.COMBINED_GROUPS:
        table.source.warn(f"{combined.name!r} has too many combinations to be reported.")
        return singles
    return (*singles, replace(combined, reference=of_any_limit(combined, each).reference))
