"""What to call the verdicts and the utilities, and the units that figures are shown in."""

import math
from dataclasses import dataclass, replace

from fairtune.fairness.base import FairnessMetric
from fairtune.fairness.limit_share import LIMIT_SHARE
from fairtune.report.numbers import DECIMAL, MONEY, PERCENT, POINTS, SMALL, Unit, capital

VERDICTS = {"confirmed": "Confirmed", "unconfirmed": "Not confirmed", "not_met": "Not met"}
_SHARE = replace(PERCENT, places=0)
_UNITS = {"points": POINTS, "decimal": DECIMAL, "small": SMALL}


def unit_of(metric: FairnessMetric) -> Unit:
    return _SHARE if metric is LIMIT_SHARE else _UNITS[metric.unit]


def compares_selection_rates(metric: FairnessMetric) -> bool:
    return metric.of_decisions and not metric.needs_labels


def axis_title(metric: FairnessMetric) -> str:
    return capital(metric.short) + (", points" if metric.unit == "points" else "")


@dataclass(frozen=True)
class Utility:
    """A search maximises its utility, so a loss is stored negated. Readers see the loss itself."""

    name: str
    unit: Unit
    #: The unit of a difference.
    change: Unit
    loss: bool = False
    #: Whether the root of the stored figure is shown.
    root: bool = False

    @property
    def axis(self) -> str:
        return capital(self.name) + (" (lower is better)" if self.loss else "")

    def shown(self, stored: float) -> float:
        value = -stored if self.loss else stored
        return math.sqrt(max(value, 0.0)) if self.root else value

    def text(self, stored: float | None) -> str:
        return self.unit.text(None if stored is None else self.shown(stored))

    def cost(self, stored: float, reference: float) -> float:
        """Return how much worse ``stored`` is than ``reference``, on the scale that is shown."""
        return math.copysign(self.shown(stored) - self.shown(reference), reference - stored)


UTILITY_TERMS = {
    "accuracy": Utility("accuracy", PERCENT, POINTS),
    "balanced_accuracy": Utility("balanced accuracy", PERCENT, POINTS),
    "f1": Utility("F1 score", DECIMAL, DECIMAL),
    "auc": Utility("AUC", DECIMAL, DECIMAL),
    "neg_log_loss": Utility("log loss", DECIMAL, DECIMAL, loss=True),
    "profit": Utility("profit", MONEY, replace(MONEY, digits=2)),
    "neg_deviance": Utility("deviance", Unit(None, digits=4), Unit(None, digits=2), loss=True),
    "gini": Utility("Gini index", DECIMAL, DECIMAL),
    "neg_mse": Utility("RMSE", Unit(None, digits=4), Unit(None, digits=2), loss=True, root=True),
}
