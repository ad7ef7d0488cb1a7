"""Regression by least squares."""

from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, Self

import numpy as np

from fairtune.tasks.base import Task
from fairtune.types import Floats


@dataclass(frozen=True)
class Squared(Task):
    name = "squared"

    #: Whether a prediction below 0 is raised to 0.
    non_negative: bool = False

    def _losses(self, margins: Any, labels: Any, arrays: ModuleType) -> Any:
        return (margins - labels) ** 2 / 2

    def _derivatives(self, margins: Floats, labels: Floats) -> tuple[Floats, Floats]:
        return margins - labels, np.ones_like(margins)

    def suited_to(self, labels: Floats, weights: Floats) -> Self:
        return replace(self, non_negative=not (labels < 0).any())

    def _bounded(self, scores: Floats) -> Floats:
        return np.maximum(scores, 0) if self.non_negative else scores

    def exported(self, graph: Any, margins: str) -> str:
        return str(graph.op("Max", margins, 0.0)) if self.non_negative else margins
