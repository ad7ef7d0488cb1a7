"""What a model's own parameters say of its number columns. A first-format model has no profile."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from fairtune.models.incumbent import Corrected, IncumbentStart, correction_of
from fairtune.models.protocol import Scorer
from fairtune.models.saved import SavedModel
from fairtune.types import Floats, Json

if TYPE_CHECKING:
    from fairtune.models.networks.encoding import TableEncoder
    from fairtune.models.scorecard.shapes import Scorecard
    from fairtune.models.trees.forest import Forest

#: LightGBM's threshold for a split between the missing values and all others.
_BEYOND_ALL = 1e38
_EITHER_WAY = np.array([-np.inf, np.inf], np.float32)


def own_scorer(model: SavedModel) -> Scorer:
    """Return the family's scorer, without the incumbent's score that it may start from."""
    return correction_of(model.scorer)


def start_of(model: SavedModel) -> IncumbentStart | None:
    return model.scorer.start if isinstance(model.scorer, Corrected) else None


def encoder_of(model: SavedModel) -> TableEncoder | None:
    """Return the encoder of a network that reads a table."""
    network: Any = getattr(own_scorer(model), "network", None)
    return None if network is None or model.schema.image else cast("TableEncoder", network.encoder)


def _number_splits(model: SavedModel) -> Iterator[Json]:
    from fairtune.models.trees.forest import nodes, roots

    for booster in cast("Forest", own_scorer(model)).boosters:
        for root in roots(booster):
            splits = (node for node in nodes(root) if "split_feature" in node)
            yield from (one for one in splits if one["split_feature"] < len(model.schema.numeric))


def landmarks(model: SavedModel) -> list[Floats]:
    """Return for each number column some rising values, across the range in which it matters."""
    found: list[list[float]] = [[] for _ in model.schema.numeric]
    if model.family == "trees":
        for split in _number_splits(model):
            if abs(split["threshold"]) < _BEYOND_ALL:
                cut = np.float32(split["threshold"])
                found[split["split_feature"]] += np.nextafter(cut, _EITHER_WAY).tolist()
    elif model.family == "scorecard":
        found = [knots.tolist() for knots in cast("Scorecard", own_scorer(model)).knots]
    elif encoder := encoder_of(model):
        found = encoder.typical_numbers.T.tolist()
    for values, histogram in zip(
        found, model.profile.features if model.profile else (), strict=False
    ):
        values += histogram.edges or []
    if start := start_of(model):
        found[start.column].append(start.typical)
    return [np.unique(np.array(values or [0], np.float32)) for values in found]


def never_blank(model: SavedModel) -> list[int]:
    """Return the number columns that had no blank in training."""
    columns = range(len(model.schema.numeric))
    if model.profile:
        return [column for column in columns if not model.profile.features[column].shares[-1]]
    if model.family == "trees":
        splits = _number_splits(model)
        return sorted({one["split_feature"] for one in splits if one["missing_type"] == "None"})
    encoder = encoder_of(model)
    return sorted(set(columns) - set(encoder.gappy.tolist())) if encoder else []
