"""Rule → limit → CvM cutoff γ → λ.

Every stop of the limit control is written into the page, and the script only shows one of them. So
the page computes nothing, and can't disagree with ``fairtune calibrate``.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, product

from fairtune.report.axes import Axis
from fairtune.report.charts import BASELINE, TRIAL, Chart, Values
from fairtune.report.html_table import Cell, Row, Table
from fairtune.report.numbers import capital, level, sentences
from fairtune.report.study.forecast import estimates, expected_cost, forecast
from fairtune.report.study.view import View, method
from fairtune.results.calibration import CalibratedLimit, CalibrationCurve
from fairtune.results.study import ConstrainedSearch

_TABLE_ROWS = 10
#: The axis of λ runs this many times past the last trial, to show where the evidence ends.
_BEYOND = 2.5
_WHOLE_AXIS = (-math.inf, math.inf)


@dataclass(frozen=True)
class Stop:
    """One limit that the control can be set to."""

    limit: str
    #: The name of each step, its figure and the small print under it.
    steps: list[tuple[str, Cell]]
    forecast: str
    #: Which of ``CalibrationSection.panels`` it is read from.
    panel: int | None
    #: Whether the trials reach it.
    covered: bool


@dataclass(frozen=True)
class _Series:
    """One figure of a curve: at its trials, along its fit, and along its band's two edges."""

    points: Values
    fit: Values
    band: Sequence[Values] = ()

    @property
    def extent(self) -> Values:
        return [*self.points, *chain(*self.band)]


def _arm(of: CalibratedLimit | CalibrationCurve | ConstrainedSearch) -> tuple[object, ...]:
    return of.family, of.penalty, of.aside


class CalibrationSection:
    def __init__(self, view: View) -> None:
        self._view, calibration = view, view.result.calibration
        self._rows = sorted(calibration.table, key=lambda row: row.limit)
        self.own = [row.limit for row in self._rows].index(view.limit)
        self.level = level(calibration.interval_level)
        curves = {_arm(curve): curve for curve in calibration.curves}
        # A limit that no curve reaches is shown on the one that the search went on with.
        arms = [_arm(row if row.covered else view.result.search) for row in self._rows]
        drawn = [arm for arm in dict.fromkeys(arms) if arm in curves]
        self.panels = [self._panel(curves[arm]) for arm in drawn]
        self.stops = [
            self._stop(row, drawn.index(arm) if arm in drawn else None)
            for row, arm in zip(self._rows, arms, strict=True)
        ]

    @property
    def table(self) -> Table | None:
        """A few limits, evenly spaced, down to the first that needs no penalty."""
        rows = self._rows[::-1] if self._view.metric.floor else self._rows
        own = rows.index(self._rows[self.own])
        free = next((i for i, row in enumerate(rows) if row.strength == 0), len(rows) - 1)
        step = math.ceil((free + 1) / _TABLE_ROWS)
        shown = sorted({*range(own % step, free, step), free, own})
        covered = [index for index in shown if rows[index].covered]
        if not covered:
            return None
        # Of the limits that are too tight for the trials, the last one says it all.
        shown = [index for index in shown if index >= covered[0] - step or index == own]
        methods = {method(rows[index]) for index in shown if rows[index].strength}
        several = len(methods) > 1
        note = sentences(
            f"Forecasts from the validation rows, with {self.level} intervals.",
            "λ can be compared only within one method." * several,
            *(f"The method is {name}." for name in methods if not several),
            "† The holdout is too small to confirm this limit, so the aim leaves less room."
            * any(not rows[index].confirmable for index in shown),
        )
        return Table(
            "What other limits would take",
            [*(name for name, _ in self.stops[0].steps), "Cost"],
            [self._table_row(rows[index], named=several) for index in shown],
            note,
        )

    def _table_row(self, row: CalibratedLimit, *, named: bool) -> Row:
        limit, aim, *cells = (cell for _, cell in self._steps(row))
        chosen = row.limit == self._view.limit
        heading = Cell(limit.text + ("" if row.confirmable else " †"), "this study" * chosen)
        reach = Cell(aim.text, "" if row.covered else "beyond the trials")
        cost = self._view.utility.change.text(expected_cost(row))
        remark = capital(method(row)) if named and row.strength else ""
        return Row([heading, reach, *cells, cost], chosen, remark)

    def _stop(self, row: CalibratedLimit, panel: int | None) -> Stop:
        words = " ".join(forecast(row, self.level))
        return Stop(self._view.unit.chosen(row.limit), self._steps(row), words, panel, row.covered)

    def _steps(self, row: CalibratedLimit) -> list[tuple[str, Cell]]:
        unit = self._view.unit
        room = "leaves room for chance" if row.confirmable else "too little room for chance"
        return [
            ("Limit", Cell(unit.chosen(row.limit), self._origin(row.limit))),
            ("Aim", Cell(unit.text(row.aim, row.limit), room)),
            *((name, Cell(figure, _wide(span))) for name, figure, span in estimates(row)),
        ]

    def _origin(self, limit: float) -> str:
        if limit != self._view.limit:
            return "not this study's limit"
        if not (rule := self._view.result.target.rule):
            return "set by this study"
        return f"from {rule.title}" if rule.sets_limit else "a choice: the law sets none"

    def _panel(self, curve: CalibrationCurve) -> list[Chart]:
        """Return a curve's three charts, with a crosshair for each limit that is read from it."""
        to_cutoff, to_weight, to_utility = self._charts(curve)
        shown = self._view.utility.shown
        for index, row in enumerate(self._rows):
            gamma, strength, ends = row.gamma, row.strength, row.intervals
            reached, useful = row.predicted.metric, row.predicted.utility
            if gamma is None or strength is None or reached is None or useful is None:
                continue
            for chart, at, bar in (
                (to_cutoff, (gamma, reached), [(end, -math.inf) for end in ends.gamma or ()]),
                (to_weight, (strength, gamma), [(end, -math.inf) for end in ends.strength or ()]),
                (
                    to_utility,
                    (strength, shown(useful)),
                    [(0, shown(e)) for e in ends.utility or ()],
                ),
            ):
                if _arm(row) == _arm(curve):
                    chart.cursor(index, at, bar, shown=index == self.own)
        return [to_cutoff, to_weight, to_utility]

    def _charts(self, curve: CalibrationCurve) -> list[Chart]:
        view, points, fit, bands = self._view, curve.points, curve.fit, curve.bands
        weights = [point.strength for point in points]
        strength = _Series(weights, fit.strength)
        metric = _Series([point.metric for point in points], fit.metric, bands.metric)
        cvm = _Series([point.cvm for point in points], fit.cvm, bands.cvm)
        useful = view.shown(point.utility for point in points)
        utility = _Series(useful, view.shown(fit.utility), list(map(view.shown, bands.utility)))

        cvms = Axis.square_root("CvM", cvm.points)
        lambdas = Axis.logarithmic("λ", [*weights, _BEYOND * max(weights)])
        note = "The target is on CvM itself, so γ is the aim." * view.metric.is_cvm
        charts = [
            Chart("From the aim to the cutoff γ", cvms, view.metric_axis(metric.extent), note),
            Chart("From γ to the penalty weight λ", lambdas, cvms),
            Chart(f"From λ to {view.utility.name}", lambdas, view.utility_axis(utility.extent)),
        ]
        charts[0].shade(_WHOLE_AXIS, [view.parity, fit.metric[-1]], "Beyond the fit")
        tried = [weight for weight in weights if weight > 0] or [0.0]
        for chart, span in product(charts[1:], ([0.0, min(tried)], [max(tried), math.inf])):
            chart.shade(span, _WHOLE_AXIS, "No models")

        name = f"Fit, {self.level} band"
        for chart, x, y in zip(
            charts, (cvm, strength, strength), (metric, cvm, utility), strict=True
        ):
            chart.band(x.fit, y.band[0], y.band[1], TRIAL, name)
            chart.line(x.fit, y.fit, TRIAL, name)
            chart.points(x.points[1:], y.points[1:], TRIAL, "Model", view.tips(points[1:]))
            chart.mark(x.points[0], y.points[0], BASELINE, "No penalty")
        return charts


def _wide(span: str) -> str:
    """Return an interval's text, unless its ends look the same."""
    return span if len(set(span.split(" to "))) > 1 else ""
