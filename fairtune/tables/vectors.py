"""Columns whose cells are vectors. A table holds each as the text that a CSV file would: [1, 2]."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairtune.errors import InputError
from fairtune.tables import text
from fairtune.tables.column import Column
from fairtune.tables.text import Arrow

#: NumPy writes the numbers of a list as np.float32(0.5).
_WRAPPED = r"np\.\w+\(([^()]*)\)"
_NUMBER = r"(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|-?inf|nan|none|null)"
_MORE = rf"(?:(?: ?, ?| ){_NUMBER})"
_VECTOR = rf"(?i)^(?:\[ ?{_NUMBER}{_MORE}* ?\]|\({_NUMBER}{_MORE}+\)|\{{{_NUMBER}{_MORE}+\}})$"
#: Lists within a list, and an array whose middle was left out when it was printed.
_UNUSABLE = rf"(?i)^\[(?: ?\[+ ?{_NUMBER}{_MORE}| ?{_NUMBER}{_MORE}+,? \.\.\.)"
#: Without brackets it takes five numbers.
_BARE = rf"(?i)^{_NUMBER}{_MORE}{{4,}}$"
#: Some cell of a column of vectors opens with a bracket, or has a fraction or a negative decimal
#: after a number. Lists of codes, such as 250.01 401.9, have neither.
_SIGN = r"^(?:[\[({]|(?:[-+e\d.]+[, ]+)+(?:-\d*|0)?\.\d)"
#: So many of a column's values show whether it holds vectors.
_SAMPLE = 200
#: No more different pairs than this are the names of bands, such as [18, 25].
_BANDS = 50


def _unwrapped(texts: Arrow) -> Arrow:
    """Return cells without NumPy's names, and with the brackets that they may lack."""
    is_wrapped = np.asarray(pc.match_substring(texts, "np."))
    texts = text.rewrite(texts, is_wrapped, lambda some: text.replace(some, _WRAPPED, r"\1"))
    return text.rewrite(
        texts, text.matches(texts, _BARE), lambda some: text.replace(some, "^(.*)$", r"[\1]")
    )


def _split(texts: Arrow) -> Arrow:
    inner = pc.replace_substring(pc.ascii_trim(texts, "[](){} "), ",", " ")
    return pc.ascii_split_whitespace(inner)


def holds_vectors(column: Column) -> bool:
    """Tell whether most of a column's cells are lists of numbers."""
    if column.is_typed or not text.matches(column.values, _SIGN).any():
        return False
    sample = column.values.filter(~column.blank)
    sample = _unwrapped(sample.take(np.arange(0, len(sample), 1 + len(sample) // _SAMPLE)))
    fits = text.matches(sample, _VECTOR) | text.matches(sample, _UNUSABLE)
    if 2 * fits.sum() <= len(sample):
        return False
    longest = pc.max(pc.list_value_length(_split(sample.filter(fits)))).as_py()
    return bool(longest > 2 or len(column.values) > _BANDS)


def read_vectors(column: Column, size: int | None = None) -> NDArray[np.float32]:
    """Return (values, size) the vector of each of a column's values, with NaN for a blank.

    ``size`` is the length that a model needs. By default it is that of most rows.
    """
    texts, filled = _unwrapped(column.texts), ~column.blank
    if (strays := filled & ~text.matches(texts, _VECTOR)).any():
        raise InputError(
            f"{column.at(column.rows_with(strays))}, which is not one whole list of numbers such "
            "as [0.1, 0.2]. Correct it, or leave the cell empty. If the column holds no vectors, "
            "list it in `drop` or `categorical`."
        )
    lists, lengths = _split(texts.filter(filled)), np.zeros(len(texts), np.int64)
    lengths[filled] = np.asarray(pc.list_value_length(lists))
    whose = "the model needs" if size else "most rows have"
    size = size or int(np.bincount(lengths, column.counts * filled, 1).argmax())
    if (odd := column.rows_with(filled & (lengths != size))).any():
        row = int(odd.argmax())
        raise InputError(
            f"{column.source.where(int(column.positions[row]))}: column {column.name!r} has a "
            f"vector of length {lengths[column.codes[row]]:,}, and {whose} {size:,}. Give every "
            "vector the same length, or leave the column out."
        )
    words = pc.ascii_lower(lists.flatten())
    words = pc.if_else(pc.is_in(words, value_set=text.strings(["none", "null"])), "nan", words)
    vectors = np.full((len(texts), size), np.nan, np.float32)
    with np.errstate(over="ignore"):
        vectors[filled] = np.asarray(words.cast(pa.float64())).reshape(len(lists), size)
    if (infinite := np.isinf(vectors)).any():
        column.source.warn(f"{column.name!r} has infinite values. They count as missing.")
        vectors[infinite] = np.nan
    return vectors
