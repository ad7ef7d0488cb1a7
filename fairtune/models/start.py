"""The margin that a model starts from when it corrects the incumbent's score."""

import numpy as np
from scipy.special import logit

from fairtune.data.dataset import Features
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
