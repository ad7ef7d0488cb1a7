"""A column's cells as an Arrow array: text, float64, integers, booleans, or moments in UTC."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtune import size_limits
from fairtune.tables import text
from fairtune.tables.text import Arrow

if TYPE_CHECKING:
    import pandas as pd

#: The most numbers in a column of vectors. As text, they must fit in one Arrow array.
_COMPONENTS = 140_000_000


def is_text(cells: Arrow) -> bool:
    return bool(pa.types.is_string(cells.type))


def is_number(cells: Arrow) -> bool:
    return bool(pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type))


def plain_cells(cells: Arrow) -> Arrow:
    """Return cells of any Arrow type in the nearest of ours. Types without one become text."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return plain_cells(cells.dictionary).take(cells.indices)
    if getattr(kind, "extension_name", "").startswith("pandas."):  # intervals and periods
        return series_cells(cells.to_pandas())
    if pa.types.is_integer(kind) or kind in (pa.float64(), pa.bool_(), pa.string()):
        return cells
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return cells.cast(pa.string()).cast(pa.float64())  # a float32 0.1 means 0.1
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return cells.cast(pa.timestamp(getattr(kind, "unit", "ms")))
    if _is_list(kind) and (
        pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)
    ):
        return _spelt_lists(cells)
    try:
        return cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return text.strings("" if cell is None else text.spell(cell) for cell in cells.to_pylist())


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _spelt_lists(cells: Arrow) -> Arrow:
    """Return lists of numbers as text, such as [0.1, 2], in the single precision of a model."""
    numbers, lengths = cells.flatten(), np.asarray(cells.value_lengths().fill_null(0))
    remedy = "Use fewer rows, or shorter vectors."
    size_limits.enforce(len(numbers), _COMPONENTS, "numbers", "A column", remedy)
    if pa.types.is_floating(numbers.type):
        numbers = numbers.cast(pa.float32())
    ends = pa.array(np.r_[0, lengths.cumsum()], pa.int32())
    words = numbers.cast(pa.string()).fill_null("nan")
    lists = pa.ListArray.from_arrays(ends, words, mask=cells.is_null())
    return pc.binary_join_element_wise("[", pc.binary_join(lists, ", "), "]", "")


def series_cells(series: pd.Series[Any]) -> Arrow:
    """Return a DataFrame's column as an Arrow array. Objects of mixed types become text."""
    if series.dtype.name == "category":
        codes = series.cat.codes.to_numpy()
        categories = series_cells(series.cat.categories.to_series())
        return categories.take(pa.array(codes, mask=codes < 0))
    if series.dtype.name.startswith("Sparse"):
        series = series.astype(object)
    try:
        cells = pa.array(series, from_pandas=True)
        # Told by the first object that a column holds dates, Arrow cuts the time off the others.
        is_cut = series.dtype == object and pa.types.is_date(cells.type) and _has_times(series)
        if not (is_cut or isinstance(cells.type, pa.BaseExtensionType)):
            return cells
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        pass
    pairs = zip(series, series.isna(), strict=True)
    return text.strings("" if missing else text.spell(_whole(cell)) for cell, missing in pairs)


def _whole(cell: Any) -> Any:
    """An array or a tensor would be printed without its middle and its last digits."""
    return cell.tolist() if getattr(cell, "ndim", 0) else cell


def _has_times(series: pd.Series[Any]) -> bool:
    return any(isinstance(cell, datetime.datetime) for cell in series.dropna())


def spelt(cells: Arrow) -> Arrow:
    """Return plain cells as the text that a CSV file would hold."""
    if pa.types.is_boolean(cells.type):
        return text.strings(["False", "True"]).take(cells.cast(pa.int8()))
    texts = cells.cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        return text.replace(texts, r"(?: 00:00:00)?(?:\.0+)?$", "")
    if pa.types.is_floating(cells.type):
        values = np.asarray(cells)
        long_and_whole = (abs(values) >= 1e9) & (abs(values) < 1e18) & (np.floor(values) == values)
        digits = pa.array(values[long_and_whole].astype(np.int64)).cast(pa.string())
        texts = text.rewrite(texts, long_and_whole, lambda _: digits)
        return text.rewrite(texts, np.isnan(values), lambda some: text.strings([""] * len(some)))
    return texts


def joined(parts: Sequence[Arrow]) -> Arrow:
    """Return the parts of a column as one chunked array, which is text if their types differ."""
    chunks = [plain_cells(chunk) for part in parts for chunk in getattr(part, "chunks", [part])]
    if len({chunk.type for chunk in chunks}) > 1:
        chunks = list(map(spelt, chunks))
    return pa.chunked_array(chunks, chunks[0].type if chunks else pa.string())
