"""What to call the fairness metrics and the utilities, and the units that they are shown in."""

import math
from dataclasses import dataclass

from fairtune.report.numbers import DECIMAL, PERCENT, POINTS, SMALL, Unit, capital
from fairtune.types import Json

VERDICTS = {"confirmed": "Confirmed", "unconfirmed": "Not confirmed", "not_met": "Not met"}


@dataclass(frozen=True)
class Metric:
    #: Follows "the" in a sentence.
    name: str
    short: str
    unit: Unit
    meaning: str
    #: Whether the limit is a floor, and not a ceiling.
    floor: bool = False

    @property
    def at_most(self) -> str:
        return "at least" if self.floor else "at most"

    @property
    def axis(self) -> str:
        return capital(self.short) + (", points" if self.unit is POINTS else "")

    def allows(self, value: float, limit: float) -> bool:
        return value >= limit if self.floor else value <= limit


METRIC_TERMS = {
    "dp_gap": Metric(
        "gap in selection rates",
        "selection gap",
        POINTS,
        "the share of rows selected in the most selected group, less that in the least selected",
    ),
    "impact_ratio": Metric(
        "impact ratio",
        "impact ratio",
        DECIMAL,
        "the share of rows selected in the least selected group, divided by that in the most "
        "selected; 1 is parity",
        floor=True,
    ),
    "eo_gap": Metric(
        "gap in true positive rates",
        "opportunity gap",
        POINTS,
        "how far groups differ in the share selected, among rows whose true outcome is favourable",
    ),
    "eodds_gap": Metric(
        "gap in error rates",
        "error-rate gap",
        POINTS,
        "how far groups differ in the share wrongly selected or wrongly passed over, whichever "
        "differs more",
    ),
    "ks_gap": Metric(
        "gap in selection rates at the worst threshold",
        "worst-threshold gap",
        POINTS,
        "the furthest that two groups' shares selected can be set apart by moving the threshold",
    ),
    "cvm": Metric(
        "dependence of scores on group (CvM)",
        "CvM",
        SMALL,
        "0 when scores have nothing to do with the group, and 1 when the group decides them",
    ),
}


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

    def paired_costs(self, pair: Json) -> list[float] | None:
        """Return the interval of a ``paired_difference`` as costs of its first model."""
        if pair["interval"] is None:
            return None
        return sorted(self.cost(pair["second"] + end, pair["second"]) for end in pair["interval"])


UTILITY_TERMS = {
    "accuracy": Utility("accuracy", PERCENT, POINTS),
    "balanced_accuracy": Utility("balanced accuracy", PERCENT, POINTS),
    "f1": Utility("F1 score", DECIMAL, DECIMAL),
    "auc": Utility("AUC", DECIMAL, DECIMAL),
    "neg_log_loss": Utility("log loss", DECIMAL, DECIMAL, loss=True),
    "neg_mse": Utility("RMSE", Unit(None, digits=4), Unit(None, digits=2), loss=True, root=True),
}

_FAMILIES = {"trees": "boosted trees", "mlp": "neural network", "resnet18": "ResNet-18"}
_PENALTIES = {"cs": "Cauchy–Schwarz", "cvm": "Cramér–von Mises", "none": "no"}


def method(arm: Json) -> str:
    """Return a model family and its penalty in words."""
    family, penalty = arm["family"], arm["penalty"]
    aside = arm.get("aside") or (arm.get("params") or {}).get("aside")
    where = " on rows set aside" if aside and penalty != "none" else ""
    return f"{_FAMILIES.get(family, family)}, {_PENALTIES.get(penalty, penalty)} penalty{where}"
