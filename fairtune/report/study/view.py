"""A study's result, with the lookups that several sections of its report need."""

from collections.abc import Iterable

from fairtune.report.axes import Axis
from fairtune.report.numbers import significant
from fairtune.report.terms import METRIC_TERMS, UTILITY_TERMS, method
from fairtune.types import Json

Figures = Iterable[float | None]


def trial_name(trial: Json) -> str:
    return f"{trial['stage']} trial {trial['trial']}"


def same_trial(one: Json, other: Json | None) -> bool:
    return other is not None and trial_name(one) == trial_name(other)


class View:
    def __init__(self, result: Json) -> None:
        self.result = result
        self.key: str = result["target"]["metric"]
        self.limit: float = result["target"]["limit"]
        self.metric, self.utility = METRIC_TERMS[self.key], UTILITY_TERMS[result["utility"]]
        self.baseline: Json = result["baseline"]
        self.selected: Json | None = result["selected"]
        #: The trials that gave a model, collapsed or not.
        self.trials: list[Json] = [t for t in result["trials"] if t["utility"] is not None]

    @property
    def parity(self) -> float:
        return 1.0 if self.metric.floor else 0.0

    @property
    def limit_label(self) -> str:
        return f"Limit {self.metric.unit.chosen(self.limit)}"

    @property
    def models(self) -> dict[str, Json]:
        """The baseline and the delivered model by name; one entry if they are the same."""
        if self.selected and same_trial(self.baseline, self.selected):
            return {"Delivered": self.selected}
        return {"Baseline": self.baseline} | ({"Delivered": self.selected} if self.selected else {})

    def figure(self, value: float | None) -> str:
        """Return a figure of the target metric, on the right side of the limit."""
        return self.metric.unit.text(value, self.limit)

    def shown(self, utilities: Iterable[float]) -> list[float]:
        return [self.utility.shown(value) for value in utilities]

    def metric_axis(self, values: Figures) -> Axis:
        return Axis.linear(self.metric.axis, [self.parity, *values], self.metric.unit.tick)

    def utility_axis(self, shown: Figures) -> Axis:
        if self.utility.unit.places is None:
            return Axis.linear(self.utility.axis, shown)
        return Axis.linear(self.utility.axis, shown, self.utility.unit.tick)

    def tips(self, trials: Iterable[Json]) -> list[str]:
        return [
            f"{trial_name(trial)}{f' ({method(trial)})' if 'family' in trial else ''}: "
            f"λ {significant(trial['lambda'])}, "
            f"{self.metric.short} {self.figure(trial['metric'])}, "
            f"CvM {significant(trial['cvm'])}, "
            f"{self.utility.name} {self.utility.text(trial['utility'])}"
            for trial in trials
        ]


def column(rows: Iterable[Json], key: str) -> list[float]:
    return [row[key] for row in rows]
