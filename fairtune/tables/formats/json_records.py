"""JSON and JSON Lines: an object for each row, or one of the layouts that pandas writes."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fairtune import size_limits
from fairtune.errors import InputError
from fairtune.results.data import FileForm
from fairtune.tables import text
from fairtune.tables.formats.decoding import open_text
from fairtune.tables.formats.raw import Block, Request
from fairtune.tables.text import Arrow
from fairtune.types import Json

#: A row's number, or its line in JSON Lines, and its values by column.
Row = tuple[int, Json]

_BLOCK_CELLS = 500_000
_LAYOUT = 'Write a list with an object for each row, as in [{"age": 31, "sex": "f"}].'


def is_json(head: str) -> bool:
    """Tell whether a text starts as JSON does. A CSV header such as ``[id],[age]`` does not."""
    return bool(re.match(r'\s*(?:(?:\[\s*)?\{\s*"|\[\s*[\[\]])', head))


def _object(pairs: list[tuple[str, Any]]) -> Json:
    found = dict(pairs)
    if len(found) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {key!r} twice")
    return found


#: Python writes a missing number as NaN, which is no JSON.
_decode = json.JSONDecoder(object_pairs_hook=_object, parse_constant=lambda _: None).decode


def _parsed(content: str, source: str, line: int = 0) -> Any:
    try:
        return _decode(content)
    except (ValueError, RecursionError) as error:
        line = line or getattr(error, "lineno", 0)
        where, cause = f"{source}, line {line}" if line else source, getattr(error, "msg", error)
        raise InputError(
            f"{where}: this JSON can't be read ({cause}). Correct it, or export it again."
        ) from error


def _flat(row: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield a row's values. Those of an inner object get names such as ``applicant.age``."""
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _row(value: Any, source: str, unit: str, number: int) -> Row:
    if not isinstance(value, dict):
        raise InputError(f"{source}, {unit} {number}: this is not an object. {_LAYOUT}")
    if dict not in map(type, value.values()):
        return number, value
    try:
        return number, _object(list(_flat(value)))
    except ValueError as error:
        raise InputError(f"{source}, {unit} {number}: {error}. Rename one.") from error


def _all(values: Iterable[Any], kind: type) -> bool:
    return all(isinstance(value, kind) for value in values)


def _named(names: Sequence[Any], rows: Iterable[Sequence[Any]]) -> list[Json]:
    return [_object(list(zip(map(str, names), row, strict=True))) for row in rows]


def _by_label(document: Json, request: Request) -> list[Json]:
    """Return the rows of an object of objects, whose outer keys are the columns or the rows."""
    inner = dict.fromkeys(key for value in document.values() for key in value)

    def like_columns(keys: Iterable[str]) -> tuple[int, bool]:
        return len(set(keys) & set(request.wanted)), not all(map(str.isdigit, keys))

    if like_columns(inner) > like_columns(document):
        return list(document.values())
    return [{name: cells[key] for name, cells in document.items() if key in cells} for key in inner]


def _records(document: Any, request: Request) -> list[Any]:
    """Return the rows of a whole JSON document."""
    if isinstance(document, list):
        is_grid = request.options.columns and _all(document, list)
        return _named(request.options.columns or (), document) if is_grid else document
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    if {"columns", "data"} <= lists.keys() and _all(lists["data"], list):
        return _named(lists["columns"], lists["data"])
    tables = [key for key, value in lists.items() if _all(value, dict)]
    if tables and not document.keys() & set(request.wanted):
        if len(tables) > 1:
            raise ValueError(f"{text.listing(tables)} could each be the table")
        return lists[tables[0]]
    if len(lists) == len(document):
        return _named(list(lists), zip(*lists.values(), strict=True))
    return _by_label(document, request) if _all(document.values(), dict) else [document]


def _lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    with open_text(path, encoding) as stream:
        for number, line in enumerate(stream, 1):
            if line := line.strip("\ufeff \t\n"):
                yield number, line


def _open(path: Path, request: Request, encoding: str) -> tuple[str, Callable[[], Iterator[Row]]]:
    """Return the file's format, and a function that goes through its rows."""
    source = str(path)
    first = [line[0] + line[-1] for _, line in islice(_lines(path, encoding), 2)]
    if first[0] == "{}" and len(first) > 1:
        return "jsonl", lambda: (
            _row(_parsed(line, source, number), source, "line", number)
            for number, line in _lines(path, encoding)
        )
    with open_text(path, encoding) as stream:
        content = stream.read(size_limits.JSON_BYTES + 1)
    remedy = "Save it as JSON Lines, CSV or Parquet."
    size_limits.enforce(len(content), size_limits.JSON_BYTES, "bytes of JSON", source, remedy)
    document = _parsed(content.lstrip("\ufeff"), source)
    try:
        records = _records(document, request)
    except ValueError as error:
        cause = "its lists differ in length" if "zip()" in str(error) else error
        raise InputError(f"{source} is not one table: {cause}. {_LAYOUT}") from error
    return "json", lambda: (_row(one, source, "row", at) for at, one in enumerate(records, 1))


def _column(values: list[Any]) -> Arrow:
    """Return values of one type as that type, and values of mixed types as text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({int}, {float}, {int, float}, {bool}, {str}, {list}):
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass
    return text.strings("" if value is None else text.spell(value) for value in values)


def read_blocks(path: Path, request: Request, encoding: str) -> Iterator[Block]:
    """Read a JSON file. A key that a row lacks is a missing value."""
    kind, rows = _open(path, request, encoding)
    names: Json = {}
    for count, (_, row) in enumerate(rows(), 1):  # a key may first appear in the last row
        names |= row
        size_limits.enforce_shape(count if request.whole else 0, len(names), str(path))
    form, size = FileForm(format=kind, encoding=encoding), _BLOCK_CELLS // max(len(names), 1)
    waiting = rows()
    while True:
        block = list(islice(waiting, size))
        cells = [_column([row.get(name) for _, row in block]) for name in names]
        yield Block(list(names), cells, np.array([line for line, _ in block], np.int64), form)
        if len(block) < size:
            return
