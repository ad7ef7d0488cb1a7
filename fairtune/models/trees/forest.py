"""Trained trees, saved as LightGBM's text. Predicting with them needs no torch."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import lightgbm
import numpy as np
from numpy.typing import NDArray

from fairtune.data.dataset import Features
from fairtune.types import Floats


def matrix(features: Features) -> NDArray[np.float32]:
    """Return the number columns, then the category codes, with NaN for what is missing."""
    codes = np.where(features.codes < 0, np.float32("nan"), features.codes.astype(np.float32))
    return np.hstack([features.numbers, codes])


@dataclass(frozen=True)
class Forest:
    """``offset`` plus the mean of one or more boosters."""

    boosters: Sequence[lightgbm.Booster]
    offset: float
    #: LightGBM's threads; 0 is its default.
    threads: int = 0

    def margins(self, features: Features) -> Floats:
        return self._mean(features, raw_score=True) + self.offset

    def contributions(self, features: Features) -> Floats:
        """Return the trees' exact Shapley values."""
        return self._mean(features, pred_contrib=True)[:, :-1]

    def _mean(
        self, features: Features, *, raw_score: bool = False, pred_contrib: bool = False
    ) -> Floats:
        rows = matrix(features)
        answers = (
            booster.predict(
                rows, raw_score=raw_score, pred_contrib=pred_contrib, num_threads=self.threads
            )
            for booster in self.boosters
        )
        return np.asarray(sum(np.asarray(answer) for answer in answers) / len(self.boosters))

    def files(self) -> dict[str, bytes]:
        texts = {
            f"trees-{i}.txt": b.model_to_string().encode() for i, b in enumerate(self.boosters)
        }
        index = {"boosters": list(texts), "offset": self.offset}
        return {**texts, "trees.json": json.dumps(index).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Forest:
        index = json.loads(files["trees.json"])
        boosters = [lightgbm.Booster(model_str=files[name].decode()) for name in index["boosters"]]
        return cls(boosters, float(index["offset"]))
