"""A trained scorecard, saved as JSON. Its points are in the units of the margin."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairtune.data.dataset import Features
from fairtune.data.schema import Schema
from fairtune.files import to_json
from fairtune.types import Floats, Json

FILE = "scorecard.json"


@dataclass(frozen=True)
class Scorecard:
    """``offset`` plus each feature's points, which average 0 over the training rows."""

    offset: float
    #: For each number, the rising values between which its points are linear. Beyond them the
    #: points stay level.
    knots: Sequence[Floats]
    #: For each number and then each category column: the points of each knot or category, and last
    #: those of a missing or unseen value.
    points: Sequence[Floats]

    def margins(self, features: Features) -> Floats:
        margins = np.full(len(features), self.offset)
        for column in range(len(self.points)):
            if self.points[column].any():
                margins += self._points_of(features, column)
        return margins

    def contributions(self, features: Features) -> Floats:
        """Return each feature's points, which are the exact reasons."""
        columns = [self._points_of(features, column) for column in range(len(self.points))]
        return np.stack(columns, axis=1)

    def _points_of(self, features: Features, column: int) -> Floats:
        points = self.points[column]
        if column >= len(self.knots):
            return points[features.codes[:, column - len(self.knots)]]
        values = features.numbers[:, column]
        between = np.interp(values, self.knots[column], points[:-1])
        return np.where(np.isnan(values), points[-1], between)

    def plus(self, other: Scorecard) -> Scorecard:
        """Return the sum of two scorecards."""
        knots, points = list(self.knots), list(self.points)
        for column, (ours, theirs) in enumerate(zip(self.points, other.points, strict=True)):
            if column >= len(knots):
                points[column] = ours + theirs
            elif theirs.any():
                knots[column] = both = np.union1d(self.knots[column], other.knots[column])
                known = np.interp(both, self.knots[column], ours[:-1])
                known += np.interp(both, other.knots[column], theirs[:-1])
                points[column] = np.append(known, ours[-1] + theirs[-1])
        return Scorecard(self.offset + other.offset, knots, points)

    def files(self) -> dict[str, bytes]:
        return {FILE: to_json(vars(self), indent=None).encode()}

    @classmethod
    def from_json(cls, content: Json, schema: Schema) -> Scorecard:
        knots, points = ([np.array(x, float) for x in content[key]] for key in ("knots", "points"))
        sizes = [size + 1 for size in (*map(len, knots), *map(len, schema.categorical.values()))]
        if len(knots) != len(schema.numeric) or list(map(len, points)) != sizes:
            raise ValueError(f"{FILE} does not fit the model's columns")
        return cls(float(content["offset"]), knots, points)
