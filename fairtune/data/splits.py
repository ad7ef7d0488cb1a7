"""Dividing rows into train, validation and holdout. A part is its index in ``PARTS``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairtune.data.dataset import PARTS
from fairtune.data.shares import three_ways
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


def _filled(parts: Ints, clusters: Ints | None, random: np.random.Generator) -> Ints:
    """Put each row without a part in that of its cluster, or else in that of a random row."""
    units, given = np.arange(len(parts)) if clusters is None else clusters, parts >= 0
    drawn = random.choice(parts[given], units.max() + 1)
    drawn[units[given]] = parts[given]
    return np.where(given, parts, drawn[units])


def _stratified(strata: Ints, shares: Sequence[float], random: np.random.Generator) -> Ints:
    """Deal the rows out stratum by stratum, so that each, however small, is divided fairly."""
    rows = len(strata)
    train, validation = round(shares[0] * rows), round(shares[1] * rows)
    sizes = [train, min(validation, rows - train), max(rows - train - validation, 0)]
    turns = np.concatenate([(np.arange(size) + 0.5) / max(size, 1) for size in sizes])
    parts = np.empty(rows, np.int64)
    dealt = np.repeat(np.arange(3), sizes)[np.argsort(turns, kind="stable")]
    parts[np.lexsort((random.random(rows), strata))] = dealt
    return parts


def _as_planned(strata: Ints, plan: Floats, clusters: Ints | None, seed: int) -> Split:
    """A cluster is dealt out whole, as its first row would be."""
    units = np.arange(len(strata)) if clusters is None else clusters
    first = np.unique(units, return_index=True)[1]
    random, parts = np.random.default_rng(seed), np.empty(len(first), np.int64)
    levels, tiers = np.unique(plan[first], return_inverse=True)
    for tier, kept in enumerate(levels.tolist()):
        parts[tiers == tier] = _stratified(strata[first][tiers == tier], three_ways(kept), random)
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


def _spread(strata: Ints, random: np.random.Generator) -> Ints:
    """Return a random order along which each stratum is spread evenly."""
    shuffled = np.lexsort((random.random(len(strata)), strata))
    _, starts, sizes = np.unique(strata[shuffled], return_index=True, return_counts=True)
    ranks = np.arange(len(strata)) - np.repeat(starts, sizes) + random.random(len(strata))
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
) -> Split:
    random, shares = np.random.default_rng(data.split_seed), data.shares
    summary = SplitSummary(kind="random", shares=shares, seed=data.split_seed, by=None)
    if data.split:
        parts = _filled(
            _from_column(table.column(data.split, "data.split"), optional), clusters, random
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
        parts = _in_order(clusters, _spread(strata[first], random), shares, "data.split_by")
    else:
        parts = _stratified(strata, shares, random)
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
) -> Split:
    """Split by the ``plan`` of ``plan_shares``, or without one as ``data`` says.

    Only a random split looks at ``strata``. ``optional`` rows may lack a value of ``data.split``.
    The rows of each of the ``clusters``, which are the values of the column ``by``, stay together.
    """
    if plan is None:
        split = _as_given(table, data, strata, clusters, by, times, optional)
    else:
        split = _as_planned(strata, plan, clusters, data.split_seed)
    sizes = np.bincount(split.parts, minlength=len(PARTS))
    if not sizes.all():
        raise InputError(
            f"The split of {text.counted(len(table))} leaves the {PARTS[sizes.argmin()]} part "
            "empty. Use more rows, or change data.split or data.split_shares."
        )
    return replace(split, summary=split.summary.model_copy(update={"by": by}))
