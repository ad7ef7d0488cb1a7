"""What a model and its training profile say of its number columns."""

import numpy as np

from fairtune.models.incumbent import Corrected, correction_of
from fairtune.models.protocol import Scorer
from fairtune.models.saved import SavedModel
from fairtune.models.start import IncumbentStart
from fairtune.types import Floats


def own_scorer(model: SavedModel) -> Scorer:
    """Return the family's scorer, without the incumbent's score that it may start from."""
    return correction_of(model.scorer)


def start_of(model: SavedModel) -> IncumbentStart | None:
    return model.scorer.start if isinstance(model.scorer, Corrected) else None


def split_points(model: SavedModel) -> list[Floats]:
    """Return for each number column some rising values, across the range in which it matters."""
    found = model.kind.split_points(own_scorer(model), model.schema)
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
    return model.kind.never_blank(own_scorer(model), model.schema)
