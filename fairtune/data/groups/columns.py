"""Groups that a table holds in a column each: as 0/1 flags, or as estimated probabilities."""

from collections.abc import Mapping, Sequence

import numpy as np

from fairtune.data.groups.unknown import unknown_answers
from fairtune.errors import InputError
from fairtune.metrics.outcomes import Sensitive
from fairtune.tables import matching, text
from fairtune.tables.column import Column
from fairtune.tables.numbers import parse_numbers
from fairtune.tables.table import Table
from fairtune.types import Floats, Ints

_SET, _UNSET = (1, "true", "yes"), (0, "false", "no")
#: How far one probability may have been rounded up. Two decimals are common in a file.
_ROUNDING = 0.005
#: Where the probabilities expect this many rows of a group, having none is no accident.
_SURELY_SOME = 5


def _names(columns: Mapping[str, str]) -> tuple[str, ...]:
    """One column tells two groups apart."""
    first, *others = columns
    return (first, *others) if others else (first, f"not {first}")


def _where(table: Table, row: int) -> str:
    return table.source.where(int(table.positions[row]))


def _flag(column: Column) -> Floats:
    column = column.without(column.blank)
    found = matching.find_values(column, [*_SET, *_UNSET])
    if (found < 0).any():
        raise InputError(
            f"{column.at(column.rows_with(found < 0))}, but a flag in `group_columns` must be 0, 1 "
            "or blank. Correct it. Estimated groups go in `group_probabilities`."
        )
    return column.per_row((found < len(_SET)).astype(np.float64))


def _flagged(table: Table, name: str, columns: Mapping[str, str]) -> Ints:
    """Return each row's flag: one past the last where all are 0, and -1 where that is not known."""
    read = [table.column(column, "`group_columns`") for column in columns.values()]
    flags = np.column_stack(list(map(_flag, read)))
    counts = (flags == 1).sum(axis=1)
    if (several := np.flatnonzero(counts > 1)).size:
        both = [one.name for one, flag in zip(read, flags[several[0]], strict=True) if flag == 1]
        raise InputError(
            f"{_where(table, several[0])} has more than one flag of {name!r} set: "
            f"{text.listing(both)} ({text.counted(len(several))} in all). A row is in one group of "
            "an attribute. Correct the flags, or list them as separate attributes."
        )
    unflagged = np.where(np.isnan(flags).any(axis=1), -1, len(read))
    return np.where(counts == 1, (flags == 1).argmax(axis=1), unflagged)


def flagged_groups(table: Table, name: str, columns: Mapping[str, str]) -> Sensitive:
    """A row with none of several flags is in no known group."""
    groups, codes = _names(columns), _flagged(table, name, columns)
    sizes = np.bincount(codes + 1, minlength=len(groups) + 2)[1:]
    if sizes.argmax() == len(groups):
        table.source.warn(
            f"Every flag of {name!r} is 0 in {sizes[-1] / len(codes):.0%} of the rows, more than "
            "are in any group. They count as unknown. If they are a group, give it a flag too."
        )
    codes = np.where(codes < len(groups), codes, -1).astype(np.int32)
    return Sensitive(name, groups, codes, (True,) * len(groups))


def _probability(column: Column, decimal: str | None) -> Floats:
    values = parse_numbers(column, decimal)
    if (bad := (values < 0) | (values > 1 + 1e-6)).any():
        raise InputError(
            f"{column.at(bad)}, but a probability in `group_probabilities` can't be negative or "
            "more than 1. Correct it, or list it in `missing`."
        )
    return values


def _probabilities(table: Table, name: str, columns: Mapping[str, str]) -> Floats:
    read = [table.column(column, "`group_probabilities`") for column in columns.values()]
    chances = np.column_stack([_probability(column, table.options.decimal) for column in read])
    known = ~np.isnan(chances).all(axis=1)
    for column, blank in zip(read, np.isnan(chances).T & known, strict=True):
        if blank.any():
            raise InputError(
                f"{column.at(blank)}, though the row has other probabilities of {name!r}. Give a "
                "row all of them, or none."
            )
    totals = chances.sum(axis=1)
    if (over := np.flatnonzero(totals > 1 + _ROUNDING * min(len(read), 4) + 1e-9)).size:
        raise InputError(
            f"{_where(table, over[0])}: the probabilities of {name!r} add up to "
            f"{totals[over[0]]:g}, which is more than 1 ({text.counted(len(over))} in all). "
            "Correct them, or list only groups that exclude each other in `group_probabilities`."
        )
    chances /= np.maximum(totals, 1)[:, None]
    if len(read) == 1:
        return np.column_stack([chances, 1 - chances])
    chances[totals == 0] = np.nan  # as rows that could not be scored are often written
    return chances


def _recorded_in(column: Column, groups: Sequence[str], chances: Floats) -> Ints:
    is_named = matching.find_values(column, groups) >= 0
    column = column.without((column.blank | unknown_answers(column)) & ~is_named)
    found = matching.find_values(column, groups)
    recorded = np.append(np.where(found < 0, len(groups), found), -1)[column.codes]
    expected = np.nansum(chances[recorded >= 0], axis=0)
    absent = [
        group
        for place, group in enumerate(groups)
        if place not in found and (expected[place] >= _SURELY_SOME or (found < 0).all())
    ]
    if absent and (found < 0).any():
        raise InputError(
            f"Column {column.name!r} records groups ({text.listing(column.spellings(found < 0))}) "
            f"and none is named as in `group_probabilities` ({text.listing(absent)}). Match them "
            "with `recode`, or give the estimated attribute another name."
        )
    return recorded


def estimated_groups(
    table: Table, name: str, columns: Mapping[str, str], flags: Mapping[str, str] | None
) -> Sensitive:
    """``flags``, or else a column called ``name``, may record the true group of some rows."""
    groups, chances = _names(columns), _probabilities(table, name, columns)
    recorded = None
    if flags:
        places = [list(columns).index(one) if one in columns else len(columns) for one in flags]
        recorded = np.array([*places, len(columns), -1])[_flagged(table, name, flags)]
    elif table.find(name):
        recorded = _recorded_in(table.column(name), list(columns), chances)
    # A seed of its own, lest the draw repeat the very numbers that simulated the table.
    draws = np.random.default_rng([1, *name.encode()]).random((len(table), 1))
    codes = (draws >= chances.cumsum(axis=1)).sum(axis=1)
    codes = np.where((codes == len(groups)) | np.isnan(chances[:, 0]), -1, codes).astype(np.int32)
    in_target = (True,) * len(groups)
    return Sensitive(name, groups, codes, in_target, probabilities=chances, recorded=recorded)
