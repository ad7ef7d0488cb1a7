"""Dividing rows into train, validation and holdout. A part is its index in ``PARTS``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairtune.data.dataset import PARTS
from fairtune.data.split.shares import three_ways
from fairtune.errors import InputError
from fairtune.results.data import SplitSummary
from fairtune.spec.table import DataSection
from fairtune.tables import text
from fairtune.tables.column import Column
from fairtune.tables.table import Table
from fairtune.types import Bools, Floats, Ints


@dataclass(frozen=True)
class Split:
    #: (n,)
    parts: Ints
    summary: SplitSummary
    #: (n,) where the groups' shares differ: rows with the same number were split alike.
    tiers: Ints | None = None

    def marks(self, part: str) -> Bools:
        return np.equal(self.parts, PARTS.index(part))


class _Draw:
    """The people's own ``lots``, or without them new ones by the rows' positions."""

    def __init__(self, seed: int, lots: Floats | None) -> None:
        self.random, self._lots = np.random.default_rng(seed), lots
        self.is_personal = lots is not None

    def lots(self, count: int) -> Floats:
        return self.random.random(count) if self._lots is None else self._lots


def _from_column(column: Column, optional: Bools | None) -> Ints:
    """Return -1 for the ``optional`` rows that have no value."""
    parts = np.append(text.index_in(column.keys, text.strings(PARTS)), -1)[column.codes]
    bad = parts < 0
    if optional is not None:
        bad &= ~(optional & (column.without(column.blank).codes < 0))
    if bad.any():
        raise InputError(
            f"{column.at(bad)}, but data.split needs train, validation or holdout in every "
            "row. Rename other values with `recode`, or leave their rows out with `keep`."
        )
    return parts


def _filled(parts: Ints, clusters: Ints | None, draw: _Draw) -> Ints:
    """Put each row without a part in that of its cluster, or else in that of a random row."""
    units, given = np.arange(len(parts)) if clusters is None else clusters, parts >= 0
    drawn = np.sort(parts[given])[(draw.lots(units.max() + 1) * given.sum()).astype(np.int64)]
    drawn[units[given]] = parts[given]
    return np.where(given, parts, drawn[units])


def _stratified(strata: Ints, shares: Sequence[float], lots: Floats, *, in_runs: bool) -> Ints:
    """Deal the rows out stratum by stratum, so that each, however small, is divided fairly.

    With ``in_runs``, a stratum's lowest lots train and its highest are held out. Other rows then
    move only the few people near a boundary, and validation lies between training and the holdout.
    """
    rows = len(strata)
    train, validation = round(shares[0] * rows), round(shares[1] * rows)
    sizes = [train, min(validation, rows - train), max(rows - train - validation, 0)]
    turns = np.concatenate([(np.arange(size) + 0.5) / max(size, 1) for size in sizes])
    parts = np.empty(rows, np.int64)
    dealt = np.repeat(np.arange(3), sizes)[np.argsort(turns, kind="stable")]
    order = np.lexsort((lots, strata))
    parts[order] = dealt[np.lexsort((dealt, strata[order]))] if in_runs else dealt
    return parts


def _as_planned(
    strata: Ints, plan: Floats, clusters: Ints | None, lots: Floats | None, seed: int
) -> Split:
    """A cluster is dealt out whole, as its first row would be."""
    units = np.arange(len(strata)) if clusters is None else clusters
    first = np.unique(units, return_index=True)[1]
    lots, parts = _Draw(seed, lots).lots(len(first)), np.empty(len(first), np.int64)
    levels, tiers = np.unique(plan[first], return_inverse=True)
    for tier, kept in enumerate(levels.tolist()):
        own = tiers == tier
        parts[own] = _stratified(strata[first][own], three_ways(kept), lots[own], in_runs=True)
    parts, tiers = parts[units], tiers[units]
    shares = np.bincount(tiers) @ np.array(list(map(three_ways, levels.tolist()))) / len(parts)
    summary = SplitSummary(
        kind="random", shares=shares.round(6).tolist(), seed=seed, by=None, planned=True
    )
    return Split(parts, summary, tiers if len(levels) > 1 else None)


def _in_order(units: Ints, order: Ints, shares: Sequence[float], key: str) -> Ints:
    """Cut a sequence of units, each of them kept whole, where the rows come nearest the shares."""
    if len(order) < len(PARTS):
        raise InputError(
            f"{key} has {text.counted(len(order), 'distinct value')}, too few for three parts. "
            "Choose a finer column."
        )
    reached = np.cumsum(np.bincount(units)[order]) / len(units)
    first, second = (int(np.abs(reached - share).argmin()) + 1 for share in np.cumsum(shares)[:2])
    first = min(first, len(order) - 2)
    second = min(max(second, first + 1), len(order) - 1)
    parts = np.empty(len(order), np.int64)
    parts[order] = np.searchsorted([first, second], np.arange(len(order)), side="right")
    return parts[units]


def _spread(strata: Ints, draw: _Draw) -> Ints:
    """Return a random order along which each stratum is spread evenly."""
    lots = draw.lots(len(strata))
    shuffled = np.lexsort((lots, strata))
    _, starts, sizes = np.unique(strata[shuffled], return_index=True, return_counts=True)
    jitter = lots[shuffled] if draw.is_personal else draw.random.random(len(strata))
    ranks = np.arange(len(strata)) - np.repeat(starts, sizes) + jitter
    return shuffled[np.argsort(ranks / np.repeat(sizes, sizes))]


def _refuse_straddling(column: Column, clusters: Ints, parts: Ints) -> None:
    first = np.unique(clusters, return_index=True)[1]
    if (strays := parts != parts[first][clusters]).any():
        raise InputError(
            f"{column.at(strays)}, which data.split also puts in another part. Keep each "
            "data.split_by value in one part, or remove data.split. If such rows are independent, "
            "set data.split_by = false."
        )


def _as_given(
    table: Table,
    data: DataSection,
    strata: Ints,
    clusters: Ints | None,
    by: str | None,
    times: Floats | None,
    optional: Bools | None,
    lots: Floats | None,
) -> Split:
    draw, shares = _Draw(data.split_seed, lots), data.shares
    summary = SplitSummary(kind="random", shares=shares, seed=data.split_seed, by=None)
    if data.split:
        parts = _filled(
            _from_column(table.column(data.split, "data.split"), optional), clusters, draw
        )
        summary = SplitSummary(kind="column", column=data.split, by=None)
        if by is not None and clusters is not None:
            _refuse_straddling(table.column(by), clusters, parts)
    elif times is not None:
        if clusters is not None:  # a cluster is as old as its first row
            earliest = np.full(clusters.max() + 1, np.inf)
            np.minimum.at(earliest, clusters, times)
            times = earliest[clusters]
        moments, units = np.unique(times, return_inverse=True)
        parts = _in_order(units, np.arange(len(moments)), shares, "data.split_time")
        summary = SplitSummary(kind="time", column=data.split_time, shares=shares, by=None)
    elif clusters is not None:
        first = np.unique(clusters, return_index=True)[1]
        parts = _in_order(clusters, _spread(strata[first], draw), shares, "data.split_by")
    else:
        parts = _stratified(strata, shares, draw.lots(len(strata)), in_runs=draw.is_personal)
    return Split(parts, summary)


def split_rows(
    table: Table,
    data: DataSection,
    strata: Ints,
    *,
    clusters: Ints | None = None,
    by: str | None = None,
    plan: Floats | None = None,
    times: Floats | None = None,
    optional: Bools | None = None,
    lots: Floats | None = None,
) -> Split:
    """Split by the ``plan`` of ``plan_shares``, or without one as ``data`` says.

    Only a random split looks at ``strata``. ``optional`` rows may lack a value of ``data.split``.
    The rows of each of the ``clusters``, which are the values of the column ``by``, stay together.
    ``lots`` are those of ``draw_lots``. Without them, a row's position decides its part.
    """
    if plan is None:
        split = _as_given(table, data, strata, clusters, by, times, optional, lots)
    else:
        split = _as_planned(strata, plan, clusters, lots, data.split_seed)
    sizes = np.bincount(split.parts, minlength=len(PARTS))
    if not sizes.all():
        raise InputError(
            f"The split of {text.counted(len(table))} leaves the {PARTS[sizes.argmin()]} part "
            "empty. Use more rows, or change data.split or data.split_shares."
        )
    return replace(split, summary=split.summary.model_copy(update={"by": by}))
