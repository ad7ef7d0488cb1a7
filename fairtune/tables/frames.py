"""Tables and columns in memory, of any library, as the DataFrames that the reader takes."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from fairtune.errors import InputError
from fairtune.tables.table import find_name
from fairtune.types import Json

#: Also a table or a column of polars or pyarrow.
Tabular: TypeAlias = pd.DataFrame | Mapping[str, ArrayLike] | ArrayLike

#: The keywords that name columns, and may hold the columns' values instead.
_ROLES = (
    *("target", "sensitive", "decision", "score", "by", "weight", "count", "incumbent"),
    *("split", "split_by", "split_time"),
)


def _series(column: Any) -> pd.Series[Any]:
    if column.dtype not in (nw.Object, nw.Unknown):
        with suppress(pa.ArrowException):  # a type that pandas lacks
            cells = column.to_arrow()
            is_whole = pa.types.is_integer(cells.type)  # as floats, long ones would lose digits
            kind = pd.ArrowDtype if is_whole and cells.null_count else None
            return pd.Series(cells.to_pandas(types_mapper=kind), name=column.name or None)
    return pd.Series(column.to_list(), dtype=object, name=column.name or None)


def to_pandas(values: Any) -> Any:
    """Return another library's table or column, or a dict of columns, as pandas holds it.

    Anything else is returned as it is.
    """
    if isinstance(values, pd.DataFrame | pd.Series) or hasattr(values, "toarray"):  # sparse
        return values
    if isinstance(values, Mapping):
        columns = {name: _by_position(column) for name, column in values.items()}
        _refuse_mixed_matching(columns)
        try:
            return pd.DataFrame(columns)
        except ValueError as error:
            raise InputError(
                f"This dict is not a table: {error}. Give each column one value a row."
            ) from error
    if isinstance(values, pa.Array):
        values = pa.chunked_array([values])
    if isinstance(values, pa.Table | pa.RecordBatch):  # its names may repeat
        columns = dict(enumerate(map(to_pandas, values.columns)))
        return pd.DataFrame(columns).set_axis(values.column_names, axis="columns")
    found = nw.from_native(values, pass_through=True, allow_series=True)
    if isinstance(found, nw.LazyFrame):
        found = found.collect()
    if isinstance(found, nw.DataFrame):
        return pd.DataFrame({column.name: _series(column) for column in found.iter_columns()})
    return _series(found) if isinstance(found, nw.Series) else values


def _by_position(column: Any) -> Any:
    converted = to_pandas(column)
    return converted.array if converted is not column and converted.ndim == 1 else column


def _refuse_mixed_matching(columns: Mapping[Any, Any]) -> None:
    """pandas sorts Series whose indexes disagree, and then lays arrays beside them as they are."""
    indexes = [one.index for one in columns.values() if isinstance(one, pd.Series)]
    others = (name for name, one in columns.items() if not isinstance(one, pd.Series))
    plain = [name for name in others if pd.api.types.is_list_like(columns[name])]
    if plain and not all(index.equals(indexes[0]) for index in indexes):
        raise InputError(
            f"The Series in this dict have different indexes, so {plain[0]!r}, which has none, "
            "can't be matched with them. Give every column the same index, or give none one."
        )


def as_frame(rows: Tabular) -> pd.DataFrame:
    """Return a table as a DataFrame. An array's columns are named by position, from 0."""
    rows = to_pandas(rows)
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, str | os.PathLike):
        raise InputError(f"{os.fspath(rows)!r} is a path. Read it into a DataFrame first.")
    try:
        if convert := getattr(rows, "to_pandas", None):
            return pd.DataFrame(convert())
        if hasattr(rows, "toarray"):
            raise ValueError("it is sparse")
        if isinstance(rows, pd.Series | np.ndarray) and rows.ndim < 2 and rows.dtype.kind != "V":
            raise ValueError("it has one dimension")
        return pd.DataFrame(rows)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"This {type(rows).__name__} is not a table: {str(error).rstrip('.')}. "
            "Give a DataFrame, or a dense array of rows by columns."
        ) from error


def _index(values: Any) -> pd.Index[Any] | None:
    if isinstance(values, Mapping) and any(isinstance(one, pd.Series) for one in values.values()):
        values = to_pandas(values)
    return values.index if isinstance(values, pd.Series | pd.DataFrame) else None


def check_indexes(arguments: Mapping[str, Any], stacklevel: int = 2) -> None:
    """Refuse or warn of pandas arguments that are matched by position, if their indexes disagree.

    ``stacklevel`` is as the caller would give it to ``warnings.warn``.
    """
    indexes = {name: index for name in arguments if (index := _index(arguments[name])) is not None}
    first = next(iter(indexes), "")
    for name, index in indexes.items():
        other = indexes[first]
        if len(index) != len(other) or index.equals(other):
            continue
        if set(index) == set(other):
            raise InputError(
                f"{name} has the index of {first} in another order. Reindex it to match, or "
                "give its .to_numpy() to match the rows by position."
            )
        warnings.warn(
            f"{name} and {first} have different indexes, and are matched by position. If that is "
            f"meant, give {name} as .to_numpy(); if not, reindex it.",
            stacklevel=stacklevel + 1,
        )


def columns_of(values: Tabular, role: str, rows: int) -> pd.DataFrame:
    """Return the values for a role as columns. Those without a name are named after the role."""
    values = to_pandas(values)
    is_kept = isinstance(values, pd.Series | pd.DataFrame | pd.api.extensions.ExtensionArray | list)
    columns = pd.DataFrame(values if is_kept else np.asarray(values))
    if len(columns) != rows:
        raise InputError(
            f"{role} has {len(columns):,} values and the table {rows:,} rows. Give one a row."
        )
    names = [
        name if isinstance(name, str) else role if columns.shape[1] == 1 else f"{role}_{index}"
        for index, name in enumerate(columns.columns)
    ]
    return columns.set_axis(names, axis="columns")


def with_columns(table: Tabular, keys: Mapping[str, Any]) -> tuple[pd.DataFrame, Json]:
    """Move the arrays among ``keys`` into a copy of the table, and leave their names in ``keys``.

    Arrays are matched with rows by position. A named Series takes the place of the column that has
    its name, so that ``target=frame["y"] > 3`` does not leave ``y`` among the features.
    """
    frame, named = as_frame(table).copy(deep=False), dict(keys)
    given = {role: keys[role] for role in _ROLES if keys.get(role) is not None}
    given = {role: values for role, values in given.items() if not isinstance(values, bool)}
    if _lists_columns(given.get("sensitive")):
        raise InputError(
            "sensitive is a list of columns' values. Give the columns' names, or give their values "
            'as a table or a dict, such as {"sex": frame["sex"]}.'
        )
    check_indexes({"the table": table, **given}, stacklevel=3)
    taken = [str(name) for role in given for name in _names(role, given[role]) or ()]
    for role, values in given.items():
        if (names := _names(role, values)) is None:
            names = _attach(frame, _with_name(values, table), role, taken)
        named[role] = [str(name) for name in names] if role == "sensitive" else str(names[0])
    return frame, named


def holds_text(frame: pd.DataFrame, name: str) -> bool:
    """Tell whether a column's values are strings, even if they spell numbers."""
    found = find_name(name, map(str, frame.columns))
    columns = (column.dropna() for label, column in frame.items() if str(label) == found)
    return any(isinstance(value, str) for column in columns for value in column.iloc[:1])


def _names(role: str, value: Any) -> list[Any] | None:
    """Return the columns that a keyword names, or ``None`` if it holds their values."""
    if isinstance(value, list | tuple | pd.Index) and role == "sensitive":
        return list(value)
    return None if hasattr(value, "__len__") and not isinstance(value, str) else [value]


def _lists_columns(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(hasattr(one, "to_numpy") for one in value)


def _with_name(values: Tabular, table: Tabular) -> Any:
    """Return values as pandas holds them. A column of a pyarrow table gets its name back."""
    converted = to_pandas(values)
    if isinstance(table, pa.Table | pa.RecordBatch) and isinstance(values, type(table.column(0))):
        for name, column in zip(table.column_names, table.columns, strict=True):
            if column.type == values.type and to_pandas(column).equals(converted):
                return converted.rename(name)
    return converted


def _attach(frame: pd.DataFrame, values: Tabular, role: str, taken: list[str]) -> list[str]:
    columns = columns_of(values, role, len(frame))
    if columns.shape[1] != 1 and role != "sensitive":
        raise InputError(f"{role} has {columns.shape[1]} columns. Give it one.")
    own = list(pd.DataFrame(values)) if isinstance(values, pd.Series | pd.DataFrame) else []
    names = []
    for label, column in columns.items():
        name = str(label)
        while name in taken or (name not in own and find_name(name, map(str, frame.columns))):
            name += "_"
        frame[name] = column.array
        taken.append(name)
        names.append(name)
    return names
