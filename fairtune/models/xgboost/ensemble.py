"""Trained trees, saved as XGBoost's JSON. Predicting with them needs no torch."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import xgboost

from fairtune.data.dataset import Features
from fairtune.models.trees.forest import matrix, nodes
from fairtune.types import Floats, Json

_BOOSTER, _INDEX, _STEPS = "xgboost.json", "ensemble.json", "steps.json"


def described(booster: xgboost.Booster) -> tuple[Json, list[Json]]:
    """Return a booster as JSON data, and the list of trees in it."""
    content = json.loads(booster.save_raw("json"))
    return content, content["learner"]["gradient_booster"]["model"]["trees"]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """``offset`` plus ``scale`` times one booster, which holds the baseline and any correction."""

    booster: xgboost.Booster
    offset: float
    #: What a blank stands for, in each column that had none in training.
    typical: Mapping[int, float]
    scale: float = 1.0

    def table(self, features: Features) -> xgboost.DMatrix:
        rows, kinds = matrix(features, self.typical), self.booster.feature_types
        return xgboost.DMatrix(rows, feature_types=kinds, enable_categorical=True)

    def margins(self, features: Features) -> Floats:
        if not len(features):
            return np.empty(0)
        added = self.booster.predict(self.table(features))
        return np.asarray(self.offset + self.scale * added.astype(float))

    def contributions(self, features: Features) -> Floats:
        """Return the trees' exact Shapley values."""
        values = self.booster.predict(self.table(features), pred_contribs=True)
        return np.asarray(self.scale * values[:, :-1].astype(float))

    def roots(self) -> list[Json]:
        """Return the trees in the form of ``forest.roots``."""
        return [_node(tree, 0) for tree in described(self.booster)[1]]

    def split_points(self, columns: int) -> list[list[float]]:
        """Return a value on either side of each split on the first ``columns``, by column."""
        found: list[list[float]] = [[] for _ in range(columns)]
        for node in (node for root in self.roots() for node in nodes(root)):
            if node.get("split_feature", columns) < columns:
                above = np.nextafter(np.float32(node["threshold"]), np.float32(np.inf))
                found[node["split_feature"]] += [node["threshold"], float(above)]
        return found

    def files(self) -> dict[str, bytes]:
        index = {"offset": self.offset, "typical": list(self.typical.items()), "scale": self.scale}
        return {_BOOSTER: bytes(self.booster.save_raw("json")), _INDEX: json.dumps(index).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Ensemble:
        index, booster = (
            json.loads(files[_INDEX]),
            xgboost.Booster(model_file=bytearray(files[_BOOSTER])),
        )
        return cls(booster, float(index["offset"]), dict(index["typical"]), float(index["scale"]))


def _node(tree: Json, place: int) -> Json:
    """XGBoost sends a number left below its threshold, and the listed categories right."""
    value = np.float32(tree["split_conditions"][place])
    if tree["left_children"][place] < 0:
        return {"leaf_value": float(value)}
    left, right = (_node(tree, tree[f"{side}_children"][place]) for side in ("left", "right"))
    blank_goes_left = bool(tree["default_left"][place])
    threshold: str | float
    if tree["split_type"][place]:
        index = tree["categories_nodes"].index(place)
        start, size = tree["categories_segments"][index], tree["categories_sizes"][index]
        kind, threshold = "==", "||".join(map(str, tree["categories"][start : start + size]))
        left, right, blank_goes_left = right, left, not blank_goes_left
    else:
        kind, threshold = "<=", np.nextafter(value, np.float32(-np.inf)).item() if value else -1e-30
    return {
        "split_feature": tree["split_indices"][place],
        "decision_type": kind,
        "threshold": threshold,
        "missing_type": "NaN",
        "default_left": blank_goes_left,
        "blank_is_listed": blank_goes_left,
        "left_child": left,
        "right_child": right,
    }


@dataclass(frozen=True)
class Prefixes:
    """The first trees of a corrected ensemble. See ``Checkpoints``."""

    whole: Ensemble
    #: For each step, how many trees it has, and a factor on them all.
    steps: Sequence[tuple[int, float]]

    def at(self, step: int) -> Ensemble:
        trees, scale = self.steps[step]
        return replace(self.whole, booster=self.whole.booster[:trees], scale=scale)

    def margins(self, features: Features) -> Callable[[int], Floats]:
        whole, table = self.whole, self.whole.table(features)

        def at(step: int) -> Floats:
            trees, scale = self.steps[step]
            added = whole.booster.predict(table, iteration_range=(0, trees))
            return np.asarray(whole.offset + scale * added.astype(float))

        return at

    def files(self) -> dict[str, bytes]:
        return self.whole.files() | {_STEPS: json.dumps(self.steps).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Prefixes:
        return cls(Ensemble.from_files(files), json.loads(files[_STEPS]))
