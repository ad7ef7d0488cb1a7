"""What a task is. Nothing outside this package knows a loss or a link by its formula."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np

from fairtune.types import Bools, Direction, Floats, TaskKind, UtilityName


@dataclass(frozen=True)
class Task(ABC):
    """A loss with its link, and the direction in which a prediction is favourable.

    A model adds up a *margin* for each row, and the link turns it into a *score*. Inside fairtune
    a higher margin, score or label is always the more favourable one, so all three are negated
    where lower is favourable. The public methods allow for that. A subclass writes the ones that
    start with an underscore, in the target's own units. Unless it overrides them, it is a
    regression with the identity link.
    """

    #: The value of ``model.loss``.
    name: ClassVar[str]
    #: How many classes the labels have; 0 in a regression.
    classes: ClassVar[int] = 0
    #: Those that a study may maximise. The first is the default.
    utilities: ClassVar[tuple[UtilityName, ...]] = ("neg_mse",)
    #: Whether the link is the logarithm. A model is then a product of factors, and is balanced.
    is_multiplicative: ClassVar[bool] = False
    #: The labels that ``refuses`` lets pass, in words.
    domain: ClassVar[str] = "a number"

    direction: Direction = "higher"
    #: What training divides the loss by, so that the unit of the labels plays no part.
    dispersion: float = 1.0

    @abstractmethod
    def _losses(self, margins: Any, labels: Any, arrays: ModuleType) -> Any:
        """Return half of each row's deviance. ``arrays`` is NumPy or torch."""

    @abstractmethod
    def _derivatives(self, margins: Floats, labels: Floats) -> tuple[Floats, Floats]:
        """Return each loss's gradient in its margin, and a curvature for Newton's step."""

    def _scores(self, margins: Floats) -> Floats:
        return margins

    def _margins(self, scores: Floats) -> Floats:
        return scores

    def exported(self, graph: Any, margins: str) -> str:
        """Add the nodes of ``_scores`` to an ONNX ``Graph``, and return their output."""
        return margins

    def standardisation(self, labels: Floats) -> tuple[float, float]:
        """Return the centre and the scale of the labels that a model is trained on."""
        return float(np.nanmean(labels)), float(np.nanstd(labels)) or 1.0

    def refuses(self, labels: Floats) -> Bools:
        """Mark the labels, in their own units, for which the loss is not defined."""
        return np.zeros(len(labels), bool)

    def suited_to(self, labels: Floats, weights: Floats) -> Self:
        """Return the task with what it learns from the training labels, in their own units."""
        return self

    def _bounded(self, scores: Floats) -> Floats:
        """Return a model's predictions within the range that the target can have."""
        return scores

    def linear_model(self) -> Any:
        """Return scikit-learn's linear model with this loss and link."""
        from sklearn.linear_model import LinearRegression

        return LinearRegression()

    @property
    def is_classification(self) -> bool:
        return self.classes > 0

    @property
    def kind(self) -> TaskKind:
        """What results call the task."""
        return "classification" if self.is_classification else "regression"

    @property
    def sign(self) -> int:
        """What turns a score into a prediction in the target's own units, and back."""
        return -1 if self.direction == "lower" else 1

    @property
    def upright(self) -> Self:
        """The same task for margins, scores and labels that are not negated."""
        return replace(self, direction="higher")

    def scores(self, margins: Floats) -> Floats:
        return self.sign * self._bounded(self._scores(self.sign * margins))

    def fitted(self, margins: Floats) -> Floats:
        """Return the labels, standardised as in training, that these margins fit exactly."""
        return self.sign * self._scores(self.sign * margins)

    def margins(self, scores: Floats) -> Floats:
        return self.sign * self._margins(self.sign * scores)

    def losses(self, margins: Any, labels: Any, arrays: ModuleType = np) -> Any:
        """Return each row's loss. For tensors, ``arrays`` is torch."""
        return self._losses(self.sign * margins, self.sign * labels, arrays)

    def derivatives(
        self, margins: Floats, labels: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """Return the gradient and the Hessian of the weighted losses, over the dispersion."""
        gradient, hessian = self._derivatives(self.sign * margins, self.sign * labels)
        weights = weights / self.dispersion
        return self.sign * gradient * weights, hessian * weights

    def best_constant(self, labels: Floats, weights: Floats) -> float:
        """Return the margin whose score is the labels' mean."""
        return float(self.margins(np.asarray(np.average(labels, weights=weights))))
