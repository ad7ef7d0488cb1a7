"""What the search tried, for the appendix."""

from collections.abc import Callable, Sequence

from fairtune.report.axes import Axis
from fairtune.report.charts import COLLAPSED, Chart, series
from fairtune.report.numbers import capital, exact, plural, sentences, significant
from fairtune.report.study.view import View, method
from fairtune.results.study import TrialRow


class SearchSection:
    def __init__(self, view: View) -> None:
        self._view, self._result = view, view.result
        self._penalised = [trial for trial in view.trials if trial.stage != "baseline"]
        self._methods = list(dict.fromkeys(map(method, view.trials)))
        #: The method that the constrained stage went on with.
        self._method = method(self._result.search)

    @property
    def account(self) -> str:
        stages, search = self._result.stages, self._result.search
        failed = sum(stage.failed for stage in stages.values())
        pruned = sum(stage.pruned for stage in stages.values())
        reused = sum(stage.reused for stage in stages.values())
        source = self._result.record.settings["search"].get("reuse")
        lost = sum(stage.lost for stage in stages.values())
        return sentences(
            f"The search had three stages. {plural(stages['baseline'].finished, 'trial')} looked "
            "for the best model with no penalty.",
            f"A sweep of {plural(stages['sweep'].finished, 'trial')} raised λ to draw the curves.",
            f"Then {plural(stages['constrained'].finished, 'constrained trial')} ({self._method}) "
            f"maximised utility less α · max(0, c − γ), with γ = {significant(search.gamma)} and "
            f"α = {exact(search.alpha)}.",
            None
            if search.trial is None
            else "Each penalised trial is a path of models with a rising λ, and is drawn at its "
            f"best point. Constrained trial {search.trial} did best, so the candidates are from "
            "its path.",
            f"It took {plural(reused, 'trial')} from the study “{source}”, which has the same rows."
            if reused
            else None,
            f"The pruner stopped {plural(pruned, 'trial')} early." if pruned else None,
            f"{plural(failed, 'trial')} gave no model; trials.csv says why." if failed else None,
            f"Workers were lost during {plural(lost, 'attempt')}." if lost else None,
        )

    @property
    def charts(self) -> list[Chart]:
        """Each draws trials on the validation rows, and none shows the delivered model."""
        view, gamma = self._view, self._result.search.gamma
        trials, useful = view.trials, capital(view.utility.name)
        values = view.metric_axis(trial.metric for trial in trials)
        cvms = Axis.square_root("CvM", [gamma, *(trial.cvm for trial in trials)])
        charts = [
            self._chart(f"{useful} against the {view.metric.short}", trials, _metric, values),
            self._chart(f"{useful} against CvM", trials, lambda trial: trial.cvm, cvms),
            self._smoothing("epsilon", "the smoothing ε", "ε"),
            self._smoothing("bandwidth", "the kernel's bandwidth", "Bandwidth"),
        ]
        if charts[1]:
            charts[1].rule(f"γ = {significant(gamma)}", x=gamma)
        return list(filter(None, charts[view.metric.is_cvm :]))

    def _smoothing(self, key: str, name: str, short: str) -> Chart | None:
        trials = [t for t in self._penalised if isinstance(t.params.get(key), float)]
        axis = Axis.logarithmic(short, (trial.params[key] for trial in trials))
        title = f"{capital(self._view.utility.name)} against {name}"
        return self._chart(title, trials, lambda trial: trial.params[key], axis)

    def _chart(
        self,
        title: str,
        trials: Sequence[TrialRow],
        x: Callable[[TrialRow], float | None],
        axis: Axis,
    ) -> Chart | None:
        """Draw the trials' utility by method, unless they all lie at one value of ``x``."""
        view = self._view
        if len({x(trial) for trial in trials} - {None}) < 2:
            return None
        chart = Chart(title, axis, view.utility_axis(view.shown(t.utility for t in trials)))
        for index, name in (*enumerate(self._methods), (None, "collapsed")):
            some = [t for t in trials if name == ("collapsed" if t.collapsed else method(t))]
            style = COLLAPSED if index is None else series(index)
            places = list(map(x, some)), view.shown(trial.utility for trial in some)
            chart.points(*places, style, capital(name), view.tips(some))
        return chart


def _metric(trial: TrialRow) -> float | None:
    return trial.metric
