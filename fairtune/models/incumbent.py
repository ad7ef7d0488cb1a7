"""A model that corrects the incumbent's score, and does not replace it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fairtune.data.dataset import Features
from fairtune.models.adjusted import Adjusted
from fairtune.models.protocol import Scorer
from fairtune.models.scorecard.shapes import Scorecard
from fairtune.models.start import IncumbentStart
from fairtune.types import Floats


@dataclass(frozen=True)
class Corrected:
    """A family's scorer, added to the starting margin. See ``Scorer``."""

    start: IncumbentStart
    correction: Scorer

    def margins(self, features: Features) -> Floats:
        return self.start.margins(features) + self.correction.margins(features)

    def contributions(self, features: Features) -> Floats:
        """The starting margin counts against that of a typical score."""
        blank = Features(np.full_like(features.numbers[:1], np.nan), features.codes[:1])
        moves = self.correction.contributions(features)
        moves[:, self.start.column] += self.start.margins(features) - self.start.margins(blank)
        return moves

    def files(self) -> dict[str, bytes]:
        return self.correction.files()


def correction_of(scorer: Scorer) -> Scorer:
    """Return the part of a model that its family trained."""
    scorer = scorer.correction if isinstance(scorer, Corrected) else scorer
    return scorer.scorer if isinstance(scorer, Adjusted) else scorer


def points_of(scorer: Scorer) -> Scorecard | None:
    """Return the points that were added to that part to hold directions or the balance."""
    scorer = scorer.correction if isinstance(scorer, Corrected) else scorer
    return scorer.points if isinstance(scorer, Adjusted) else None
