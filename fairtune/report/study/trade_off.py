"""Charts of trials, and among them that of utility against fairness."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from fairtune.report.axes import Axis
from fairtune.report.charts import COLLAPSED, FAINT, TRIAL, Chart, Style, series
from fairtune.report.groups import model_style
from fairtune.report.numbers import capital, count, sentences, significant
from fairtune.report.study.view import View, same_trial
from fairtune.results.study import TrialRow

#: Reads one figure off a trial.
Figure: TypeAlias = Callable[[TrialRow], float | None]


class TrialChart(Chart):
    """Utility against the figure ``x`` of some trials; or their CvM, if ``of_cvm``."""

    def __init__(
        self,
        view: View,
        title: str,
        trials: Sequence[TrialRow],
        x: Figure,
        axis: Axis,
        *,
        of_cvm: bool = False,
    ) -> None:
        self._view, self._trials, self._x, self._of_cvm = view, trials, x, of_cvm
        _, ys = self.places([*trials, *models_among(view, trials).values()])
        if trials is view.trials and not of_cvm:
            ys += view.shown(one.validation["utility"] for one in view.result.alternatives)
        super().__init__(
            title, axis, Axis.square_root("CvM", ys) if of_cvm else view.utility_axis(ys)
        )

    def places(self, trials: Sequence[TrialRow]) -> tuple[list[float | None], list[float | None]]:
        utilities = self._view.shown(trial.utility for trial in trials)
        return list(map(self._x, trials)), [t.cvm for t in trials] if self._of_cvm else utilities

    def plot(self, trials: Sequence[TrialRow], style: Style, name: str) -> None:
        self.points(*self.places(trials), style, name, self._view.tips(trials))

    def plot_collapsed(self) -> None:
        self.plot([trial for trial in self._trials if trial.collapsed], COLLAPSED, "Collapsed")

    def mark_models(self) -> None:
        """Label the baseline and the delivered model, if they come from these trials."""
        for name, trial in models_among(self._view, self._trials).items():
            for x, y in zip(*self.places([trial]), strict=True):
                self.mark(x, y, model_style(name), name)


def models_among(view: View, trials: Sequence[TrialRow]) -> dict[str, TrialRow]:
    """Return the trials of the baseline and of the delivered model, with those models' figures."""
    found, aim = {}, view.metric.gap(view.result.calibration.aim)
    for name, model in view.models.items():
        figures, own = model.validation, {}
        if (value := figures[view.metric.name]) is not None:
            c = max(figures["cvm"] or 0.0, view.result.search.gamma * view.metric.gap(value) / aim)
            useful = figures[view.result.utility]
            own = {
                "strength": model.strength,
                "utility": useful,
                "metric": value,
                "cvm": figures["cvm"],
                "c": c,
            }
        for trial in (one for one in trials if same_trial(one, model)):
            found[name] = trial.model_copy(update=own)
    return found


def frontier(trials: Sequence[TrialRow], x: Figure, *, floor: bool = False) -> list[TrialRow]:
    """Return, fairest first, the usable trials that no other beats on ``x`` and on utility."""
    usable = [
        (-value if floor else value, -trial.utility, trial)
        for trial in trials
        if not trial.collapsed and trial.utility is not None and (value := x(trial)) is not None
    ]
    best: dict[float, TrialRow] = {}
    for _, loss, trial in sorted(usable, key=lambda entry: entry[:2]):
        if not best or loss < min(best):
            best[loss] = trial
    return list(best.values())


def trade_off_charts(view: View) -> list[TrialChart]:
    line = [one.validation for one in view.result.alternatives]
    values = [one["metric"] for one in line]
    axis = view.metric_axis([view.limit, *values, *(trial.metric for trial in view.trials)])
    by_metric = _chart(
        view, lambda t: t.metric, f"the {view.metric.short}", axis, view.metric.floor
    )
    if len(line) > 1:
        by_metric.line(
            values, view.shown(one["utility"] for one in line), series(1), "Alternatives"
        )
    by_metric.rule(f"Limit {view.limit_text}", x=view.limit)
    gamma = view.result.search.gamma
    axis = Axis.square_root("CvM", [gamma, *(trial.cvm for trial in view.trials)])
    by_cvm = _chart(view, lambda t: t.cvm, "CvM", axis, floor=False)
    by_cvm.rule(f"γ = {significant(gamma)}", x=gamma)
    charts = [by_metric] if view.metric.is_cvm else [by_metric, by_cvm]
    return [chart for chart in charts if chart.has_points]


def trade_off_note(view: View) -> str:
    return sentences(
        f"Each mark is one of the {count(len(view.trials))} trials, measured on the "
        "validation rows. The frontier joins those that no other beats on both counts.",
        "The alternatives are the models that the delivered one was chosen from."
        * (len(view.result.alternatives) > 1),
        "A collapsed model looks fair only because it gives nearly everyone the same answer, and "
        "is never delivered." * any(trial.collapsed for trial in view.trials),
        "A model is not drawn where its figure is undefined."
        * any(None in (trial.metric, trial.cvm) for trial in view.trials),
    )


def _chart(view: View, x: Figure, name: str, axis: Axis, floor: bool) -> TrialChart:
    chart = TrialChart(view, f"{capital(view.utility.name)} against {name}", view.trials, x, axis)
    best = frontier(view.trials, x, floor=floor)
    chart.plot([t for t in view.trials if not t.collapsed and t not in best], FAINT, "Other trials")
    chart.plot_collapsed()
    chart.line(*chart.places(best), TRIAL, "Frontier")
    chart.plot(best, TRIAL, "Frontier")
    chart.mark_models()
    return chart
