"""Choosing the features, and learning their types and categories from the training rows alone."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fairtune import size_limits
from fairtune.data.features.free_text import FREE_TEXT, is_free_text
from fairtune.data.labels import Labels, twins_of
from fairtune.data.schema import POOLED_LABELS, Schema, components
from fairtune.errors import InputError, suggest
from fairtune.results.data import by_value
from fairtune.spec import StudySpec, TableOptions
from fairtune.spec.table import DataSection, DateOrder
from fairtune.tables import text
from fairtune.tables.column import FEW, Column, Levels, levels_of
from fairtune.tables.dates import FIRST_YEAR, first_year_of, read_dates
from fairtune.tables.kinds import Kind, kind_of, warn_of_numbers_as_categories
from fairtune.tables.numbers import Parsed, read_numbers
from fairtune.tables.table import UNNAMED, Table
from fairtune.tables.vectors import holds_vectors, read_vectors
from fairtune.types import Bools, Floats

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index|row|no|number))$|[a-z](Id|ID)$|^(?i:id[\W_])"
)
#: With fewer rows than this, a value for each row is no sign of an identifier.
_ENOUGH = 50
IDENTIFIER = "an identifier, with a different value in nearly every row"


@dataclass
class FeatureTypes:
    """The fields of a ``Schema`` that are learnt from columns, and the columns of no use."""

    numeric: list[str] = field(default_factory=list)
    categorical: dict[str, tuple[str, ...]] = field(default_factory=dict)
    dates: dict[str, DateOrder | None] = field(default_factory=dict)
    first_years: dict[str, int] = field(default_factory=dict)
    percent: list[str] = field(default_factory=list)
    vectors: dict[str, int] = field(default_factory=dict)
    #: Each with its reason.
    useless: dict[str, str] = field(default_factory=dict)


def choose_features(table: Table, data: DataSection) -> tuple[list[str], dict[str, str]]:
    """Return the columns that the study offers a model, and why each of the others is not one."""
    roles = {table.require(name, key): key for key, name in data.roles()}
    if data.features is not None:
        offered = {table.require(name, "data.features") for name in data.features}
        reason = "not in data.features"
    else:
        dropped = {
            table.require(name, "data.drop") for name in data.drop if not UNNAMED.fullmatch(name)
        }
        offered = set() if data.image else set(table.names) - dropped - set(roles)
        reason = "beside data.image" if data.image else "in data.drop"
    offered |= {table.require(name, "data.text") for name in data.text or ()}
    others = {name: reason for name in table.names if name not in offered and name not in roles}
    return [name for name in table.names if name in offered], others


def counts_rows(values: Floats, thinning: float = 1.0) -> bool:
    """Tell whether some numbers are all different, whole and close together, as row numbers are.

    In a sample, they lie as many times further apart as its ``thinning``.
    """
    return _all_different(values) and bool(np.ptp(values) < 3 * len(values) * thinning)


def _all_different(values: Floats) -> bool:
    whole = np.isfinite(values).all() and not (values % 1).any()
    return bool(len(values) >= _ENOUGH and whole and len(np.unique(values)) == len(values))


def _why_useless_numbers(column: Column, reading: Parsed, asked_for: bool) -> str | None:
    if reading.ambiguous.any() or not (reading.fits | column.blank).all():
        return None  # encoding has something to say about it
    values = column.per_row(reading.values)
    known = values[np.isfinite(values)]
    if not len(known):
        return "empty"
    if len(known) == len(values) and known.min() == known.max():
        return "constant"
    is_named = _ID_NAME.search(column.name) and _all_different(known)
    is_identifier = is_named or counts_rows(known, column.source.thinning)
    return IDENTIFIER if is_identifier and not asked_for else None


def _why_useless_categories(column: Column, levels: Levels, asked_for: bool) -> str | None:
    rows = int(levels.counts.sum())
    if not rows or (column.blank.all() and rows == len(column) and len(levels.names) == 1):
        return "empty"
    if len(levels.names) == 1 and rows == len(column):
        return "constant"
    if not asked_for and rows >= _ENOUGH and len(levels.names) > 0.9 * rows:
        return IDENTIFIER
    return None


def _vocabulary(column: Column, levels: Levels) -> tuple[str, ...]:
    kept = np.sort(np.argsort(-levels.counts, kind="stable")[: size_limits.CATEGORIES])
    if len(kept) < len(levels.names):
        column.source.warn(
            f"{column.name!r} has {len(levels.names):,} categories. The {len(kept):,} most "
            "frequent are used, and the rest count as missing."
        )
    elif twins := [pair for pair in twins_of(levels) if levels.counts[pair[0]] >= FEW]:
        pair = " and ".join(text.shown(levels.names[level]) for level in twins[0])
        column.source.warn(
            f"In {column.name!r}, {pair} seem to be one value, and are two categories. "
            "`recode` can merge them."
        )
    return tuple(levels.names[level] for level in kept)


def _kind(column: Column, table: Table) -> Kind:
    if column.name in table.categorical:
        return "category"
    kind = kind_of(column, table.options)
    if kind == "category" and column.name in table.numeric:
        return "number"
    return kind


def is_vector(column: Column, table: Table) -> bool:
    return column.name not in table.categorical and holds_vectors(column)


def warn_of_free_text(column: Column, *, is_left_out: bool) -> None:
    fate = "left out" if is_left_out else "read as categories, which ignores its words"
    column.source.warn(
        f"{column.name!r} looks like free text, and is {fate}. List it in `text` for the model to "
        "read it, or in `drop` if the model should not."
    )


def _learn(types: FeatureTypes, column: Column, table: Table, asked_for: bool) -> str | None:
    """Add a column to ``types``, or return why it is of no use."""
    if is_vector(column, table):
        vectors = read_vectors(column)
        if len(vectors) == 1 and (column.codes >= 0).all():
            return "constant"
        types.vectors[column.name] = vectors.shape[1]
        return None
    name, kind = column.name, _kind(column, table)
    if kind == "category":
        levels = levels_of(column)
        reason = _why_useless_categories(column, levels, asked_for)
        if name not in table.categorical and is_free_text(column):
            warn_of_free_text(column, is_left_out=bool(reason))
            reason = reason and FREE_TEXT
        if reason:
            return reason
        if name not in table.categorical:
            warn_of_numbers_as_categories(column)
        types.categorical[name] = _vocabulary(column, levels)
        return None
    if kind == "date":
        reading, order = read_dates(column.values, table.options.date_order)
    else:
        reading = read_numbers(column, table.options.decimal)
    if reason := _why_useless_numbers(column, reading, asked_for or kind == "date"):
        return reason
    types.numeric.append(name)
    if kind == "date":
        types.dates[name] = order or table.options.date_order
        if (first_year := first_year_of(column)) != FIRST_YEAR:
            types.first_years[name] = first_year
    if "%" in reading.units:
        types.percent.append(name)
    return None


def learn_types(
    table: Table, columns: Mapping[str, Column], train: Bools, *, listed: bool
) -> FeatureTypes:
    """Decide what each column is. One that the user ``listed`` is never taken for an identifier."""
    types = FeatureTypes()
    for name, column in columns.items():
        asked_for = listed or name in table.numeric or name in table.categorical
        if reason := _learn(types, column.take(train), table, asked_for):
            types.useless[name] = reason
    for reason, names in by_value(types.useless).items():
        if reason == FREE_TEXT:
            continue
        table.source.warn(
            f"Left out as {reason}{'' if reason == IDENTIFIER else ' in the training rows'}: "
            f"{text.listing(names)}."
        )
    return types


def _refuse_unfit(spec: StudySpec, table: Table, types: FeatureTypes) -> None:
    if not (
        types.numeric or types.categorical or types.vectors or spec.data.text or spec.data.image
    ):
        useless = "".join(f" {name!r} is {why}." for name, why in list(types.useless.items())[:5])
        raise InputError(
            f"No features are left for a model in {table.source.name}.{useless} "
            "Add columns, or change data.drop, data.features or data.text."
        )
    for name in spec.model.directions:
        if name not in types.numeric:
            what = "holds categories" if name in types.categorical else "is not a feature"
            if name in (*types.vectors, *(spec.data.text or ())):
                what = "holds vectors or text"
            advice = suggest(name, types.numeric) if types.numeric else "Remove it."
            raise InputError(
                f"model.monotone needs numeric features, and {name!r} {what}. {advice}"
            )


def _options_for_new_rows(
    table: Table, types: FeatureTypes, vectors: Iterable[str]
) -> TableOptions:
    """Return how the table was read, less what concerns columns that the model does not use."""
    options, used = table.options, {*types.numeric, *types.categorical, *vectors}
    missing = options.missing
    if isinstance(missing, dict):
        missing = {name: values for name, values in missing.items() if table.find(name) in used}
    return TableOptions.model_validate(
        options.model_dump(include={"columns", "comment", "encoding", "sheet"})
        | {
            "header_row": options.header_row if options.columns else None,
            "delimiter": table.source.pieces[0].form.delimiter,
            "decimal": table.source.decimal,
            "missing": missing,
            "recode": {
                name: new for name, new in options.recode.items() if table.find(name) in used
            },
            "numeric": [name for name in types.numeric if name in table.numeric],
        }
    )


def build_schema(
    spec: StudySpec, table: Table, types: FeatureTypes, train: Labels, base: Path | None
) -> Schema:
    """An encoder's folder is relative to ``base``. Without one, the text is left out."""
    _refuse_unfit(spec, table, types)
    texts, encoder, vectors = tuple(spec.data.text or ()) if base else (), None, types.vectors
    if base and texts:
        from fairtune.data.features.pretrained import choose_encoder

        is_tuned = spec.model.family == "transformer"
        encoder, size = choose_encoder(spec.model.encoder, base, is_tuned=is_tuned)
        vectors = vectors | dict.fromkeys(texts, size)
    if shared := sorted({*types.numeric, *types.categorical} & set(components(vectors))):
        raise InputError(f"{shared[0]!r} is a column, and a vector's component. Rename the column.")
    labels = None
    if spec.task.is_classification:
        favourable, other = train.sides
        is_pair = len(favourable) == len(other) == 1
        labels = (favourable[0], other[0]) if is_pair else POOLED_LABELS
    return Schema(
        task=spec.task,
        numeric=(*types.numeric, *components(vectors)),
        categorical=types.categorical,
        image=spec.data.image,
        labels=labels,
        image_size=spec.data.image_size,
        dates=types.dates,
        first_years=types.first_years,
        percent=tuple(types.percent),
        options=_options_for_new_rows(table, types, vectors),
        vectors=vectors,
        text=texts,
        encoder=encoder,
    )
