"""From ``Features`` back to the DataFrame that a user's code expects, and what is built on that."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairtune.data.dataset import Features
from fairtune.data.schema import POOLED_LABELS, Schema
from fairtune.errors import InputError
from fairtune.files import to_json
from fairtune.models.contributions import against_typical, typical_values
from fairtune.models.own.varied import varied_rows
from fairtune.models.problem import Link, Problem
from fairtune.spec.section import name_key
from fairtune.types import Floats

_FILE = "framing.json"
_DAY_ZERO = pd.Timestamp("1899-12-30")
#: Under a log link a prediction must be above 0, and counts as at least this.
_LEAST_VALUE = 1e-9
#: Another device, or half precision, may move a margin by so much.
_NEAR = 0.02
_TAILS = np.array([0.005, 0.995])


@dataclass(frozen=True)
class Framing:
    """What the training rows fix of the way to a user's model and back."""

    schema: Schema
    link: Link
    #: The typical values of each number and each category column.
    typical: Features
    #: (2, numbers) a very low and a very high value of each number.
    tails: NDArray[np.float32]
    #: The columns that had no blank in training. The model never gets one there.
    full: tuple[str, ...]

    @classmethod
    def of(cls, problem: Problem) -> Framing:
        features = problem.train.features
        tails = typical_values(features, _TAILS).numbers
        plain = cls(problem.schema, problem.link, typical_values(features), tails, ())
        columns = plain._columns(features).items()
        return replace(plain, full=tuple(name for name, own in columns if not pd.isna(own).any()))

    def frame(self, features: Features, *, whole_vectors: bool = False) -> pd.DataFrame:
        """Return the raw columns, in the order and with the types of the study's own table.

        A vector is a column for each component, or with ``whole_vectors`` one column of arrays.
        """
        columns, kinds = self._columns(features), dict(self.schema.dtypes)
        usual = self._columns(self.typical)
        for name in self.full:
            if (is_blank := pd.isna(columns[name])).any():
                known = usual[name][~pd.isna(usual[name])]
                columns[name][is_blank] = known[len(known) // 2] if len(known) else 0
        for name, places in self.schema.vector_places.items() if whole_vectors else ():
            parts = [columns.pop(part) for part in self.schema.numeric[places]]
            columns[name] = pd.Series(list(np.column_stack(parts).astype(np.float32)))
        split = {} if whole_vectors else self.schema.vector_places
        ordered = (self.schema.numeric[split[name]] if name in split else [name] for name in kinds)
        names = [name for name in dict.fromkeys(chain(*ordered, columns)) if name in columns]
        return pd.DataFrame(
            {name: self._typed(name, columns[name], kinds.get(name) or None) for name in names}
        )

    def _columns(self, features: Features) -> dict[str, Any]:
        schema = self.schema
        columns: dict[str, Any] = dict(
            zip(schema.numeric, features.numbers.T.astype(float), strict=True)
        )
        for name, special in schema.special.items():
            places = features.codes[:, schema.companion_of(name)]
            columns[name][places > 0] = np.take(special.codes, places[places > 0] - 1)
        for codes, (name, levels) in zip(
            features.codes.T, schema.own_categories.items(), strict=False
        ):
            columns[name] = pd.Categorical.from_codes(codes, pd.Index(levels))
        return columns

    def _typed(self, name: str, values: Any, kind: str | None) -> Any:
        """``kind`` is one of ``Schema.dtypes``. A column from a file has none."""
        if name in self.schema.categorical:
            values = values.rename_categories(_spelt(values.categories, kind))
            if kind is not None and kind.startswith("category"):
                return values.reorder_categories(values.categories.sort_values())
            if pd.api.types.is_string_dtype(values.categories):
                return pd.Series(np.asarray(values), dtype=object if kind == "object" else None)
            if name not in self.full:
                return np.asarray(values, float)
            return values.categories.to_numpy()[values.codes]
        if kind == "datetime" and name in self.schema.dates:
            return _DAY_ZERO + pd.to_timedelta(values, unit="D")
        return values.astype(kind) if kind in ("int", "bool") and name in self.full else values

    def outcomes(self, labels: Floats) -> Any:
        """Return labels as 1 for favourable and 0, or in their own units."""
        task = self.schema.task
        return labels.astype(np.int64) if task.is_classification else labels * task.sign

    @cached_property
    def classes(self) -> list[Any]:
        """The favourable label and the other, as the table has them, if it has just two."""
        labels = self.schema.labels
        return list(_spelt(pd.Index(labels), None)) if labels and labels != POOLED_LABELS else []

    def margins(self, outputs: Floats) -> Floats:
        """Return the margins for a model's logits, or for its values in the target's own units."""
        task = self.schema.task
        if task.is_classification:
            return outputs
        with np.errstate(all="ignore"):
            margins = task.margins(outputs * task.sign)
            least = task.margins(np.array(_LEAST_VALUE * task.sign))
        margins = np.where(np.isfinite(margins) | (outputs > 0) | np.isnan(outputs), margins, least)
        return np.asarray((margins - self.link.centre) / self.link.scale)

    def contributions(self, margins: Callable[[Features], Floats], features: Features) -> Floats:
        return against_typical(
            margins, features, self.typical, list(self.schema.vector_places.values())
        )

    def files(self, margins: Callable[[Features], Floats]) -> dict[str, bytes]:
        """The model's ``margins`` of some made-up rows are kept, for ``check_unchanged``."""
        content = {
            "link": [self.link.centre, self.link.scale],
            "numbers": self.typical.numbers,
            "codes": self.typical.codes,
            "tails": self.tails,
            "full": self.full,
            "margins": np.nan_to_num(margins(self.typical)),
        }
        with suppress(Exception):  # a user's code may refuse values that no real row combines
            content["varied"] = np.nan_to_num(margins(self._varied))
        return {_FILE: to_json(content, indent=None).encode()}

    def check_unchanged(
        self, files: Mapping[str, bytes], margins: Callable[[Features], Floats]
    ) -> None:
        """Refuse a loaded model that the user's code now makes score otherwise than when saved."""
        saved = json.loads(files[_FILE])
        for key, rows in (("margins", self.typical), ("varied", self._varied)):
            if key in saved and not np.allclose(
                np.nan_to_num(margins(rows)), saved[key], _NEAR, _NEAR
            ):
                raise InputError(
                    "With the code that it was given, this model scores otherwise than in its "
                    "study, so its verdict would not hold. Give the study's own functions, with "
                    "the same values of whatever they use, or run the study again under a new name."
                )

    @cached_property
    def _varied(self) -> Features:
        return varied_rows(self.schema, np.concatenate([self.typical.numbers, self.tails]))

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], schema: Schema) -> Framing:
        content = json.loads(files[_FILE])
        typical = Features(
            np.array(content["numbers"], np.float32), np.array(content["codes"], np.int32)
        )
        link, tails = Link(schema.task, *content["link"]), np.array(content["tails"], np.float32)
        return cls(schema, link, typical, tails, tuple(content["full"]))


def _spelt(categories: pd.Index, kind: str | None) -> pd.Index:
    """Return categories as the numbers or the booleans that they were, if they were not text."""
    if kind in ("str", "object", "category of str"):
        return categories
    if set(words := categories.str.lower()) <= {"true", "false"}:
        return pd.Index(words == "true")
    numbers = pd.Index(pd.to_numeric(categories.to_series(), errors="coerce"))
    return categories if numbers.hasnans or not numbers.is_unique else numbers


def dtypes_of(frame: pd.DataFrame, schema: Schema) -> tuple[tuple[str, str], ...]:
    """Return ``Schema.dtypes`` for the DataFrame that a study was given."""
    names = {name_key(name): name for name in schema.columns}
    keyed = ((name_key(str(label)), column) for label, column in frame.items())
    return tuple((names[key], _kind(column)) for key, column in keyed if key in names)


def _kind(column: pd.Series[Any]) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        is_text = pd.api.types.is_string_dtype(column.cat.categories)
        return "category of str" if is_text else "category"
    kinds = {"b": "bool", "i": "int", "u": "int", "f": "float", "M": "datetime"}
    if column.dtype != object:
        return kinds.get(column.dtype.kind, "str")
    return "object" if pd.api.types.infer_dtype(column) == "string" else "mixed"


def check_rows_apart(
    margins: Callable[[Features], Floats], features: Features, remedy: str
) -> None:
    """Refuse a model whose score for a row depends on the rows that are scored with it."""
    together, few = margins(features), features.take(slice(0, 3))
    if not np.allclose(margins(few), together[:3], atol=1e-3 * (1 + together.std())):
        raise InputError(
            f"The model gives a row another score when it is scored among other rows. {remedy}"
        )
