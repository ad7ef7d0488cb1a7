"""Rule → limit → CvM cutoff γ → λ.

Every stop of the limit control is written into the page, and the script only shows one of them. So
the page computes nothing, and can't disagree with ``fairtune calibrate``.
"""

import math
from dataclasses import dataclass

from fairtune.report.axes import Axis
from fairtune.report.charts import BASELINE, TRIAL, Chart
from fairtune.report.html_table import Cell, Row, Table
from fairtune.report.numbers import MISSING, Format, capital, interval, level, significant
from fairtune.report.study.summary import limit_reading
from fairtune.report.study.view import View, column
from fairtune.report.terms import method
from fairtune.types import Json

_TABLE_ROWS = 10
#: The axis of λ runs this many times past the last trial, to show where the evidence ends.
_BEYOND = 2.5


@dataclass(frozen=True)
class Stop:
    """One limit that the control can be set to."""

    limit: str
    #: The name of each step, its figure and the small print under it.
    steps: list[tuple[str, Cell]]
    reading: str
    #: Which of ``Chain.panels`` it is read from.
    panel: int | None


def _arm(row: Json) -> tuple[str, str, bool]:
    return row["family"], row["penalty"], row["aside"]


class Chain:
    def __init__(self, view: View) -> None:
        self._view, self._calibration = view, view.result["calibration"]
        self._rows = sorted(self._calibration["table"], key=lambda row: row["limit"])
        self.own = column(self._rows, "limit").index(view.limit)
        self.level = level(self._calibration["interval_level"])
        curves = {_arm(curve): curve for curve in self._calibration["curves"]}
        # A limit that no curve reaches is shown on the one that the search went on with.
        spare = _arm(view.result["search"])
        self._arms = [_arm(row) if row["covered"] else spare for row in self._rows]
        self._drawn = [arm for arm in dict.fromkeys(self._arms) if arm in curves]
        self.panels = [self._panel(curves[arm]) for arm in self._drawn]
        self.stops = [self._stop(row, arm) for row, arm in zip(self._rows, self._arms, strict=True)]

    @property
    def table(self) -> Table | None:
        """A few limits, evenly spaced, down to the first that needs no penalty."""
        rows = self._rows[::-1] if self._view.metric.floor else self._rows
        own = rows.index(self._rows[self.own])
        free = next((i for i, row in enumerate(rows) if row["lambda"] == 0), len(rows) - 1)
        step = math.ceil((free + 1) / _TABLE_ROWS)
        shown = sorted({*range(own % step, free, step), free, own})
        covered = [index for index in shown if rows[index]["covered"]]
        if not covered:
            return None
        # Of the limits that are too tight for the trials, the last one says it all.
        shown = [index for index in shown if index >= covered[0] - step or index == own]
        methods = {method(rows[index]) for index in shown if rows[index]["lambda"]}
        several = len(methods) > 1
        notes = [
            f"Forecasts from the validation rows, with {self.level} intervals.",
            "λ can be compared only within one method." * several,
            *(f"The method is {name}." for name in methods if not several),
            "† The holdout is too small to confirm this limit, so the aim leaves less room."
            * any(not rows[index]["confirmable"] for index in shown),
        ]
        return Table(
            "What other limits would take",
            [*(name for name, _ in self.stops[0].steps), "Cost"],
            [self._table_row(rows[index], named=several) for index in shown],
            " ".join(filter(None, notes)),
        )

    def _table_row(self, row: Json, *, named: bool) -> Row:
        utility, predicted = self._view.utility, row["predicted"]
        limit, aim, *cells = (cell for _, cell in self._steps(row))
        chosen, cost, remark = row["limit"] == self._view.limit, MISSING, ""
        if row["covered"]:
            reference = predicted["utility"] + predicted["utility_cost"]
            cost = utility.change.text(utility.cost(predicted["utility"], reference))
            remark = capital(method(row)) if named and row["lambda"] else ""
        heading = Cell(limit.text + ("" if row["confirmable"] else " †"), "this study" * chosen)
        reach = Cell(aim.text, "" if row["covered"] else "beyond the trials")
        return Row([heading, reach, *cells, cost], chosen, remark)

    def _stop(self, row: Json, arm: tuple[str, str, bool]) -> Stop:
        limit = self._view.metric.unit.chosen(row["limit"])
        panel = self._drawn.index(arm) if arm in self._drawn else None
        return Stop(limit, self._steps(row), " ".join(limit_reading(row, self.level)), panel)

    def _steps(self, row: Json) -> list[tuple[str, Cell]]:
        unit, utility, ends = self._view.metric.unit, self._view.utility, row["intervals"]
        room = "leaves room for chance" if row["confirmable"] else "too little room for chance"
        useful = _span(self._view.shown(ends["utility"] or ()), utility.unit.text)
        return [
            ("Limit", Cell(unit.chosen(row["limit"]), self._origin(row["limit"]))),
            ("Aim", Cell(unit.text(row["aim"], row["limit"]), room)),
            ("CvM cutoff γ", _estimate(row, "gamma")),
            ("Penalty weight λ", _estimate(row, "lambda")),
            (capital(utility.name), Cell(utility.text(row["predicted"]["utility"]), useful)),
        ]

    def _origin(self, limit: float) -> str:
        rule = self._view.result["target"]["rule"]
        if limit != self._view.limit:
            return "not this study's limit"
        if not rule:
            return "set by this study"
        return f"from {rule['title']}" if rule["sets_limit"] else "a choice: the law sets none"

    def _panel(self, curve: Json) -> list[Chart]:
        stops = {
            index: row
            for index, row in enumerate(self._rows)
            if row["covered"] and self._arms[index] == _arm(curve)
        }
        charts = [self._to_cutoff(curve), self._to_weight(curve), self._to_utility(curve)]
        for index, row in stops.items():
            gamma, strength, ends = row["gamma"], row["lambda"], row["intervals"]
            useful = self._view.utility.shown(row["predicted"]["utility"])
            reached = row["predicted"]["metric"]
            places = [
                ((gamma, reached), [(end, -math.inf) for end in ends["gamma"] or ()]),
                ((strength, gamma), [(end, -math.inf) for end in ends["lambda"] or ()]),
                (
                    (strength, useful),
                    [(0.0, end) for end in self._view.shown(ends["utility"] or ())],
                ),
            ]
            for chart, (at, bar) in zip(charts, places, strict=True):
                chart.cursor(index, at, bar, shown=index == self.own)
        return charts

    def _to_cutoff(self, curve: Json) -> Chart:
        view, fit, points = self._view, curve["fit"], curve["points"]
        low, high = curve["bands"]["metric"]
        chart = Chart(
            "From the aim to the cutoff γ",
            _cvm_axis(curve),
            view.metric_axis([*column(points, "metric"), *low, *high]),
            "The target is on CvM itself, so γ is the aim." if view.key == "cvm" else "",
        )
        chart.shade([-math.inf, math.inf], [view.parity, fit["metric"][-1]], "Beyond the fit")
        self._draw(chart, curve, "cvm", "metric")
        return chart

    def _to_weight(self, curve: Json) -> Chart:
        chart = Chart("From γ to the penalty weight λ", _weight_axis(curve), _cvm_axis(curve))
        _shade_weights(chart, curve)
        self._draw(chart, curve, "lambda", "cvm")
        return chart

    def _to_utility(self, curve: Json) -> Chart:
        view, (low, high) = self._view, curve["bands"]["utility"]
        axis = view.utility_axis(view.shown([*column(curve["points"], "utility"), *low, *high]))
        chart = Chart(f"From λ to {view.utility.name}", _weight_axis(curve), axis)
        _shade_weights(chart, curve)
        self._draw(chart, curve, "lambda", "utility")
        return chart

    def _draw(self, chart: Chart, curve: Json, x: str, y: str) -> None:
        shown = self._view.shown if y == "utility" else list
        fit, (origin, *points), (low, high) = curve["fit"], curve["points"], curve["bands"][y]
        chart.band(fit[x], shown(low), shown(high), TRIAL, f"Fit, {self.level} band")
        chart.line(fit[x], shown(fit[y]), TRIAL, f"Fit, {self.level} band")
        tips = self._view.tips(points)
        chart.points(column(points, x), shown(column(points, y)), TRIAL, "Trial", tips)
        chart.mark(origin[x], shown([origin[y]])[0], BASELINE, "No penalty")


def _estimate(row: Json, key: str) -> Cell:
    return Cell(significant(row[key]), _span(row["intervals"][key], significant))


def _span(ends: list[float] | None, text: Format) -> str:
    return interval(ends, text) if ends and text(ends[0]) != text(ends[1]) else ""


def _cvm_axis(curve: Json) -> Axis:
    return Axis.square_root("CvM", column(curve["points"], "cvm"))


def _weight_axis(curve: Json) -> Axis:
    weights = column(curve["points"], "lambda")
    return Axis.logarithmic("λ", [*weights, _BEYOND * max(weights)])


def _shade_weights(chart: Chart, curve: Json) -> None:
    """Hatch the weights between 0 and the weakest trial, and those past the strongest."""
    weights = [weight for weight in column(curve["points"], "lambda") if weight > 0] or [0.0]
    for span in ([0.0, min(weights)], [max(weights), math.inf]):
        chart.shade(span, [-math.inf, math.inf], "No trials")
