"""The models that the rounds of a fine-tuning left."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from fairtune.data.dataset import Features
from fairtune.data.schema import Schema
from fairtune.files import to_json
from fairtune.models.adjusted import adjusted
from fairtune.models.incumbent import Corrected
from fairtune.models.protocol import Checkpoints, Family, Scorer
from fairtune.models.scorecard.shapes import Scorecard
from fairtune.models.start import IncumbentStart
from fairtune.types import Floats, Params

#: A path's files lie beside those of the model that its trial stands at, under this prefix.
_PREFIX, _POINTS = "path.", "points.json"


@dataclass(frozen=True)
class ModelPath:
    """A *step* is a round, counted from 0."""

    checkpoints: Checkpoints
    #: For each step, what holds the baseline's directions.
    points: Sequence[Scorecard | None]
    start: IncumbentStart | None

    def at(self, step: int) -> Scorer:
        """Return one ordinary model."""
        scorer = adjusted(self.checkpoints.at(step), self.points[step])
        return Corrected(self.start, scorer) if self.start else scorer

    def margins(self, features: Features) -> Callable[[int], Floats]:
        """Return some rows' margins by step. The last digits may differ from those of ``at``."""
        own = self.checkpoints.margins(features)
        offsets = self.start.margins(features) if self.start else 0.0

        def at(step: int) -> Floats:
            points = self.points[step]
            return own(step) + offsets + (points.margins(features) if points else 0.0)

        return at

    def files(self) -> dict[str, bytes]:
        points = to_json([one and vars(one) for one in self.points], indent=None).encode()
        files = self.checkpoints.files() | {_POINTS: points}
        return {_PREFIX + name: content for name, content in files.items()}

    @classmethod
    def from_files(
        cls,
        files: Mapping[str, bytes],
        family: Family,
        params: Params,
        schema: Schema,
        start: IncumbentStart | None,
    ) -> ModelPath:
        own = {k.removeprefix(_PREFIX): v for k, v in files.items() if k.startswith(_PREFIX)}
        points = [one and Scorecard.from_json(one, schema) for one in json.loads(own.pop(_POINTS))]
        return cls(family.load_checkpoints(own, params, schema), points, start)
