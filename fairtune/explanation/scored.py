"""A model with the rows that it is explained on."""

from dataclasses import dataclass
from functools import cached_property

from fairtune.data.dataset import Features
from fairtune.models.saved import SavedModel
from fairtune.types import Bools, Floats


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
        return self.model.selected(self.features, self.scores)

    @cached_property
    def log_odds(self) -> Floats:
        """After any recalibration. In a regression, the prediction in the target's own units."""
        return self._log_odds(self._margins)

    def _log_odds(self, margins: Floats) -> Floats:
        link = self.model.shown_link
        return margins * link.scale + link.centre

    def log_odds_of(self, features: Features) -> Floats:
        return self._log_odds(self.model.scorer.margins(features))
