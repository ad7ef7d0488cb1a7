"""A threshold for each value of a column, such as a job, that selects the same share of each."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fairtune.data.dataset import Features, Rows
from fairtune.data.schema import Schema
from fairtune.errors import InputError
from fairtune.spec.section import name_key
from fairtune.types import Floats, Ints, Json

#: A threshold must rest on at least so many validation rows on either side of it.
_ON_EACH_SIDE = 2


@dataclass(frozen=True)
class Segments:
    """The values that have a threshold of their own. Every other row is in the last segment."""

    #: The column's place in ``Features.codes``, and the codes of those values.
    column: int
    codes: tuple[int, ...]

    @classmethod
    def of(cls, schema: Schema, name: str, validation: Rows, selection_rate: float) -> Segments:
        keys, fewest = list(map(name_key, schema.categorical)), fewest_rows(selection_rate)
        column, own = -1, np.empty(0, np.intp)
        if name_key(name) in keys:
            column = keys.index(name_key(name))
            codes = validation.features.codes[validation.row_weights() > 0, column]
            own = np.flatnonzero(np.bincount(codes + 1)[1:] >= fewest)
        if not len(own):
            raise InputError(
                f"model.select_within needs a column with several values, and no value of {name!r} "
                f"has the {fewest} validation rows that a threshold needs, and training rows too. "
                "Merge values with data.recode, or name another column."
            )
        return cls(column, tuple(own.tolist()))

    def rows(self, features: Features) -> list[Ints]:
        """Return the rows of each segment."""
        numbers = self.numbers(features)
        ends = np.cumsum(np.bincount(numbers, minlength=len(self.codes) + 1))
        return list(np.split(np.argsort(numbers, kind="stable"), ends[:-1]))

    def numbers(self, features: Features) -> Ints:
        """Return each row's segment."""
        codes = features.codes[:, self.column]
        table = np.full(max(codes.max(initial=0), *self.codes, 0) + 2, len(self.codes))
        table[list(self.codes)] = np.arange(len(self.codes))
        return np.asarray(table[codes])


def fewest_rows(selection_rate: float) -> int:
    """Return how many validation rows a value needs for a threshold of its own."""
    return math.ceil(_ON_EACH_SIDE / min(selection_rate, 1 - selection_rate) - 1e-9)


@dataclass(frozen=True)
class OwnThresholds:
    """The thresholds of some values. A rare, missing or unseen value has the model's common one."""

    segments: Segments
    #: For each of ``segments.codes``. They are negated if lower is favourable.
    values: tuple[float, ...]

    def column(self, schema: Schema) -> str:
        return list(schema.categorical)[self.segments.column]

    def shown(self, schema: Schema) -> dict[str, float]:
        """Return each value's threshold, in the scores' own units."""
        names = schema.categorical[self.column(schema)]
        pairs = zip(self.segments.codes, self.values, strict=True)
        return {names[code]: threshold * schema.sign for code, threshold in pairs}

    def to_json(self, schema: Schema) -> Json:
        return {"column": self.column(schema), "thresholds": self.shown(schema)}

    @classmethod
    def from_json(cls, content: Json, schema: Schema) -> OwnThresholds:
        name, own = content["column"], content["thresholds"]
        codes = tuple(map(schema.categorical[name].index, own))
        segments = Segments(list(schema.categorical).index(name), codes)
        return cls(segments, tuple(float(one) * schema.sign for one in own.values()))


def of_rows(features: Features, common: float, own: OwnThresholds | None) -> Floats | float:
    """Return each row's threshold, or the one that they share."""
    if own is None:
        return common
    return np.asarray(np.array([*own.values, common])[own.segments.numbers(features)])
