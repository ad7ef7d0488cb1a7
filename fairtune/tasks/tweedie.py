"""Counts and amounts, with a log link: the Poisson, gamma and Tweedie losses.

A target's variance is taken to grow as its mean to some power: 1 for counts, 2 for the size of a
claim, and between them for a total cost, which is often 0.
"""

from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, Self

import numpy as np

from fairtune.tasks.base import Task
from fairtune.types import Bools, Floats


@dataclass(frozen=True)
class Tweedie(Task):
    name = "tweedie"
    utilities = ("neg_deviance", "gini", "neg_mse")
    is_multiplicative = True
    domain = "0 or more"

    power: float = 1.5

    def _losses(self, margins: Any, labels: Any, arrays: ModuleType) -> Any:
        logs = arrays.log(labels + (labels == 0))  # 0 · log 0 is 0
        if self.power == 1:
            return labels * (logs - margins - 1) + arrays.exp(margins)
        if self.power == 2:
            return margins - logs + labels * arrays.exp(-margins) - 1
        low, high = 1 - self.power, 2 - self.power
        fitted = arrays.exp(high * margins) / high - labels * arrays.exp(low * margins) / low
        return fitted + labels**high / (low * high)

    def _derivatives(self, margins: Floats, labels: Floats) -> tuple[Floats, Floats]:
        """With the larger of the mean and the label as curvature, no step is longer than 1."""
        means, precisions = np.exp(margins), np.exp((1 - self.power) * margins)
        return (means - labels) * precisions, np.maximum(means, labels) * precisions

    def _scores(self, margins: Floats) -> Floats:
        return np.asarray(np.exp(margins))

    def _margins(self, scores: Floats) -> Floats:
        return np.asarray(np.log(scores))

    def exported(self, graph: Any, margins: str) -> str:
        return str(graph.op("Exp", margins))

    def standardisation(self, labels: Floats) -> tuple[float, float]:
        return 0.0, 1.0

    def suited_to(self, labels: Floats, weights: Floats) -> Self:
        """The dispersion is Pearson's estimate, for a model that predicts the mean."""
        known = ~np.isnan(labels)
        labels, weights = labels[known], weights[known]
        mean = np.average(labels, weights=weights)
        variance = np.average((labels - mean) ** 2, weights=weights)
        return replace(self, dispersion=float(variance / mean**self.power) if variance else 1.0)

    def linear_model(self) -> Any:
        from sklearn.linear_model import TweedieRegressor

        return TweedieRegressor(power=self.power, link="log", alpha=0, tol=1e-8)

    def refuses(self, labels: Floats) -> Bools:
        return labels < 0


@dataclass(frozen=True)
class Poisson(Tweedie):
    name = "poisson"

    power: float = 1.0


@dataclass(frozen=True)
class Gamma(Tweedie):
    name = "gamma"
    domain = "above 0"

    power: float = 2.0

    def refuses(self, labels: Floats) -> Bools:
        return labels <= 0
