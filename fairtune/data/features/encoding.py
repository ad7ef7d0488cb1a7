"""Turning columns into ``Features`` under a schema. Training rows and new rows go the same way."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fairtune.data.dataset import Features
from fairtune.data.features.free_text import encode_text
from fairtune.data.features.images import load_images
from fairtune.data.schema import Schema
from fairtune.errors import InputError
from fairtune.spec import TableOptions, parse_section
from fairtune.spec.section import name_key
from fairtune.spec.table import by_name
from fairtune.tables import text
from fairtune.tables.cells import is_number
from fairtune.tables.column import Column
from fairtune.tables.dates import DOTTED, FIRST_YEAR, parse_dates
from fairtune.tables.formats import Block, Request
from fairtune.tables.matching import absent_values, recode
from fairtune.tables.numbers import parse_numbers, read_numbers
from fairtune.tables.reading import read_chunks, table_from_frame
from fairtune.tables.table import Table
from fairtune.tables.text import Arrow
from fairtune.tables.vectors import read_vectors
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
#: In this many rows, an empty column is no accident, nor are categories that are nearly all unseen.
_LONG = 20


@dataclass(frozen=True)
class Notes:
    """What was noticed in some new rows. Add up the notes of a file's chunks."""

    #: For each column, the rows whose category the model does not know.
    unseen: Mapping[str, int] = field(default_factory=dict)
    #: A few of those categories.
    examples: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    #: For each column of categories, the rows that have one.
    filled: Mapping[str, int] = field(default_factory=dict)
    #: For each column with unseen categories, a few of those that the model knows.
    known: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: The columns whose rare categories the model does not know either.
    pooled: tuple[str, ...] = ()
    #: The columns that have percent signs either in these rows or in the training rows.
    percent_differs: frozenset[str] = frozenset()

    def __add__(self, other: Notes) -> Notes:
        unseen = dict(Counter(self.unseen) + Counter(other.unseen))
        examples = {
            name: tuple(
                dict.fromkeys((*self.examples.get(name, ()), *other.examples.get(name, ())))
            )[:_EXAMPLES]
            for name in unseen
        }
        remarks = tuple(dict.fromkeys(self.remarks + other.remarks))
        filled = dict(Counter(self.filled) + Counter(other.filled))
        known = {**self.known, **other.known}
        pooled, percent = self.pooled or other.pooled, self.percent_differs | other.percent_differs
        return Notes(unseen, examples, remarks, filled, known, pooled, percent)

    def warnings(self) -> list[str]:
        """Return the notes as whole sentences."""
        return [*self.remarks, *map(self._of_unseen, self.unseen)]

    def _of_unseen(self, name: str) -> str:
        count = self.unseen[name]
        examples = ", ".join(map(repr, self.examples.get(name, ())))
        warning = (
            f"Column {name!r} has a category {'rare or ' * (name in self.pooled)}unseen in "
            f"training in {text.counted(count)}{examples and f', such as {examples}'}. "
            "It counts as missing."
        )
        if count < max(_LONG, 0.9 * self.filled.get(name, np.inf)):
            return warning
        return (
            f"{warning} That is nearly every row, so the column is probably spelt another way: "
            f"the training rows had values such as {text.listing(self.known[name])}."
        )


def _numbers(
    schema: Schema,
    name: str,
    column: Column,
    table: Table,
    remedy: str | None,
    percent_differs: set[str],
) -> Floats:
    """The column is added to ``percent_differs`` if its signs are not as in training."""
    options = table.options
    if name in schema.dates:
        remedy = remedy and f"{remedy} {_DATES}"
        order, first_year = schema.dates[name], schema.first_years.get(name, FIRST_YEAR)
        return parse_dates(
            column, options.date_order or order, first_year=first_year, remedy=remedy
        )
    reading = read_numbers(column, options.decimal)
    if reading.fits.any() and ("%" in reading.units) != (name in schema.percent):
        percent_differs.add(name)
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
    if (exact >= 0).all():
        return exact
    # 4.10 is not the code 4.1, though 7 may be the code 007 that a spreadsheet has saved.
    both = text.codes_among(pa.concat_arrays([categories, column.texts]))
    apart = pa.concat_arrays(
        [text.codes_among(categories), both.filter(text.matches(both, r"\.\d*[1-9]"))]
    )
    keys = text.keys_of(column.texts, None if column.is_typed else column.source.decimal, apart)
    known = text.keys_of(categories, schema.options.decimal, apart)
    alike = text.index_in(keys, known)
    return np.where(exact >= 0, exact, np.where(alike >= 0, alike, _same_answers(keys, known)))


def _same_answers(keys: Arrow, known: Arrow) -> Ints:
    """If the ``known`` categories are no and yes, return which of them each key is, or -1."""
    answers, blank = text.strings(text.ANSWERS), text.is_blank(known)
    theirs, ours = text.index_in(known, answers), text.index_in(keys, answers)
    sides = theirs[~blank] % 2
    is_pair = (theirs[~blank] >= 0).all() and len(set(sides)) == len(sides)
    if not is_pair or not ((ours >= 0) | text.is_blank(keys)).all():
        return np.full(len(keys), -1)
    by_side = np.full(2, -1)
    by_side[sides] = np.flatnonzero(~blank)
    return np.where(ours >= 0, by_side[ours % 2], -1)


def _truths_as_numbers(column: Column) -> Column:
    """Return a column of True and False as 1 and 0, and any other as it is."""
    if len(column.values) > len(text.BLANKS) or is_number(column.values):
        return column
    words = {spelling.lower() for spelling in column.spellings(~column.blank)}
    is_truth = words & {"false", "true"} and words <= set(text.ANSWERS[:4])
    return recode(column, {"false": 0, "true": 1}) if is_truth else column


def _fill_vectors(
    schema: Schema, columns: Mapping[str, Column], numbers: NDArray[np.float32]
) -> NDArray[np.int32] | None:
    """Write the components into ``numbers``, and return the tokens if a model needs them."""
    tokens = []
    for name, places in schema.vector_places.items():
        column = columns[name]
        if len(column) >= _LONG and column.blank.all():
            column.source.warn(f"{name!r} is empty, so the model scores these rows without it.")
        if schema.encoder and name in schema.text:
            vectors, own = encode_text(schema.encoder, column)
            if schema.encoder.is_tuned:
                tokens.append(np.pad(own, [(0, 1), (0, 0)], constant_values=-1)[column.codes])
        else:
            vectors = read_vectors(column, schema.vectors[name])
        numbers[:, places] = np.pad(vectors, [(0, 1), (0, 0)], constant_values=np.nan)[column.codes]
    return np.stack(tokens, axis=1) if tokens else None


def encode_columns(
    schema: Schema,
    table: Table,
    columns: Mapping[str, Column],
    folder: Path | None = None,
    remedy: str = _IN_TRAINING,
) -> tuple[Features, Notes]:
    """Encode the ``columns`` of a table, which are given by the schema's names for them."""
    numbers = np.empty((len(table), len(schema.numeric)), np.float32)
    percent: set[str] = set()
    for index, name in enumerate(schema.own_numbers):
        lenient = columns[name].name in table.numeric
        numbers[:, index] = _numbers(
            schema, name, columns[name], table, None if lenient else remedy, percent
        )
    tokens = _fill_vectors(schema, columns, numbers)
    codes = np.empty((len(table), len(schema.own_categories)), np.int32)
    unseen, examples, filled = {}, {}, {}
    for index, name in enumerate(schema.own_categories):
        column = columns[name]
        known = _codes(schema, name, column)
        codes[:, index] = np.append(known, -1)[column.codes]
        filled[name] = int(np.count_nonzero(column.codes >= 0))
        if (known < 0).any() and (new := (known < 0) & ~column.blank).any():
            unseen[name] = int(column.counts[new].sum())
            examples[name] = tuple(column.quotable(new)[:_EXAMPLES])
    images = load_images(columns[schema.image], schema.image_size, folder) if schema.image else None
    usual = {name: schema.categorical[name][:_EXAMPLES] for name in unseen}
    for name, special in schema.special.items():
        if special.typical is not None and np.isnan(numbers[:, schema.numeric.index(name)]).any():
            table.source.warn(
                f"{name!r} has blanks, which training had too few of to learn from. Such a blank "
                "is scored as a typical value."
            )
    notes = Notes(
        unseen,
        examples,
        filled=filled,
        known=usual,
        pooled=schema.pooled,
        percent_differs=frozenset(percent),
    )
    return with_companions(schema, Features(numbers, codes, images, tokens)), notes


def with_companions(schema: Schema, features: Features) -> Features:
    """Move the special codes out of the numbers, into the companions that ``features`` lack."""
    if not schema.special:
        return features
    numbers, companions = features.numbers.copy(), []
    for name, special in schema.special.items():
        values, companion = numbers[:, schema.numeric.index(name)], np.zeros(len(numbers), np.int32)
        for place, code in enumerate(special.codes, 1):
            companion[values == np.float32(code)] = place
        if special.typical is not None:
            values[np.isnan(values)] = special.typical
        values[companion > 0] = np.nan
        companions.append(companion)
    return replace(features, numbers=numbers, codes=np.column_stack([features.codes, *companions]))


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
    _warn_of_lost_categories(schema, table)
    return _encode_new(schema, table, Path(folder) if folder else None)


def _warn_of_lost_categories(schema: Schema, table: Table) -> None:
    """Warn where the model tells "None" from a blank, and pandas may have lost the difference."""
    for name, categories in schema.own_categories.items():
        renamed = [
            old for old, new in (by_name(schema.options.recode, name) or {}).items() if new != ""
        ]
        words = list(filter(text.is_lost_by_pandas, (*categories, *renamed)))
        if not words or not table.find(name):
            continue
        column = table.raw(name)
        if (column.codes < 0).any() and absent_values(column, words) == words:
            table.source.warn(
                f"{name!r} has blanks and no {text.listing(words)}, which this model scores "
                "differently. pandas reads such words as blanks: read the file with "
                "keep_default_na=False."
            )


def encode_file(
    schema: Schema, path: Path, **overrides: Any
) -> Iterator[tuple[Block, Features, Notes]]:
    """Yield each block of a file of any size, with what a model sees of it. There is at least one.

    The file's form is found afresh; the training table's settles only what this one leaves open.
    """
    request = Request(_options(schema, overrides), schema.columns, schema.options, whole=False)
    for block, table in read_chunks(path, request):
        yield block, *_encode_new(schema, table, None)


def encode_table(
    schema: Schema, table: Table, *, folder: Path | str | None = None, **overrides: Any
) -> tuple[Features, Notes]:
    """Do what ``encode_frame`` does, for new rows that have been read with other options."""
    table = replace(table, options=_options(schema, overrides))
    return _encode_new(schema, table, Path(folder) if folder else None)


def _encode_new(schema: Schema, table: Table, folder: Path | None) -> tuple[Features, Notes]:
    if absent := [name for name in schema.columns if not table.find(name)]:
        raise InputError(
            f"The model needs {'a column' if len(absent) == 1 else 'columns'} that "
            f"{table.source.name} does not have: {text.listing(absent, 30)}. Add or rename "
            f"{'it' if len(absent) == 1 else 'them'}."
        )
    columns = {name: table.column(name) for name in schema.columns}
    for name in set(schema.own_numbers) - set(schema.dates):
        columns[name] = _truths_as_numbers(columns[name])
    for name, order in schema.dates.items():
        if order == "mdy" and not table.options.date_order:
            _refuse_dotted_dates(columns[name])
    features, notes = encode_columns(schema, table, columns, folder, _LATER)
    return features, replace(notes, remarks=tuple(table.source.warnings))
