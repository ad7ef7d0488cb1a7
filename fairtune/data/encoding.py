"""Turning columns into ``Features`` under a schema. Training rows and new rows go the same way."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fairtune.data.dataset import Features
from fairtune.data.images import load_images
from fairtune.data.schema import Schema
from fairtune.errors import InputError
from fairtune.spec import TableOptions, parse_section
from fairtune.spec.section import name_key
from fairtune.tables import text
from fairtune.tables.column import Column
from fairtune.tables.dates import DOTTED, parse_dates
from fairtune.tables.formats import Block, Request
from fairtune.tables.numbers import parse_numbers, read_numbers
from fairtune.tables.reading import read_chunks, table_from_frame
from fairtune.tables.table import Table
from fairtune.types import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

_IN_TRAINING = (
    "Correct it or list it in `missing`; or list the column in `numeric` to count such cells as "
    "missing, or in `categorical` if it holds categories."
)
_LATER = "Correct it, or leave the cell empty if the value is not known."
_DATES = "Write a date like 2024-01-31, not as a count of days; `date_order` settles 01/02/2024."
#: The options that say what cells mean, which hold for every file. The others describe one file.
_MEANING = {"missing", "recode", "numeric"}
_EXAMPLES = 3


@dataclass(frozen=True)
class Notes:
    """What was noticed in some new rows. Add up the notes of a file's chunks."""

    #: For each column, the rows whose category the model does not know.
    unseen: Mapping[str, int] = field(default_factory=dict)
    #: A few of those categories.
    examples: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()

    def __add__(self, other: Notes) -> Notes:
        unseen = dict(Counter(self.unseen) + Counter(other.unseen))
        examples = {
            name: tuple(
                dict.fromkeys((*self.examples.get(name, ()), *other.examples.get(name, ())))
            )[:_EXAMPLES]
            for name in unseen
        }
        return Notes(unseen, examples, tuple(dict.fromkeys(self.remarks + other.remarks)))

    def warnings(self) -> list[str]:
        """Return the notes as whole sentences."""
        return [*self.remarks] + [
            f"Column {name!r} has a category unseen in training in {count:,} "
            f"row{'' if count == 1 else 's'}, such as "
            f"{', '.join(map(repr, self.examples.get(name, ())))}. It counts as missing."
            for name, count in self.unseen.items()
        ]


def _numbers(schema: Schema, name: str, column: Column, table: Table, remedy: str | None) -> Floats:
    options = table.options
    if name in schema.dates:
        remedy = remedy and f"{remedy} {_DATES}"
        return parse_dates(column, options.date_order or schema.dates[name], remedy=remedy)
    reading = read_numbers(column, options.decimal)
    if reading.fits.any() and ("%" in reading.units) != (name in schema.percent):
        column.source.warn(
            f"{name!r} has percent signs in only one of these rows and the training rows. "
            "Check that both are on one scale: 12% is read as 12."
        )
    values = parse_numbers(column, remedy=remedy, reading=reading)
    if (infinite := np.abs(values) > np.finfo(np.float32).max).any():
        column.source.warn(f"{name!r} has infinite values. They count as missing.")
    return np.where(infinite, np.nan, values)


def _codes(schema: Schema, name: str, column: Column) -> Ints:
    """Return for each of the column's values its category, or -1."""
    categories = text.strings(schema.categorical[name])
    exact = text.index_in(column.texts, categories)
    alike = text.index_in(column.keys, text.keys_of(categories, schema.options.decimal))
    return np.where(exact >= 0, exact, alike)


def encode_columns(
    schema: Schema,
    table: Table,
    columns: Mapping[str, Column],
    folder: Path | None = None,
    remedy: str = _IN_TRAINING,
) -> tuple[Features, Notes]:
    """Encode the ``columns`` of a table, which are given by the schema's names for them."""
    numbers = np.empty((len(table), len(schema.numeric)), np.float32)
    for index, name in enumerate(schema.numeric):
        lenient = columns[name].name in table.numeric
        numbers[:, index] = _numbers(
            schema, name, columns[name], table, None if lenient else remedy
        )
    codes = np.empty((len(table), len(schema.categorical)), np.int32)
    unseen, examples = {}, {}
    for index, name in enumerate(schema.categorical):
        column = columns[name]
        known = _codes(schema, name, column)
        codes[:, index] = np.append(known, -1)[column.codes]
        if (new := (known < 0) & ~column.blank).any():
            unseen[name] = int(column.counts[new].sum())
            examples[name] = tuple(column.texts.filter(new)[:_EXAMPLES].to_pylist())
    images = load_images(columns[schema.image], schema.image_size, folder) if schema.image else None
    return Features(numbers, codes, images), Notes(unseen, examples)


def _refuse_dotted_dates(column: Column) -> None:
    """Slashes in the training rows that had the month first say nothing of dates with dots."""
    if (dotted := text.matches(column.texts, DOTTED)).any():
        raise InputError(
            f"{column.at(column.rows_with(dotted))}. Dates with dots usually have the day first, "
            'but the training rows had the month first. Set `date_order` to "dmy" or "mdy".'
        )


def _options(schema: Schema, overrides: Mapping[str, Any]) -> TableOptions:
    kept = schema.options.model_dump(by_alias=True, include=_MEANING)
    given = {key: value for key, value in overrides.items() if value is not None}
    return parse_section(TableOptions, kept | given, source="Options")


def encode_frame(
    schema: Schema, frame: pd.DataFrame, *, folder: Path | str | None = None, **overrides: Any
) -> tuple[Features, Notes]:
    """Return what a model sees of new rows. No row is left out.

    Image paths are relative to ``folder``. ``overrides`` are keys of ``[data]``.
    """
    needed = set(map(name_key, schema.columns))
    table = table_from_frame(
        frame,
        _options(schema, overrides),
        decimal=schema.options.decimal,
        only=lambda name: name_key(name) in needed,
    )
    return _encode_new(schema, table, Path(folder) if folder else None)


def encode_file(
    schema: Schema, path: Path, **overrides: Any
) -> Iterator[tuple[Block, Features, Notes]]:
    """Yield each block of a file of any size, with what a model sees of it. There is at least one.

    The file's form is found afresh; the training table's settles only what this one leaves open.
    """
    request = Request(_options(schema, overrides), schema.columns, schema.options, whole=False)
    for block, table in read_chunks(path, request):
        yield block, *_encode_new(schema, table, None)


def _encode_new(schema: Schema, table: Table, folder: Path | None) -> tuple[Features, Notes]:
    if absent := [name for name in schema.columns if not table.find(name)]:
        raise InputError(
            f"The model needs {'a column' if len(absent) == 1 else 'columns'} that "
            f"{table.source.name} does not have: {text.listing(absent, 30)}. Add or rename "
            f"{'it' if len(absent) == 1 else 'them'}."
        )
    columns = {name: table.column(name) for name in schema.columns}
    for name, order in schema.dates.items():
        if order == "mdy" and not table.options.date_order:
            _refuse_dotted_dates(columns[name])
    features, notes = encode_columns(schema, table, columns, folder, _LATER)
    return features, replace(notes, remarks=tuple(table.source.warnings))
