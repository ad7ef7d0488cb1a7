"""Utility against fairness, for every trial."""

from collections.abc import Sequence

from fairtune.report.axes import Axis
from fairtune.report.charts import BASELINE, COLLAPSED, DELIVERED, FAINT, TRIAL, Chart, Style
from fairtune.report.numbers import capital, significant
from fairtune.report.study.view import View, column, same_trial
from fairtune.types import Json


def frontier(trials: Sequence[Json], key: str, *, floor: bool = False) -> list[Json]:
    """Return, fairest first, the usable trials that no other beats on ``key`` and on utility."""
    usable = [trial for trial in trials if not trial["collapsed"] and trial[key] is not None]
    best: list[Json] = []
    for trial in sorted(usable, key=lambda t: (-t[key] if floor else t[key], -t["utility"])):
        if not best or trial["utility"] > best[-1]["utility"]:
            best.append(trial)
    return best


def trade_off_charts(view: View) -> list[Chart]:
    axis = view.metric_axis([view.limit, *column(view.trials, "metric")])
    by_metric = _chart(view, "metric", f"the {view.metric.short}", axis)
    by_metric.rule(view.limit_label, x=view.limit)
    gamma = view.result["search"]["gamma"]
    axis = Axis.square_root("CvM", [gamma, *column(view.trials, "cvm")])
    by_cvm = _chart(view, "cvm", "CvM", axis)
    by_cvm.rule(f"γ = {significant(gamma)}", x=gamma)
    charts = [by_metric] if view.key == "cvm" else [by_metric, by_cvm]
    return [chart for chart in charts if chart.has_points]


def plot(
    view: View, chart: Chart, trials: Sequence[Json], key: str, style: Style, name: str
) -> None:
    """Add trials to a chart of utility against ``key``."""
    useful = view.shown(column(trials, "utility"))
    chart.points(column(trials, key), useful, style, name, view.tips(trials))


def mark_models(view: View, chart: Chart, trials: Sequence[Json], key: str) -> None:
    """Label the baseline and the delivered model, if they are among ``trials``."""
    for name, model in view.models.items():
        style = BASELINE if name == "Baseline" else DELIVERED
        for trial in trials:
            if same_trial(trial, model):
                chart.mark(trial[key], view.utility.shown(trial["utility"]), style, name)


def _chart(view: View, key: str, name: str, axis: Axis) -> Chart:
    utilities = view.utility_axis(view.shown(column(view.trials, "utility")))
    chart = Chart(f"{capital(view.utility.name)} against {name}", axis, utilities)
    best = frontier(view.trials, key, floor=key == "metric" and view.metric.floor)
    others = [trial for trial in view.trials if not trial["collapsed"] and trial not in best]
    plot(view, chart, others, key, FAINT, "Other trials")
    plot(view, chart, [t for t in view.trials if t["collapsed"]], key, COLLAPSED, "Collapsed")
    chart.line(column(best, key), view.shown(column(best, "utility")), TRIAL, "Frontier")
    plot(view, chart, best, key, TRIAL, "Frontier")
    mark_models(view, chart, view.trials, key)
    return chart
