"""The rows of a large table that its study's sample does not hold, and which of them are new."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairtune.results.data import DataSummary, SplitSummary
from fairtune.spec.table import DateOrder
from fairtune.tables import text
from fairtune.tables.dates import parse_dates, read_dates
from fairtune.tables.kinds import kind_of
from fairtune.tables.numbers import parse_numbers
from fairtune.tables.stream import Stream
from fairtune.tables.table import Table
from fairtune.types import Bools, Floats, Ints

#: A row's side. It, or its person, is not in the sample; is in the sample's holdout; helped to
#: train or choose the model; or lies outside the holdout that a split by column or by time makes.
NEW, HELD_OUT, SEEN, OUTSIDE = range(4)


@dataclass(frozen=True, eq=False)
class Rest:
    stream: Stream
    #: Of the table as this process read it.
    summary: DataSummary
    #: The side of each row of the sample, by its position in the table.
    rows: pd.Series[int]
    #: The side of each person in the sample, by a hash of their identifier.
    people: pd.Series[int] | None
    #: For a split by time: whether it holds dates, how they are written, and the holdout's first.
    has_dates: bool = False
    date_order: DateOrder | None = None
    start: float = -np.inf

    @classmethod
    def of(
        cls, stream: Stream, sample: Table, summary: DataSummary, parts: Mapping[str, Ints]
    ) -> Rest:
        """``parts`` holds the positions of each part's rows in the ``sample``."""
        assert sample.source.sample
        split = summary.split
        used = sample.take(np.concatenate(list(parts.values())))
        sides = np.concatenate(
            [
                np.full(len(rows), HELD_OUT if one == "holdout" else SEEN)
                for one, rows in parts.items()
            ]
        )
        rows, people = pd.Series(sides, sample.source.sample.positions[used.positions]), None
        if split.by:
            # A blank or a stand-in such as "unknown" is on both sides, and is no one person.
            both = pd.Series(sides).groupby(_people(used, split.by)).agg(["min", "max"])
            people = both["min"][(both["min"] == both["max"]) & (both.index != 0)]
        if split.kind != "time":
            return cls(stream, summary, rows, people)
        column = used.column(str(split.column))
        has_dates = kind_of(column, used.options) == "date"
        order = read_dates(column.values, used.options.date_order)[1] if has_dates else None
        start = _times(used, column.name, has_dates, order)[sides == HELD_OUT].min()
        return cls(stream, summary, rows, people, has_dates, order, float(start))

    @property
    def split(self) -> SplitSummary:
        return self.summary.split

    def sides(self, block: Table, start: int) -> Ints:
        """Return the side of each row of a block that starts at the position ``start``."""
        sides = _looked_up(self.rows, start + block.positions)
        if self.people is not None:
            of_people = _looked_up(self.people, _people(block, str(self.split.by)))
            sides = np.maximum(sides, of_people)
        if self.split.kind == "random":
            return sides
        return np.where((sides != SEEN) & self._is_in_holdout(block), NEW, OUTSIDE)

    def _is_in_holdout(self, block: Table) -> Bools:
        name = str(self.split.column)
        if self.split.kind == "time":
            return _times(block, name, self.has_dates, self.date_order) >= self.start
        column = block.column(name)
        return column.rows_with(text.matches(column.keys, "^holdout$"))


def _looked_up(sides: pd.Series[int], keys: Ints | NDArray[np.uint64]) -> Ints:
    return np.asarray(np.append(sides.to_numpy(), NEW)[sides.index.get_indexer(pd.Index(keys))])


def _people(table: Table, name: str) -> NDArray[np.uint64]:
    """Return a hash of each row's identifier, and 0 where it has none."""
    column = table.column(name)
    hashes = pd.util.hash_array(np.asarray(column.keys, object), categorize=False)
    return np.asarray(np.append(hashes * ~column.blank, np.uint64(0))[column.codes])


def _times(table: Table, name: str, has_dates: bool, order: DateOrder | None) -> Floats:
    column = table.column(name)
    return parse_dates(column, order) if has_dates else parse_numbers(column, table.options.decimal)
