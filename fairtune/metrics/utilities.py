"""How useful the scores and decisions are, whoever they fall on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from fairtune.metrics.cohorts import defined
from fairtune.metrics.distributions import auc
from fairtune.metrics.outcomes import Outcomes
from fairtune.tasks import Task
from fairtune.types import Floats, UtilityName

_EPSILON = float(np.finfo(np.float64).eps)


def _quotient(above: float, below: float) -> float | None:
    return above / below if below > 0 else None


@dataclass(frozen=True)
class Labelled:
    """The rows whose true label is known. Counts and amounts are in their own units."""

    scores: Floats
    selected: Floats
    labels: Floats
    weights: Floats
    payoffs: Floats | None = None
    task: Task | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, outcomes: Outcomes) -> "Labelled | None":
        if outcomes.labels is None:
            return None
        rows = outcomes.having(None) & ~np.isnan(outcomes.labels)
        if not rows.any():
            return None
        scores, selected, labels, weights = (
            np.asarray(values[rows], dtype=np.float64)
            for values in (
                outcomes.scores,
                outcomes.selected,
                outcomes.labels,
                outcomes.row_weights(),
            )
        )
        payoffs = None if outcomes.payoffs is None else outcomes.payoffs[rows]
        own = cls(scores, selected, labels, weights, payoffs, task=outcomes.task.upright)
        if not outcomes.task.is_multiplicative:
            return own
        return replace(
            own, scores=outcomes.in_own_units(scores), labels=outcomes.in_own_units(labels)
        )

    def best_constant(self, name: UtilityName) -> "Labelled | None":
        """Return these rows with the one answer for everybody that has the most utility."""
        mean = np.full_like(self.labels, self.mean(self.labels))
        options = [replace(self, scores=mean, selected=np.full_like(mean, one)) for one in (0, 1)]
        figures = {
            one: figure for one in (0, 1) if (figure := options[one].utility(name)) is not None
        }
        return options[max(figures, key=figures.__getitem__)] if figures else None

    def utility(self, name: UtilityName) -> float | None:
        return defined(_UTILITIES[name](self))

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.weights))

    @property
    def probabilities(self) -> bool:
        return bool(self.scores.min() >= 0 and self.scores.max() <= 1)

    def accuracy(self) -> float:
        return self.mean(1 - np.abs(self.selected - self.labels))

    def balanced_accuracy(self) -> float | None:
        found = _quotient(self.mean(self.selected * self.labels), self.mean(self.labels))
        wrong = _quotient(self.mean(self.selected * (1 - self.labels)), self.mean(1 - self.labels))
        return None if found is None or wrong is None else (found + 1 - wrong) / 2

    def precision(self) -> float | None:
        return _quotient(self.mean(self.selected * self.labels), self.mean(self.selected))

    def f1(self) -> float | None:
        hits = self.mean(self.selected * self.labels)
        return _quotient(2 * hits, self.mean(self.selected + self.labels))

    def auc(self) -> float | None:
        return auc(self.scores, self.labels, self.weights)

    def neg_log_loss(self) -> float | None:
        if not self.probabilities:
            return None
        given = np.where(self.labels == 1, self.scores, 1 - self.scores)
        return self.mean(np.log(np.maximum(given, _EPSILON)))

    def brier(self) -> float | None:
        return -self.neg_mse() if self.probabilities else None

    def neg_mse(self) -> float:
        return -self.mean((self.scores - self.labels) ** 2)

    def rmse(self) -> float:
        return float(np.sqrt(-self.neg_mse()))

    def profit(self) -> float | None:
        return None if self.payoffs is None else self.mean(self.selected * self.payoffs)

    def mae(self) -> float:
        return self.mean(np.abs(self.scores - self.labels))

    def neg_deviance(self) -> float | None:
        if self.task is None or self.scores.min() <= 0:
            return None
        return -2 * self.mean(self.task.losses(self.task.margins(self.scores), self.labels))

    def deviance_explained(self) -> float | None:
        """The share of a constant's deviance that the scores remove."""
        constant = replace(self, scores=np.full_like(self.labels, self.mean(self.labels)))
        own, whole = self.neg_deviance(), constant.neg_deviance()
        return None if own is None or not whole else 1 - own / whole

    def gini(self) -> float | None:
        """Twice the area above the Lorenz curve of the outcomes, in the order of the scores."""
        places = np.unique(self.scores, return_inverse=True)[1]
        weights, totals = (np.bincount(places, self.weights * one) for one in (1, self.labels))
        below = np.average(totals.cumsum() - totals / 2, weights=weights)
        return _quotient(float(totals.sum() - 2 * below), float(totals.sum()))

    def balance(self) -> float | None:
        return _quotient(self.mean(self.scores), self.mean(self.labels))


_UTILITIES: dict[UtilityName, Callable[[Labelled], float | None]] = {
    "accuracy": Labelled.accuracy,
    "balanced_accuracy": Labelled.balanced_accuracy,
    "f1": Labelled.f1,
    "auc": Labelled.auc,
    "neg_log_loss": Labelled.neg_log_loss,
    "neg_mse": Labelled.neg_mse,
    "profit": Labelled.profit,
    "neg_deviance": Labelled.neg_deviance,
    "gini": Labelled.gini,
}


def utility(name: UtilityName, outcomes: Outcomes) -> float | None:
    """Return a utility over all labelled rows, or ``None`` where it is undefined.

    Args:
        name: A utility, such as ``"accuracy"`` or ``"auc"``.
        outcomes: The scores, decisions and labels of n rows.
    """
    rows = Labelled.of(outcomes)
    return None if rows is None else rows.utility(name)


def constant_utility(name: UtilityName, outcomes: Outcomes) -> float | None:
    """Return the best utility that one answer for everybody reaches on these rows.

    Args:
        name: A utility, such as ``"accuracy"`` or ``"auc"``.
        outcomes: The scores, decisions and labels of n rows.
    """
    rows = Labelled.of(outcomes)
    constant = None if rows is None else rows.best_constant(name)
    return None if constant is None else constant.utility(name)


def constant_outcomes(name: UtilityName, outcomes: Outcomes) -> Outcomes:
    """Return ``outcomes`` with that answer in place of the model's, if there is one."""
    rows = Labelled.of(outcomes)
    if rows is None or (constant := rows.best_constant(name)) is None:
        return outcomes
    scores = np.full(len(outcomes.scores), constant.scores[0])
    if outcomes.task.is_multiplicative:
        scores = outcomes.in_own_units(scores)  # which also turns them back
    return replace(outcomes, scores=scores, selected=np.full(len(scores), constant.selected[0] > 0))
