"""Number columns that seem to be in another unit than in training, as 0 to 1 in place of points."""

from collections.abc import Container
from itertools import compress

import numpy as np

from fairtune.data.dataset import Features
from fairtune.errors import InputError
from fairtune.models.saved import SavedModel
from fairtune.serving.new_codes import NewCodes
from fairtune.types import Bools

#: A column is off its scale when this share of at least so many rows lies in one outermost bin
#: that held less than the third figure of the training rows.
_NEARLY_ALL, _ENOUGH, _SELDOM = 0.98, 50, 0.25


class OutermostBins:
    """Counts each number's rows in its lowest and in its highest bin. Dates move on by nature.

    Single values beyond those bins may be new special codes, and are counted too.
    """

    def __init__(self, model: SavedModel) -> None:
        self._names = model.schema.own_numbers
        self._codes = NewCodes(model)
        self._ends = np.repeat([[-np.inf], [np.inf]], len(self._names), axis=1)
        self._counts, self._known = np.zeros(self._ends.shape), np.zeros(len(self._names))
        #: One value for all rows is somebody asking what if.
        self._varies = np.zeros(len(self._names), bool)
        histograms = model.profile.features if model.profile else ()
        for column, (name, histogram) in enumerate(zip(self._names, histograms, strict=False)):
            if histogram.edges and name not in model.schema.dates:
                shares = np.array(histogram.shares[:-1])
                is_rare = shares[[0, -1]] < _SELDOM * shares.sum()
                self._ends[is_rare, column] = np.array(histogram.edges)[[0, -1]][is_rare]

    def add(self, features: Features) -> None:
        numbers, (low, high) = features.numbers[:, : len(self._names)], self._ends
        self._codes.add(features)
        self._counts += [(numbers < low).sum(axis=0), (numbers >= high).sum(axis=0)]
        self._known += (~np.isnan(numbers)).sum(axis=0)
        self._varies |= (np.abs(numbers - numbers[:1]) > 0).any(axis=0)

    def _off(self) -> Bools:
        is_off = (self._counts >= _NEARLY_ALL * self._known) & (self._known >= _ENOUGH)
        return np.asarray(is_off & self._varies)

    def refuse(self, percent_differs: Container[str]) -> None:
        """Stop at a column that is off its scale, and has gained or lost its percent signs."""
        for name in compress(self._names, self._off().sum(axis=0)):
            if name in percent_differs:
                raise InputError(
                    f"{name!r} is on another scale than in training: only one of them has percent "
                    "signs, and nearly every value lies beyond the usual ones. 12% is read as 12, "
                    "and not as 0.12. Write the column as the training table did."
                )

    def warnings(self) -> list[str]:
        return self._codes.warnings() + [
            f"Nearly every value of {self._names[column]!r} is "
            f"{'at least' if side else 'below'} {self._ends[side, column]:g}, which few were in "
            "training. Check that its unit or scale is the same."
            for side, column in np.argwhere(self._off())[:8]
        ]
