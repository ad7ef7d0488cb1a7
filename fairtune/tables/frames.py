"""Arrays and other tables, as the DataFrames that the reader takes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairtune.errors import InputError
from fairtune.tables.table import find_name
from fairtune.types import Json

Tabular: TypeAlias = pd.DataFrame | ArrayLike

#: The keywords that name columns, and may hold the columns' values instead.
_ROLES = (
    *("target", "sensitive", "decision", "score", "by", "weight", "incumbent"),
    *("split", "split_by", "split_time"),
)


def as_frame(rows: Tabular) -> pd.DataFrame:
    """Return a table as a DataFrame. An array's columns are named by position, from 0."""
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, str | os.PathLike):
        raise InputError(f"{os.fspath(rows)!r} is a path. Read it into a DataFrame first.")
    try:
        if convert := getattr(rows, "to_pandas", None):  # Arrow and Polars
            return pd.DataFrame(convert())
        if hasattr(rows, "toarray"):
            raise ValueError("it is sparse")
        if isinstance(rows, pd.Series | np.ndarray) and rows.ndim < 2 and rows.dtype.kind != "V":
            raise ValueError("it has one dimension")
        return pd.DataFrame(rows)  # type: ignore[arg-type]
    except (TypeError, ValueError) as error:
        raise InputError(
            f"This {type(rows).__name__} is not a table: {str(error).rstrip('.')}. "
            "Give a DataFrame, or a dense array of rows by columns."
        ) from error


def columns_of(values: Tabular, role: str, rows: int) -> pd.DataFrame:
    """Return the values for a role as columns. Those without a name are named after the role."""
    if isinstance(values, pd.Series | pd.DataFrame):
        columns = pd.DataFrame(values)
    else:
        columns = pd.DataFrame(values if isinstance(values, list) else np.asarray(values))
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
    taken = [str(name) for role in _ROLES for name in _names(role, keys.get(role)) or ()]
    for role in (role for role in _ROLES if keys.get(role) is not None):
        if (names := _names(role, keys[role])) is None:
            names = _attach(frame, keys[role], role, taken)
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


def _attach(frame: pd.DataFrame, values: Tabular, role: str, taken: list[str]) -> list[str]:
    columns = columns_of(values, role, len(frame))
    if columns.shape[1] != 1 and role != "sensitive":
        raise InputError(f"{role} has {columns.shape[1]} columns. Give it one.")
    is_indexed = isinstance(values, pd.Series | pd.DataFrame)
    if is_indexed and _is_reordered(columns.index, frame.index):
        raise InputError(f"{role} has the table's index in another order. Reindex it to match.")
    own = list(pd.DataFrame(values).columns) if is_indexed else []  # type: ignore[arg-type]
    names = []
    for label, column in columns.items():
        name = str(label)
        while name in taken or (name not in own and find_name(name, map(str, frame.columns))):
            name += "_"
        frame[name] = column.array
        taken.append(name)
        names.append(name)
    return names


def _is_reordered(index: pd.Index[Any], other: pd.Index[Any]) -> bool:
    return not index.equals(other) and bool(index.isin(other).all())
