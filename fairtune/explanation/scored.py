"""A model with the rows that it is explained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairtune.data.dataset import Features
from fairtune.models.saved import SavedModel
from fairtune.types import Bools, Floats, Ints


@dataclass(frozen=True)
class Scored:
    model: SavedModel
    features: Features

    @cached_property
    def _margins(self) -> Floats:
        return self.model.scorer.margins(self.features)

    @cached_property
    def scores(self) -> Floats:
        return self.model.link.scores(self._margins)

    @property
    def selected(self) -> Bools:
        return self.scores > self.model.threshold

    @cached_property
    def log_odds(self) -> Floats:
        """After any recalibration. In a regression, the prediction in the target's own units."""
        return self._log_odds(self._margins)

    def _log_odds(self, margins: Floats) -> Floats:
        link = self.model.shown_link
        return margins * link.scale + link.centre

    def cells(self, rows: Ints) -> Floats:
        """Return (rows, columns) the numbers and then the category codes, as one table."""
        return np.hstack([self.features.numbers[rows], self.features.codes[rows]], dtype=np.float32)

    def log_odds_of(self, cells: Floats) -> Floats:
        numbers, codes = np.split(cells, [len(self.model.schema.numeric)], axis=1)
        features = Features(numbers.astype(np.float32), codes.astype(np.int32))
        return self._log_odds(self.model.scorer.margins(features))
