"""A model that corrects the incumbent's score, and does not replace it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from fairtune.data.dataset import Features
from fairtune.models.adjusted import Adjusted
from fairtune.models.protocol import Scorer
from fairtune.models.scorecard.shapes import Scorecard
from fairtune.results.record import Record
from fairtune.types import Floats

#: A probability is kept this far from 0 and 1.
LEAST_PROBABILITY = 1e-6
LEAST_AMOUNT = 1e-12


class IncumbentStart(Record):
    """The starting margin: a straight line in the incumbent's score, its log-odds or its log."""

    #: The score's place among the number columns.
    column: int
    is_probability: bool
    is_amount: bool = False
    slope: float
    intercept: float
    #: What a blank score stands for.
    typical: float

    def margins(self, features: Features) -> Floats:
        scores = np.nan_to_num(features.numbers[:, self.column].astype(float), nan=self.typical)
        if self.is_probability:
            scores = logit(scores.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
        elif self.is_amount:
            scores = np.log(np.maximum(scores, LEAST_AMOUNT))
        return np.asarray(scores * self.slope + self.intercept)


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
