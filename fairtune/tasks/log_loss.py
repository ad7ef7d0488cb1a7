"""Classification into two classes. A margin is the log-odds of the favourable one."""

from types import ModuleType
from typing import Any

import numpy as np
from scipy.special import expit, logit

from fairtune.tasks.base import Task
from fairtune.types import Floats


class LogLoss(Task):
    name, classes = "log_loss", 2
    utilities = ("accuracy", "balanced_accuracy", "f1", "auc", "neg_log_loss", "profit")

    def _losses(self, margins: Any, labels: Any, arrays: ModuleType) -> Any:
        if arrays is np:
            return np.logaddexp(0, margins) - labels * margins
        fused = arrays.nn.functional.binary_cross_entropy_with_logits
        return fused(margins, labels, reduction="none")

    def _derivatives(self, margins: Floats, labels: Floats) -> tuple[Floats, Floats]:
        chance = expit(margins)
        return chance - labels, chance * (1 - chance)

    def _scores(self, margins: Floats) -> Floats:
        return np.asarray(expit(margins))

    def _margins(self, scores: Floats) -> Floats:
        return np.asarray(logit(scores))

    def exported(self, graph: Any, margins: str) -> str:
        odds_against = graph.op("Exp", graph.op("Neg", margins))
        return str(graph.op("Reciprocal", graph.line(odds_against, 1, 1)))

    def standardisation(self, labels: Floats) -> tuple[float, float]:
        return 0.0, 1.0

    def linear_model(self) -> Any:
        """A very light ridge keeps the slope finite where the classes don't overlap."""
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(C=1e5, tol=1e-8)

    def best_constant(self, labels: Floats, weights: Floats) -> float:
        return float(logit(np.average(labels, weights=weights).clip(1e-6, 1 - 1e-6)))
