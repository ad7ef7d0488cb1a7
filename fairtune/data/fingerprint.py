"""A hash of what a table says, whatever its file's form and the order of its rows and columns."""

import hashlib
import json

import numpy as np

from fairtune.spec.section import name_key
from fairtune.tables.column import Column, levels_of
from fairtune.tables.numbers import read_numbers
from fairtune.types import Floats


class Fingerprint:
    """Takes a table's columns one at a time."""

    def __init__(self, rows: int) -> None:
        self._rows = np.zeros(rows, np.uint64)
        self._columns: set[bytes] = set()

    def add_numbers(self, name: str, values: Floats) -> None:
        """Add numbers as float32, so that the digits which programs round differently are lost."""
        with np.errstate(over="ignore"):
            single = values.astype(np.float32) + np.float32(0)  # -0 is 0
        cells = np.where(np.isfinite(single), single.view(np.uint32), np.uint32(2**32 - 1))
        self._add(name, [], cells.astype(np.uint64))

    def add(self, column: Column) -> None:
        """Add a column as numbers if that is all it holds, and otherwise as categories."""
        values = read_numbers(column).values
        if (~np.isnan(values) | column.blank).all():
            self.add_numbers(column.name, column.per_row(values))
        else:
            levels = levels_of(column)
            self._add(column.name, levels.keys.to_pylist(), (levels.codes + 1).astype(np.uint64))

    def _add(self, name: str, keys: list[str], cells: np.typing.NDArray[np.uint64]) -> None:
        about = hashlib.sha256(json.dumps([name_key(name), keys]).encode()).digest()
        if about in self._columns or (cells == cells[0]).all():  # it says nothing about a row
            return
        self._columns.add(about)
        mixed = cells + np.uint64(int.from_bytes(about[:8], "little"))
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
            mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
        self._rows += mixed ^ (mixed >> np.uint64(31))

    def hexdigest(self) -> str:
        rows = np.sort(self._rows).astype("<u8").tobytes()
        return hashlib.sha256(b"".join(sorted(self._columns)) + rows).hexdigest()
