"""A threshold for each value of a column, such as a job, that selects the same share of each."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from fairtune.data.dataset import Features, Rows
from fairtune.data.schema import Schema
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
        column = list(schema.categorical).index(name)
        codes = validation.features.codes[validation.row_weights() > 0, column]
        own = np.flatnonzero(np.bincount(codes + 1)[1:] >= fewest_rows(selection_rate))
        return cls(column, tuple(own.tolist()))

    def __len__(self) -> int:
        return len(self.codes) + 1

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
class Thresholds:
    """A row is selected when its score is above its threshold."""

    #: For every row or, with ``segments``, for those of a rare, missing or unseen value.
    common: float
    segments: Segments | None = None
    #: For each of ``segments.codes``.
    own: tuple[float, ...] = ()

    def of_rows(self, features: Features) -> Floats | float:
        if self.segments is None:
            return self.common
        return np.asarray(np.array([*self.own, self.common])[self.segments.numbers(features)])

    def mapped(self, change: Callable[[float], float]) -> Thresholds:
        return replace(self, common=change(self.common), own=tuple(map(change, self.own)))

    def column(self, schema: Schema) -> str | None:
        return None if self.segments is None else list(schema.categorical)[self.segments.column]

    def by_value(self, schema: Schema) -> dict[str, float]:
        if self.segments is None:
            return {}
        values = list(schema.categorical.values())[self.segments.column]
        return {values[code]: one for code, one in zip(self.segments.codes, self.own, strict=True)}

    def to_json(self, schema: Schema) -> Json:
        """Return the keys of a model's manifest."""
        if self.segments is None:
            return {"threshold": self.common}
        within = {"select_within": self.column(schema), "thresholds": self.by_value(schema)}
        return {"threshold": self.common, **within}

    @classmethod
    def from_json(cls, manifest: Json, schema: Schema) -> Thresholds:
        if (name := manifest.get("select_within")) is None:
            return cls(float(manifest["threshold"]))
        own: Mapping[str, float] = manifest["thresholds"]
        codes = tuple(map(schema.categorical[name].index, own))
        segments = Segments(list(schema.categorical).index(name), codes)
        return cls(float(manifest["threshold"]), segments, tuple(map(float, own.values())))
