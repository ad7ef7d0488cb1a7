"""What the search tried, and why it delivered the model that it did."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import fmean

from fairtune.report.axes import Axis
from fairtune.report.charts import COLLAPSED, TRIAL, Chart, series
from fairtune.report.html_table import Cell, Row, Table
from fairtune.report.numbers import MISSING, capital, count, interval, percent, plural, significant
from fairtune.report.study.trade_off import mark_models, plot
from fairtune.report.study.view import View, column, trial_name
from fairtune.report.terms import method
from fairtune.types import Json

_BINS = 8
_SMOOTHINGS = {"epsilon": "the smoothing ε", "bandwidth": "the kernel's bandwidth"}


class Search:
    def __init__(self, view: View) -> None:
        self._view, self._result = view, view.result
        self._penalised = [trial for trial in view.trials if trial["stage"] != "baseline"]
        self._methods = list(dict.fromkeys(map(method, self._penalised)))
        #: The method that the constrained stage went on with.
        self.method = method(self._result["search"])

    @property
    def charts(self) -> list[Chart]:
        view, sweep = self._view, self._stage("sweep")
        weights = Axis.logarithmic("λ", column(sweep, "lambda"))
        cvms = Axis.square_root("CvM", column(sweep, "cvm"))
        utilities = view.utility_axis(view.shown(column(sweep, "utility")))
        by_cvm = Chart("The sweep: CvM against λ", weights, cvms)
        by_utility = Chart(f"The sweep: {view.utility.name} against λ", weights, utilities)
        self._by_method(by_cvm, sweep, lambda t: (t["lambda"], t["cvm"]))
        self._by_method(
            by_utility, sweep, lambda t: (t["lambda"], view.utility.shown(t["utility"]))
        )
        charts = [by_cvm, by_utility, *map(self._smoothing, _SMOOTHINGS), self._around_cutoff()]
        return [chart for chart in charts if chart.has_points]

    @property
    def bins(self) -> Table | None:
        """The usable trials of the chosen method in order of λ, in bins of equal size."""
        usable = [t for t in self._penalised if not t["collapsed"] and method(t) == self.method]
        usable.sort(key=lambda trial: trial["lambda"])
        if not usable:
            return None
        bins = min(_BINS, len(usable))
        cuts = [len(usable) * index // bins for index in range(bins + 1)]
        view = self._view
        return Table(
            f"The figures over λ: {self.method}",
            [
                "λ",
                "Trials",
                capital(view.utility.name),
                capital(view.metric.short),
                "Dependence (CvM)",
            ],
            [self._bin(usable[start:end]) for start, end in pairwise(cuts)],
            "Means on the validation rows, with the lowest and the highest beneath, for the "
            "sweep's and the constrained stage's trials that did not collapse.",
        )

    @property
    def candidates(self) -> Table | None:
        view, candidates = self._view, self._result["candidates"]
        if not candidates:
            return None
        short = capital(view.metric.short)
        columns = ["Candidate", "λ", f"{capital(view.utility.name)}, validation"]
        columns += [
            f"{short}, validation",
            "Forecast to pass",
            f"{short}, holdout",
            "Bound",
            "Test",
        ]
        return Table(
            "The candidates, in the order fixed before the holdout was read",
            columns,
            [self._candidate(order, one) for order, one in enumerate(candidates, 1)],
            f"A candidate passes when its bound is {view.metric.at_most} "
            f"{view.metric.unit.chosen(view.limit)}. Testing stops at the first that does not.",
        )

    @property
    def why(self) -> str:
        selected, candidates = self._view.selected, self._result["candidates"]
        if not selected:
            return "No trial gave a usable model, so there was nothing to test or to deliver."
        name = capital(trial_name(selected))
        if not candidates:
            return (
                "No model was within the limit on the validation rows, so none was tested. "
                f"{name} is delivered because it came closest."
            )
        passed = sum(bool(one["holdout"] and one["holdout"]["passed"]) for one in candidates)
        if not passed:
            return (
                f"{name} was the first candidate. It did not pass, and is delivered with the "
                "verdict of its own test: trying another would void the guarantee."
            )
        if len(candidates) == 1:
            return f"{name} was the only candidate, and it passed."
        ending = "" if passed == len(candidates) else " The next one did not, which ended the test."
        return (
            f"{passed} of {plural(len(candidates), 'candidate')} passed.{ending} {name} is "
            "delivered because, of those that passed, it is the most useful on validation."
        )

    def _stage(self, stage: str) -> list[Json]:
        return [trial for trial in self._penalised if trial["stage"] == stage]

    def _by_method(
        self, chart: Chart, trials: Sequence[Json], at: Callable[[Json], tuple[float, float]]
    ) -> None:
        usable = [trial for trial in trials if not trial["collapsed"]]
        sets = [
            (capital(name), series(index), [t for t in usable if method(t) == name])
            for index, name in enumerate(self._methods)
        ]
        for name, style, some in [
            *sets,
            ("Collapsed", COLLAPSED, [t for t in trials if t["collapsed"]]),
        ]:
            xs, ys = [at(trial)[0] for trial in some], [at(trial)[1] for trial in some]
            chart.points(xs, ys, style, name, self._view.tips(some))

    def _smoothing(self, key: str) -> Chart:
        trials = [t for t in self._penalised if isinstance(t["params"].get(key), float)]
        chart = Chart(
            f"CvM against {_SMOOTHINGS[key]}",
            Axis.logarithmic(
                "ε" if key == "epsilon" else "Bandwidth", (t["params"][key] for t in trials)
            ),
            Axis.square_root("CvM", column(trials, "cvm")),
            "These trials differ in λ too.",
        )
        self._by_method(chart, trials, lambda trial: (trial["params"][key], trial["cvm"]))
        return chart

    def _around_cutoff(self) -> Chart:
        view, trials, gamma = (
            self._view,
            self._stage("constrained"),
            self._result["search"]["gamma"],
        )
        chart = Chart(
            "The constrained trials, around the cutoff",
            Axis.linear("c", [0, gamma, *column(trials, "c")]),
            view.utility_axis(view.shown(column(trials, "utility"))),
            "c is the validation CvM or, if larger, the target metric in the same units.",
        )
        chart.rule(f"γ = {significant(gamma)}", x=gamma)
        plot(view, chart, [t for t in trials if not t["collapsed"]], "c", TRIAL, "Trial")
        plot(view, chart, [t for t in trials if t["collapsed"]], "c", COLLAPSED, "Collapsed")
        mark_models(view, chart, trials, "c")
        return chart

    def _bin(self, trials: Sequence[Json]) -> Row:
        view = self._view
        weights = dict.fromkeys(significant(trial["lambda"]) for trial in (trials[0], trials[-1]))
        return Row(
            [
                " to ".join(weights),
                count(len(trials)),
                _mean(view.shown(column(trials, "utility")), view.utility.unit.text),
                _mean(column(trials, "metric"), view.figure),
                _mean(column(trials, "cvm"), significant),
            ]
        )

    def _candidate(self, order: int, candidate: Json) -> Row:
        view, test = self._view, candidate["holdout"]
        outcome = "Not reached" if not test else "Passed" if test["passed"] else "Did not pass"
        cells = [
            Cell(f"{order}. {capital(trial_name(candidate))}", method(candidate)),
            Cell(significant(candidate["lambda"])),
            Cell(view.utility.text(candidate["validation"]["utility"])),
            Cell(view.figure(candidate["validation"]["metric"])),
            Cell(percent(candidate["chance"], 0)),
            *(Cell(view.figure(test[key]) if test else MISSING) for key in ("value", "bound")),
            Cell(outcome, "delivered" if candidate["delivered"] else ""),
        ]
        return Row(cells, candidate["delivered"])


def _mean(values: Sequence[float | None], text: Callable[[float | None], str]) -> Cell:
    known = [value for value in values if value is not None]
    if not known:
        return Cell(MISSING)
    return Cell(text(fmean(known)), interval([min(known), max(known)], text) if known[1:] else "")
