"""The page's charts of trade-offs and of training."""

from collections.abc import Sequence
from itertools import product

from fairtune.report.axes import Axis
from fairtune.report.charts import (
    BASELINE,
    COLLAPSED,
    DELIVERED,
    FAINT,
    TRIAL,
    Chart,
    Dot,
    DotPlot,
    Style,
    series,
)
from fairtune.report.compare.reading import Reading, figure, mean, short
from fairtune.report.numbers import capital, exact
from fairtune.report.terms import UTILITY_TERMS
from fairtune.types import Json

#: The most methods in one chart: as many as there are colours.
_MOST_SERIES = 6
_UNPENALISED = Style("ink d5")


def _axis(name: str, values: Sequence[float | None]) -> Axis:
    return Axis.linear(capital(short(name)), values)


def _handfuls(labels: Sequence[str]) -> list[Sequence[str]]:
    """Divide the methods evenly among as few charts as will hold them."""
    charts = -(-len(labels) // _MOST_SERIES)
    cuts = [len(labels) * index // charts for index in range(charts)] + [len(labels)]
    return [labels[cuts[index] : cuts[index + 1]] for index in range(charts)]


def chosen_plots(reading: Reading) -> list[DotPlot]:
    """Return the main table's utility and target metric, each with one sd to either side."""
    plots = []
    for name in (reading.utility, reading.metric):
        limit = reading.target.limit if name == reading.metric else None
        rows, ends = [], [limit]
        for row in (row for row in reading.result["table"] if name in row["figures"]):
            centre, sd = row["figures"][name]["mean"], row["figures"][name]["sd"] or 0.0
            style = DELIVERED if row["method"] in reading.penalised else BASELINE
            dot = Dot(centre, [centre - sd, centre + sd], style, figure(name, centre, limit))
            rows.append((row["method"], [dot]))
            ends += [centre - sd, centre + sd]
        if rows:
            rule = None if limit is None else (limit, "Limit")
            title = f"{capital(short(name))} of the chosen models"
            plots.append(DotPlot(title, _axis(name, ends), rows, rule=rule))
    return plots


def _plane(reading: Reading, title: str, runs: Sequence[Json], up: str | None = None) -> Chart:
    """Return an empty chart of utility, or of ``up``, against the target metric, for ``runs``."""
    gaps, heights = _columns(reading, runs, up)
    across = _axis(reading.metric, [reading.target.limit, *gaps])
    chart = Chart(title, across, _axis(up or reading.utility, heights))
    chart.rule("Limit", x=reading.target.limit)
    return chart


def _columns(
    reading: Reading, rows: Sequence[Json], up: str | None = None
) -> tuple[list[float], list[float]]:
    return [row[reading.metric] for row in rows], [row[up or reading.utility] for row in rows]


def _means(reading: Reading, label: str) -> list[Json]:
    """Return a method's curve from no penalty onwards, where no model collapsed."""
    rows = reading.of("curves", reading.methods[label]["baseline"]) + reading.of("curves", label)
    return [
        {name: mean(row, name) for name in reading.headline} | {"lambda": row["lambda"]}
        for row in rows
        if not row["collapsed"]
    ]


def overviews(reading: Reading) -> list[Chart]:
    """Return the methods' mean curves together: of utility, and of another fairness metric."""
    curves = {label: _means(reading, label) for label in reading.penalised}
    every, charts = [row for curve in curves.values() for row in curve], []
    for labels, up in product(_handfuls(reading.penalised), (reading.utility, reading.second)):
        chart = _plane(reading, f"Mean {short(up)} at each λ", every, up)
        for index, label in enumerate(labels):
            tips = [f"{label}, λ = {exact(row['lambda'])}" for row in curves[label]]
            chart.line(*_columns(reading, curves[label], up), series(index), label)
            chart.points(*_columns(reading, curves[label], up), series(index), label, tips)
        starts = [row for label in labels for row in curves[label] if not row["lambda"]]
        chart.points(*_columns(reading, starts, up), BASELINE, "No penalty")
        charts.append(chart)
    return _drawn(charts)


def trade_offs(reading: Reading) -> list[Chart]:
    """Return a chart for each method with every one of its models, all on the same axes."""
    charts = []
    for label in reading.penalised:
        chart = _plane(reading, reading.name(label), reading.result["runs"])
        chart.line(*_columns(reading, _means(reading, label)), TRIAL, "Mean")
        own = reading.of("runs", label)
        for name, style, runs in (
            ("No penalty", BASELINE, reading.of("runs", reading.methods[label]["baseline"])),
            ("A model", FAINT, [run for run in own if not run["collapsed"] and not run["chosen"]]),
            ("Collapsed", COLLAPSED, [run for run in own if run["collapsed"]]),
            ("Chosen", DELIVERED, [run for run in own if run["chosen"]]),
        ):
            tips = [f"λ = {exact(run['lambda'])}, split {run['split']}" for run in runs]
            chart.points(*_columns(reading, runs), style, name, tips)
        charts.append(chart)
    return _drawn(charts)


def _histories(reading: Reading) -> dict[str, Json]:
    """Return each chosen model's validation figures by epoch, with its utility as it is shown."""
    stored, histories = reading.result["utility"], {}
    for picture in reading.result["pictures"]:
        if columns := picture["epochs"]:
            root = UTILITY_TERMS[stored].shown if reading.utility != stored else float
            histories[picture["method"]] = columns | {
                reading.utility: [*map(root, columns[stored])]
            }
    return histories


def epoch_charts(reading: Reading) -> list[Chart]:
    histories, charts = _histories(reading), []
    rivals = [label for label in reading.penalised if label in histories]
    for labels in _handfuls(rivals) or [[]]:
        styles = {label: series(index) for index, label in enumerate(labels)}
        baselines = {reading.methods[label]["baseline"] for label in labels or histories}
        styles = dict.fromkeys(sorted(baselines & histories.keys()), _UNPENALISED) | styles
        for name in (reading.utility, reading.metric, reading.second):
            epochs = [1, *(histories[label]["epoch"][-1] for label in styles)]
            values = [value for history in histories.values() for value in history[name]]
            title = f"{capital(short(name))} by epoch"
            chart = Chart(title, Axis.linear("Epoch", [0, *epochs]), _axis(name, values))
            for label, style in styles.items():
                epoch, column = histories[label]["epoch"], histories[label][name]
                chart.line(epoch, column, style, label)
                chart.points(epoch[-1:], column[-1:], style, label)
            chart.rule("Limit", y=reading.target.limit if name == reading.metric else None)
            charts.append(chart)
    return _drawn(charts)


def paths(reading: Reading) -> list[Chart]:
    """Return, for the methods that fine-tune an unpenalised model, where each epoch took it."""
    histories, walks = _histories(reading), {}
    for label in (label for label in reading.penalised if label in histories):
        history, method = histories[label], reading.methods[label]
        epochs = zip(*history.values(), strict=True)
        walk = [dict(zip(history, values, strict=True)) for values in epochs]
        first = [run for run in reading.of("runs", method["baseline"]) if run["split"] == 0]
        if plain := sum(
            not step["lambda"] for step in walk[: method["params"].get("plain_epochs")]
        ):
            walks[label] = walk[plain - 1 :]
        elif method["params"].get("start") == "baseline" and first:
            start = dict(first[0]["validation"], epoch=0, **{"lambda": 0})
            if reading.utility == "rmse":
                start["rmse"] = UTILITY_TERMS["neg_mse"].shown(start["neg_mse"])
            walks[label] = [start, *walk]
    every, charts = [step for walk in walks.values() for step in walk], []
    for label, walk in walks.items():
        chart = _plane(reading, reading.name(label), every)
        tips = [f"Epoch {step['epoch']}, λ = {step['lambda']:.3g}" for step in walk]
        chart.line(*_columns(reading, walk), TRIAL)
        chart.points(*_columns(reading, walk), TRIAL, "An epoch", tips)
        for step, style in ((walk[0], BASELINE), (walk[-1], DELIVERED)):
            text = f"λ = {exact(step['lambda'])}"
            chart.mark(step[reading.metric], step[reading.utility], style, text)
        charts.append(chart)
    return _drawn(charts)


def _drawn(charts: list[Chart]) -> list[Chart]:
    """Leave out the charts whose figures are all undefined."""
    return [chart for chart in charts if any(layer["kind"] == "points" for layer in chart.layers)]
