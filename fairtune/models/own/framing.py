"""From ``Features`` back to the DataFrame that a user's code expects, and what is built on that."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairtune.data.dataset import Features
from fairtune.data.schema import Schema
from fairtune.errors import InputError
from fairtune.files import to_json
from fairtune.models.contributions import against_typical, typical_values
from fairtune.models.problem import Link, Problem
from fairtune.spec.section import name_key
from fairtune.types import Floats

_FILE = "framing.json"
_DAY_ZERO = pd.Timestamp("1899-12-30")
#: Under a log link a prediction must be above 0, and counts as at least this.
_LEAST_VALUE = 1e-9
#: Another device, or half precision, may move a margin by so much.
_NEAR = 0.02


@dataclass(frozen=True)
class Framing:
    """What the training rows fix of the way to a user's model and back."""

    schema: Schema
    link: Link
    #: The typical values of each number and each category column.
    typical: Features
    #: The columns that had no blank in training. The model never gets one there.
    full: tuple[str, ...]

    @classmethod
    def of(cls, problem: Problem) -> Framing:
        features = problem.train.features
        plain = cls(problem.schema, problem.link, typical_values(features), ())
        columns = plain._columns(features).items()
        return replace(plain, full=tuple(name for name, own in columns if not pd.isna(own).any()))

    def frame(self, features: Features, *, whole_vectors: bool = False) -> pd.DataFrame:
        """Return the raw columns, in the order and with the types of the study's own DataFrame.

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
        names = [name for name in kinds | columns if name in columns]
        return pd.DataFrame(
            {name: self._typed(name, columns[name], kinds.get(name)) for name in names}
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
        """Return labels as a user's code gets them: 1 for favourable, or in their own units."""
        task = self.schema.task
        return labels.astype(np.int64) if task.is_classification else labels * task.sign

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
        """The model's ``margins`` of the typical rows are kept, for ``check_unchanged``."""
        content = {
            "link": [self.link.centre, self.link.scale],
            "numbers": self.typical.numbers,
            "codes": self.typical.codes,
            "full": self.full,
            "margins": np.nan_to_num(margins(self.typical)),
        }
        return {_FILE: to_json(content, indent=None).encode()}

    def check_unchanged(
        self, files: Mapping[str, bytes], margins: Callable[[Features], Floats]
    ) -> None:
        """Refuse a loaded model that the user's code now makes score otherwise than when saved."""
        saved = json.loads(files[_FILE]).get("margins")
        if saved and not np.allclose(np.nan_to_num(margins(self.typical)), saved, _NEAR, _NEAR):
            raise InputError(
                "With the code that it was given, this model scores otherwise than in its study, "
                "so its verdict would not hold. Give the study's own functions, with the same "
                "values of whatever they use, or run the study again under a new name."
            )

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], schema: Schema) -> Framing:
        content = json.loads(files[_FILE])
        typical = Features(
            np.array(content["numbers"], np.float32), np.array(content["codes"], np.int32)
        )
        return cls(schema, Link(schema.task, *content["link"]), typical, tuple(content["full"]))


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
