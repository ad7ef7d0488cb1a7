"""What made a row's score less favourable."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairtune.data.dataset import Features
from fairtune.errors import InputError
from fairtune.models.saved import SavedModel
from fairtune.serving.split_points import split_points, start_of
from fairtune.serving.wording import Wording
from fairtune.types import Bools, Floats, Ints

#: A smaller change of the margin than this is rounding, not a reason.
_NO_PUSH = 1e-9
#: How many other values of a feature are tried, to find which way would raise a score.
_TRIED = 9

Texts = NDArray[Any]


@dataclass(frozen=True)
class Reasons:
    """The reasons that are asked of a model."""

    model: SavedModel
    count: int = 0
    #: Whether to give each reason's value and direction.
    values: bool = False
    wording: Wording = field(default_factory=Wording)
    refused_only: bool = False

    def __post_init__(self) -> None:
        schema, count = self.model.schema, self.count
        most = len(schema.columns)
        if count and schema.image:
            raise InputError("An image model has no columns to give as reasons. Leave them out.")
        if count and schema.task.direction == "unknown":
            raise InputError(
                "Reasons name what counted against a person, and this model's study does not say "
                "whether a higher or a lower prediction does. Set data.lower_is_favourable to true "
                "or false, and run the study again under a new name."
            )
        if count and (start := start_of(self.model)):
            raise InputError(
                f"This model corrects the score in {schema.numeric[start.column]!r}, and can't see "
                "what went into that score. A feature that lowers the correction may raise the "
                "whole score, so the reasons could be false. For a model that gives reasons, run "
                "the study without start_from."
            )
        if not isinstance(count, int | np.integer) or not 0 <= count <= most:
            raise InputError(
                f"Can't give {count} reasons: the model has {most} features. Ask for 0 to {most}."
            )
        if not count and (self.values or self.wording or self.refused_only):
            raise InputError("The options for reasons need `reasons`: how many to give. Set it.")

    def columns(
        self, features: Features, selected: Bools, cells: Callable[[str], Texts]
    ) -> dict[str, Texts]:
        """Return the reasons as columns, with ``None`` where fewer features lowered the score.

        ``cells`` gives a feature's column as the table holds it.
        """
        columns: dict[str, Texts] = {}
        for rank, named in enumerate(self._strongest(features, selected).T, 1):
            texts, values, directions = np.full((3, len(features)), None, object)
            for column in np.unique(named[named >= 0]).tolist():
                rows, name = np.flatnonzero(named == column), self.model.schema.columns[column]
                if self.values or self.wording:
                    directions[rows] = self._directions(features.take(rows), name)
                if self.values and name not in self.model.schema.vectors:
                    values[rows] = cells(name)[rows]
                    if name in self.model.schema.pooled:  # the text may be one person's
                        values[rows[directions[rows] == "missing"]] = None
                texts[rows] = self.wording.of(name, directions[rows])
            columns[f"reason_{rank}"] = texts
            if self.values:
                columns |= {f"reason_{rank}_value": values, f"reason_{rank}_direction": directions}
        return columns

    def _strongest(self, features: Features, selected: Bools) -> Ints:
        """Return (n, count) the columns that lowered each row's score most, or -1."""
        named = np.full((len(features), self.count), -1)
        rows = np.flatnonzero(~selected) if self.refused_only else np.arange(len(features))
        if self.count and len(rows):
            pushes = self.model.scorer.contributions(features.take(rows))
            pushes = self.model.schema.by_feature(pushes)
            if own := self.model.own_thresholds:  # such a row competes only with its like
                column, segments = (
                    len(self.model.schema.numeric) + own.segments.column,
                    own.segments,
                )
                pushes[segments.numbers(features)[rows] < len(segments.codes), column] = 0
            order = np.argsort(pushes, axis=1, kind="stable")[:, : self.count]
            named[rows] = np.where(np.take_along_axis(pushes, order, 1) > -_NO_PUSH, -1, order)
        return named

    @cached_property
    def _tried(self) -> list[Floats]:
        """For each number column, its deciles and two ends, or else some of its split points."""
        levels, profile = np.linspace(0, 1, _TRIED), self.model.profile
        return [
            np.unique([*values[[0, -1]], *(profile.features[column].edges or ())])
            if profile
            else np.unique(np.quantile(values, levels, method="nearest"))
            for column, values in enumerate(split_points(self.model))
        ]

    def _directions(self, features: Features, name: str) -> Texts:
        """A value is low if the higher usual values, together, would raise the row's score more.

        The best value alone would not do: a rare corner of a curve then sets the direction.
        """
        schema = self.model.schema
        if name not in schema.own_numbers:
            if name in schema.vectors:
                is_missing = np.isnan(features.numbers[:, schema.vector_places[name]]).all(axis=1)
            else:
                is_missing = features.codes[:, list(schema.categorical).index(name)] < 0
            return np.take(np.array([None, "missing"]), is_missing.astype(int))
        column = schema.numeric.index(name)
        own, scorer = features.numbers[:, column].copy(), self.model.scorer
        margins, gains = scorer.margins(features), np.zeros((2, len(features)))
        changed = replace(features, numbers=features.numbers.copy())
        for value in self._tried[column]:
            changed.numbers[:, column] = value
            gain = scorer.margins(changed) - margins
            gains += np.maximum(gain, 0) * [value > own, value < own]
        directions: Texts = np.array(["low", "high"], object)[gains.argmax(axis=0)]
        directions[gains.max(axis=0) < _NO_PUSH] = None
        directions[np.isnan(own)] = "missing"
        if name in schema.special:
            directions[features.codes[:, schema.companion_of(name)] > 0] = "special"
        return directions
