"""Why a row's score is as low as it is."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairtune.data.dataset import Features
from fairtune.errors import InputError
from fairtune.models.saved import SavedModel

#: A smaller change of the margin than this is rounding, not a reason.
_NO_PUSH = 1e-9


def check_reasons(saved: SavedModel, count: int) -> None:
    most = len(saved.schema.numeric) + len(saved.schema.categorical)
    if count and saved.schema.image:
        raise InputError("An image model has no columns to give as reasons. Leave them out.")
    if not isinstance(count, int | np.integer) or not 0 <= count <= most:
        raise InputError(
            f"Can't give {count} reasons: the model has {most} features. Ask for 0 to {most}."
        )


def reason_columns(saved: SavedModel, features: Features, count: int) -> dict[str, NDArray[Any]]:
    """Name the features that lowered each row's score most; ``None`` where fewer lowered it."""
    if not count:
        return {}
    names = np.array(saved.schema.columns, object)
    pushes = saved.scorer.contributions(features) if len(features) else np.empty((0, len(names)))
    order = np.argsort(pushes, axis=1, kind="stable")[:, :count]
    named = names[order]
    named[np.take_along_axis(pushes, order, axis=1) > -_NO_PUSH] = None
    return {f"reason_{rank + 1}": named[:, rank] for rank in range(count)}
