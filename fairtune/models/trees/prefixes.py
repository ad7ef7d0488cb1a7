"""The checkpoints of boosted trees: the baseline with the first few trees of a correction."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import lightgbm
import numpy as np

from fairtune.data.dataset import Features
from fairtune.models.trees.forest import Forest, matrix
from fairtune.types import Floats

_STEPS = "steps.json"


@dataclass(frozen=True)
class Prefixes:
    """See ``Checkpoints``."""

    #: Its last booster is the whole correction.
    whole: Forest
    #: For each step, how many of that booster's trees it has, and a factor on all the trees.
    steps: Sequence[tuple[int, float]]

    def at(self, step: int) -> Forest:
        (trees, scale), (*first, last) = self.steps[step], self.whole.boosters
        prefix = lightgbm.Booster(model_str=last.model_to_string(num_iteration=trees))
        weights = [scale * weight for weight in self.whole.weights]
        return replace(self.whole, boosters=[*first, prefix], weights=weights)

    def margins(self, features: Features) -> Callable[[int], Floats]:
        whole, rows = self.whole, matrix(features, self.whole.typical)
        baseline = replace(whole, boosters=whole.boosters[:-1], weights=whole.weights[:-1])
        start = baseline.margins(features) - whole.offset

        def at(step: int) -> Floats:
            trees, scale = self.steps[step]
            added = whole.boosters[-1].predict(
                rows, num_iteration=trees, raw_score=True, num_threads=whole.threads
            )
            return np.asarray(whole.offset + scale * (start + added))

        return at

    def files(self) -> dict[str, bytes]:
        return self.whole.files() | {_STEPS: json.dumps(self.steps).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Prefixes:
        return cls(Forest.from_files(files), json.loads(files[_STEPS]))
