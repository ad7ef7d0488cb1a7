"""A comparison's result, arranged for looking things up, and how its figures are written."""

from collections.abc import Iterable

from fairtune.metrics import METRICS, Target
from fairtune.report.numbers import DECIMAL, MINUS, SMALL, Unit, exact
from fairtune.report.terms import METRIC_TERMS, UTILITY_TERMS
from fairtune.types import Json

_UNITS = {
    "cvm": SMALL,
    "soft_cvm": SMALL,
    "mutual_information": SMALL,
    "p_rule": Unit(1),
    **dict.fromkeys(("neg_mse", "rmse", "mae"), Unit(None, digits=4)),
}
_SHORT = {"auc": "AUC", "rmse": "RMSE", "mae": "MAE", "mean_score_gap": "mean-score gap"}


def figure(name: str, value: float | None, limit: float | None = None) -> str:
    return _UNITS.get(name, DECIMAL).bare(value, limit)


def change(share: float | None) -> str:
    """Return a relative change with its sign, or nothing."""
    if share is None:
        return ""
    return f"{share:+,.{1 if abs(share) < 0.1 else 0}%}".replace("-", MINUS)


def short(name: str) -> str:
    """Return what to call a metric in a sentence or on an axis."""
    if name in METRIC_TERMS:
        return METRIC_TERMS[name].short
    if name in UTILITY_TERMS and not UTILITY_TERMS[name].loss:
        return UTILITY_TERMS[name].name
    title = METRICS[name].title
    return _SHORT.get(name, title[0].lower() + title[1:])


def span(strengths: Iterable[float]) -> str:
    """Return the λ that were chosen in the splits."""
    known = sorted(set(strengths))
    return " to ".join(map(exact, dict.fromkeys(known[:1] + known[-1:])))


def mean(row: Json, name: str) -> float | None:
    """Return a metric's mean in a row of the table or of the curves."""
    value: float | None = row["figures"].get(name, {}).get("mean")
    return value


class Reading:
    def __init__(self, result: Json) -> None:
        self.result = result
        self.target = Target(**result["target"])
        self.metric: str = self.target.metric
        #: A squared error is shown as its root.
        self.utility: str = "rmse" if result["utility"] == "neg_mse" else result["utility"]
        self.methods: dict[str, Json] = {method["method"]: method for method in result["methods"]}

    @property
    def headline(self) -> list[str]:
        """The metrics of the main table."""
        classified = self.result["data"]["task"] == "classification"
        useful, gaps = (["auc"], ["dp_gap", "eo_gap"]) if classified else ([], ["dp_gap"])
        names = [self.utility, *useful, self.metric, *gaps, "mean_score_gap", "cvm"]
        return list(dict.fromkeys(names))

    @property
    def second(self) -> str:
        """The fairness metric to show beside the target's, which may move against it."""
        return next(
            n for n in ("eo_gap", "dp_gap", "cvm") if n in self.headline and n != self.metric
        )

    @property
    def penalised(self) -> list[str]:
        """The methods that have a curve."""
        curved = (row["method"] for row in self.result["curves"] if row["lambda"])
        return list(dict.fromkeys(curved))

    def name(self, label: str) -> str:
        """Return a method's title, with its variant."""
        method = self.methods[label]
        return str(method["title"] + label.removeprefix(method["penalty"]))

    def of(self, part: str, label: str) -> list[Json]:
        """Return a method's entries in the ``table``, ``curves``, ``runs`` or ``pictures``."""
        return [row for row in self.result[part] if row["method"] == label]
