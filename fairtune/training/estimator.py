"""Training one model on rows in memory, for the scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairtune.data.dataset import Features, Rows
from fairtune.data.direction import turned, with_direction
from fairtune.data.features.encoding import encode_columns
from fairtune.data.features.types import learn_types
from fairtune.data.groups.attributes import sensitive_attributes
from fairtune.data.refining import Refinement
from fairtune.data.schema import Schema, components
from fairtune.errors import InputError, suggest
from fairtune.metrics import Sensitive
from fairtune.models.problem import Problem
from fairtune.models.saved import SavedModel
from fairtune.models.space import defaults
from fairtune.spec import GroupOptions, StudySpec, TableOptions
from fairtune.tables.frames import Tabular, as_frame, columns_of, to_pandas
from fairtune.tables.reading import table_from_frame
from fairtune.tasks import Task
from fairtune.training import search_space
from fairtune.training.search_space import check_hyperparameters
from fairtune.training.trial_trainer import TrialTrainer
from fairtune.types import Floats, Params

#: One row in this many decides when training stops, and where the threshold lies.
_VALIDATION_EVERY = 7
#: A table with fewer rows has none to spare for that, and trains for a fixed time.
_TINY = 300
_TINY_LENGTHS = {"rounds": 100, "epochs": 100}


def needs_reader(table: Any) -> bool:
    """Tell whether a table has columns of categories, dates or text."""
    return isinstance(table, pd.DataFrame) and any(
        kind.kind not in "biufc" or isinstance(kind, pd.SparseDtype) for kind in table.dtypes
    )


def plain_labels(y: Any) -> Any:
    """Return labels in NumPy's nearest type. scikit-learn would turn nullable ones into floats."""
    y = to_pandas(y)
    if not isinstance(y, pd.Series | pd.DataFrame | pd.api.extensions.ExtensionArray):
        return y
    if np.any(pd.isna(y)):
        raise InputError("y has missing values. Leave those rows out.")
    if isinstance(y, pd.DataFrame):
        return np.column_stack([np.asarray(column) for _, column in y.items()])
    return np.asarray(y)


def named(table: Tabular, names: Sequence[str]) -> pd.DataFrame:
    return as_frame(table).set_axis(list(names), axis="columns")


def number_features(numbers: NDArray[Any]) -> Features:
    largest = np.finfo(np.float32).max
    clipped = np.clip(numbers, -largest, largest).astype(np.float32)
    return Features(clipped, np.empty((len(numbers), 0), np.int32))


def learn_features(
    table: Any, names: Sequence[str], task: Task, special: Mapping[str, Sequence[float]] | None
) -> tuple[Schema, Features, list[str]]:
    """Return how to read rows like these, what a model sees of them, and warnings."""
    schema, features, notes = _as_read(table, names, task)
    refinement = Refinement.of(schema, features, stated=special)
    return refinement.schema, refinement.applied(features), notes + refinement.warnings(special)


def _as_read(table: Any, names: Sequence[str], task: Task) -> tuple[Schema, Features, list[str]]:
    labels = ("favourable", "other") if task.is_classification else None
    if not needs_reader(table):
        return Schema(task, tuple(names), labels=labels), number_features(table), []
    frame = named(table, names)
    coded = [str(name) for name, kind in frame.dtypes.items() if kind.name == "category"]
    read = table_from_frame(frame, TableOptions(categorical=coded))
    columns = {name: read.column(name) for name in read.names}
    types = learn_types(read, columns, np.ones(len(read), bool), listed=True)
    if not (types.numeric or types.categorical or types.vectors):
        raise InputError("Every column of X is constant or empty. Give it features that vary.")
    schema = Schema(
        task,
        (*types.numeric, *components(types.vectors)),
        types.categorical,
        labels=labels,
        dates=types.dates,
        first_years=types.first_years,
        percent=tuple(types.percent),
        vectors=types.vectors,
        options=TableOptions.model_validate({"decimal": read.source.decimal}),
    )
    return schema, encode_columns(schema, read, columns)[0], read.source.warnings


def weights_of(sample_weight: ArrayLike | None, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (rows,):
        raise InputError(
            f"sample_weight has shape {weights.shape}. Give one for each of {rows} rows."
        )
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise InputError(
            "Each sample_weight must be finite and 0 or more, and not all weights zero."
        )
    return weights


def groups_of(
    values: Tabular | None, rows: int, features: Sequence[str], intersect: bool, continuous: bool
) -> tuple[tuple[Sensitive, ...], list[str]]:
    """Return the sensitive attributes, and warnings. Without any, all rows are in one group."""
    if values is None:
        return (Sensitive("everyone", ("everyone",), np.zeros(rows, np.int32), (False,)),), []
    table = table_from_frame(columns_of(values, "sensitive_features", rows), TableOptions())
    options = GroupOptions(intersect=bool(intersect), continuous=table.names if continuous else [])
    try:
        attributes = sensitive_attributes(table, table.names, options)
    except InputError as error:  # an estimator has neither of these keys
        remedy = "list it in `continuous` and cut it with `bins`"
        raise InputError(str(error).replace(remedy, "bin it, or set continuous=True")) from error
    for name in filter(table.find, features):
        table.source.warn(
            f"{name!r} is in both X and sensitive_features, so the model's answers can depend on "
            "it directly. Drop it from X unless that is intended."
        )
    return attributes, table.source.warnings


def _as_counts(rows: Rows) -> Rows:
    """Repeat a tiny table's rows by their whole weights, and put them in a standard order.

    Bins and leaves count rows and not weights, which matters only when rows are this few.
    """
    weights = rows.weights
    if weights is not None and weights.sum() < _TINY and not (weights % 1).any():
        repeated = np.repeat(np.arange(len(rows)), weights.astype(int))
        rows = replace(rows.take(repeated), weights=None)
    return rows.take(np.lexsort([rows.labels, *rows.features.numbers.T, *rows.features.codes.T]))


def _split(rows: Rows, seed: int) -> tuple[Rows, Rows]:
    """Return the training and the validation rows, each with its share of every label and group."""
    shuffled = np.random.default_rng(seed).random(len(rows))
    order = np.lexsort([shuffled, rows.labels, *(one.codes for one in rows.sensitive)])
    validation = np.zeros(len(rows), bool)
    validation[order[_VALIDATION_EVERY // 2 :: _VALIDATION_EVERY]] = True
    return rows.take(~validation), rows.take(validation)


def _params(spec: StudySpec, schema: Schema, family: str, rows: int, *, tiny: bool) -> Params:
    check_hyperparameters(spec, rows)
    written = spec.model.hyperparameters
    for key in (key for key, value in written.items() if isinstance(value, dict)):
        raise InputError(f"hyperparameters[{key!r}] is a range. Give one value, or use tune.")
    for name in set(spec.model.directions) - set(schema.own_numbers):
        raise InputError(
            f"monotone names {name!r}, which is not a numeric column. "
            + suggest(name, schema.own_numbers)
        )
    params = defaults(search_space.space_of(spec, family, rows))
    fixed = {key: n for key, n in _TINY_LENGTHS.items() if key in params and key not in written}
    return params | fixed if tiny else params


def train(
    spec: StudySpec,
    schema: Schema,
    rows: Rows,
    allowances: Mapping[str, dict[str, float]],
    seed: int,
    device: str,
) -> SavedModel:
    """Train a baseline, and fine-tune it to the spec's λ as a study would."""
    (family, penalty), *_ = search_space.pairs_of(spec)
    if (bad := schema.task.refuses(rows.labels)).any():
        raise InputError(
            f"y holds {rows.labels[bad][0]:g}, but the {schema.task.name} loss needs values that "
            f"are {schema.task.domain}. Correct it, or choose another loss."
        )
    if schema.task.is_multiplicative and not rows.labels @ rows.row_weights():
        raise InputError(f"y is 0 in every row, so the {schema.task.name} loss has no best model.")
    task = schema.task.suited_to(rows.labels, rows.row_weights())
    schema = with_direction(spec, replace(schema, task=task))
    rows = turned(replace(rows, task=task), schema)
    rows = rows.take(np.ones(len(rows), bool) if rows.weights is None else rows.weights > 0)
    tiny = len(rows) < _TINY
    fitted, validation = (_as_counts(rows),) * 2 if tiny else _split(rows, seed)
    params = _params(spec, schema, family, len(fitted), tiny=tiny)
    trainer = TrialTrainer(spec, Problem.of(spec, schema, fitted, validation), device)
    proposal = search_space.proposal_of(spec, family, penalty, params, len(fitted), is_path=True)
    baseline = trainer.train(proposal, seed).model
    if not isinstance(strength := spec.search.strength, float):
        return baseline
    if len(allowances) == len(rows.sensitive) == 1:  # an array has no name
        allowances = dict(zip([rows.sensitive[0].name], allowances.values(), strict=True))
    proposal = proposal.model_copy(update={"strength": strength, "allowances": allowances})
    held = trainer.held_effects(baseline.scorer)
    return trainer.fine_tuned(proposal, seed, baseline.scorer, held).model
