"""The task loss of a run that continues from the baseline.

Its labels are the baseline's own predictions. The true ones have nothing more to teach a model that
stopped early on them, and rows without a label need holding in place too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fairtune.types import Floats, Ints, Task


@dataclass(frozen=True)
class Anchor:
    """The log loss, or half the squared error, against the baseline."""

    task: Task
    #: (n,) the baseline's margins of the training rows, and those rows' weights.
    margins: Floats
    weights: Floats
    #: The log loss is taken around this margin, and over so many times its usual width.
    centre: float = 0.0
    width: float = 1.0

    @property
    def curvature(self) -> float:
        """The loss's second derivative at the centre."""
        return 0.25 if self.task == "classification" else 1.0

    def derivatives(
        self, margins: Floats, rows: Ints | slice = slice(None)
    ) -> tuple[Floats, Floats]:
        """Return the gradient and the Hessian for some training rows."""
        start, weights = self.margins[rows], self.weights[rows]
        if self.task == "regression":
            return (margins - start) * weights, np.array(weights)
        now, before = (expit((one - self.centre) / self.width) for one in (margins, start))
        return (now - before) * (self.width * weights), now * (1 - now) * weights
