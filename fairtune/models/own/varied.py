"""Made-up rows, whose scores show whether a user's code has changed. No real row is stored."""

import numpy as np
from numpy.typing import NDArray

from fairtune.data.dataset import Features
from fairtune.data.schema import Schema
from fairtune.types import Ints

#: Each number takes each of its values at least so many times.
_ROUNDS = 8


def varied_rows(schema: Schema, values: NDArray[np.float32]) -> Features:
    """Return rows in which each column takes each of its ``values`` or categories, and a blank.

    Every column goes through them at its own pace, so they meet in many combinations.
    """
    numbers = np.concatenate([values, np.full_like(values[:1], np.nan)])
    sizes = [len(levels) + 1 for levels in schema.categorical.values()]
    rows = np.arange(max([_ROUNDS * len(numbers), *sizes]))[:, None]

    def turns(counts: Ints, first: int) -> Ints:
        return (rows + (first + np.arange(len(counts))) * (1 + rows // counts)) % counts

    places = turns(np.full(numbers.shape[1], len(numbers)), 0)
    for own in schema.vector_places.values():  # a vector is blank as a whole
        places[:, own] = places[:, own.start, None]
    codes = turns(np.array(sizes, int), numbers.shape[1]) - 1
    return Features(np.take_along_axis(numbers, places, axis=0), codes.astype(np.int32))
