"""Reasons for any model: what each column's value does, against typical values in its place."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fairtune.data.dataset import Features
from fairtune.types import Floats

_LEVELS = (np.arange(12) + 0.5) / 12


def typical_values(features: Features, levels: Floats = _LEVELS) -> Features:
    """Return a few rows that hold quantiles of each column, by default evenly spaced."""
    numbers = np.zeros((len(levels), features.numbers.shape[1]), np.float32)
    for column, values in enumerate(features.numbers.T):
        if len(known := values[~np.isnan(values)]):
            numbers[:, column] = np.quantile(known, levels, method="nearest")
    return Features(numbers, np.sort(features.codes, axis=0)[(levels * len(features)).astype(int)])


def against_typical(
    margins: Callable[[Features], Floats],
    features: Features,
    typical: Features,
    vectors: Sequence[slice],
) -> Floats:
    """Return (n, columns): the margin less its mean when one column takes its typical values.

    A vector takes its components' medians, and that change is entered for the first of them.
    """
    own, numbers = margins(features), features.numbers.shape[1]
    moves = np.zeros((len(features), numbers + features.codes.shape[1]))
    plain = vectors[0].start if vectors else numbers
    for kind, first, table in (
        ("numbers", 0, typical.numbers[:, :plain]),
        ("codes", numbers, typical.codes),
    ):
        for column, values in enumerate(table.T):
            changed = getattr(features, kind).copy()
            expected = np.zeros(len(features))
            for value, count in zip(*np.unique(values, return_counts=True), strict=True):
                changed[:, column] = value
                expected += count * margins(replace(features, **{kind: changed}))
            moves[:, first + column] = own - expected / len(values)
    for places in vectors:
        changed = features.numbers.copy()
        changed[:, places] = typical.numbers[len(typical) // 2, places]
        moves[:, places.start] = own - margins(replace(features, numbers=changed))
    return moves
