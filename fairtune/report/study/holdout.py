"""What the baseline, the delivered model and the incumbent do on the holdout."""

from dataclasses import dataclass

from fairtune.metrics import METRICS
from fairtune.report.charts import BASELINE, DELIVERED, Chart, Dot, DotPlot
from fairtune.report.groups import INCUMBENT, Attribute, attributes, density_chart
from fairtune.report.html_table import Cell, Row, Table
from fairtune.report.numbers import capital, fixed, listing, percent, quoted, significant
from fairtune.report.study.view import View
from fairtune.report.terms import METRIC_TERMS
from fairtune.types import Json

_DIRECTIONS = {True: "higher is better", False: "lower is better", None: ""}


@dataclass(frozen=True)
class GroupSection:
    attribute: Attribute
    #: Holdout rows that are in none of the groups.
    unknown: int
    #: Which groups' selection rates fell.
    change: str
    densities: list[Chart]


def gauge(view: View) -> DotPlot | None:
    """Return the first screen's chart: each model's figure beside the limit."""
    rows = {}
    for name, model in _with_incumbent(view).items():
        value, ends = model["holdout"].get(view.key), None
        if model.get("bound") is not None:
            ends = [model["opposite_bound"], model["bound"]]
        style = {"Baseline": BASELINE, "Delivered": DELIVERED}.get(name, INCUMBENT)
        if value is not None:
            rows[name] = Dot(value, ends, style, view.figure(value))
    if not rows:
        return None
    reach = [end for dot in rows.values() for end in (dot.value, *(dot.ends or ()))]
    barred = "The bar is the range that chance allows. " * any(dot.ends for dot in rows.values())
    return DotPlot(
        f"{capital(view.metric.name)} on the holdout",
        view.metric_axis([view.limit, *reach]),
        [(name, [dot]) for name, dot in rows.items()],
        f"{barred}{'Right' if view.metric.floor else 'Left'} of the line is within the limit.",
        (view.limit, view.limit_label),
    )


def _with_incumbent(view: View) -> dict[str, Json]:
    incumbent = view.result["incumbent"]
    return ({"In use today": incumbent} if incumbent else {}) | view.models


def _ratio_limit(view: View) -> float | None:
    return view.limit if view.key == "impact_ratio" else None


def group_sections(view: View) -> list[GroupSection]:
    tables = {name: model["groups"] for name, model in _with_incumbent(view).items()}
    holdout, sections = view.result["data"]["parts"]["holdout"], []
    for attribute in attributes(tables, limit=_ratio_limit(view)):
        known = sum(map(attribute.size, attribute.groups))
        charts = [
            density_chart(
                f"{name}: {title}", model["densities"], attribute, rows, model["threshold"]
            )
            for rows, title in (("all", "all rows"), ("favourable", "truly favourable rows"))
            for name, model in view.models.items()
        ]
        sections.append(
            GroupSection(attribute, holdout - known, _change(attribute), list(filter(None, charts)))
        )
    return sections


def scoring_tables(view: View) -> list[Attribute]:
    """Return the groups by their share of scores above the holdout's median, where a rule asks."""
    tables = {name: model.get("scoring_groups", []) for name, model in view.models.items()}
    return attributes(tables, limit=_ratio_limit(view), rate_title="Scoring rate")


def _change(attribute: Attribute) -> str:
    if not {"Baseline", "Delivered"} <= set(attribute.models):
        return ""
    rates = {
        group: (rows["Baseline"]["selection_rate"], rows["Delivered"]["selection_rate"])
        for group, rows in attribute.groups.items()
    }
    known = {group: pair for group, pair in rates.items() if None not in pair}
    moved = sorted(known.items(), key=lambda item: -abs(item[1][1] - item[1][0]))
    told = [(b - a, f"{quoted(group)} ({percent(a)} to {percent(b)})") for group, (a, b) in moved]
    fell, rose = ([text for change, text in told if sign * change > 0] for sign in (-1, 1))
    return (
        f"Against the baseline, the selection rate fell for {listing(fell) or 'no group'}. "
        f"It rose for {listing(rose, 3) or 'none'}."
    )


def attribute_table(view: View) -> Table | None:
    """Return the delivered model's figure and bound for each attribute, if there are several."""
    figures = view.selected["by_attribute"] if view.selected else {}
    if len(figures) < 2:
        return None
    rows = [
        Row(
            [
                name,
                _pair(one["worst_pair"]),
                view.figure(one["value"]),
                Cell(view.figure(one["bound"]), _other_pair(one)),
            ]
        )
        for name, one in figures.items()
    ]
    columns = ["Attribute", "Furthest apart", capital(view.metric.short), "Bound"]
    note = "The verdict rests on the worst of them."
    return Table("The delivered model, attribute by attribute", columns, rows, note, left=2)


def _pair(groups: list[str] | None) -> str:
    return listing([quoted(group) for group in groups or ()])


def _other_pair(figures: Json) -> str:
    differs = figures["bound_pair"] and figures["bound_pair"] != figures["worst_pair"]
    return "set by another pair" if differs else ""


def other_measures(view: View) -> Table:
    """Return the metrics that a target can be set on, before and after."""
    models, rows = view.models, []
    for key, metric in METRIC_TERMS.items():
        if key not in view.baseline["holdout"]:
            continue
        values = [model["holdout"][key] for model in models.values()]
        cells = [Cell(metric.unit.text(v, view.limit if key == view.key else None)) for v in values]
        if len(values) == 2:
            same = None in values or cells[0] == cells[1]
            worse = not same and (values[1] < values[0]) == metric.floor
            cells.append(Cell("–" if same else "Worse" if worse else "Better", flagged=worse))
        rows.append(Row([capital(metric.name), *cells], chosen=key == view.key))
    columns = ["Measure", *models, *["Change"] * (len(models) == 2)]
    note = "The marked row is the target. For the others, a small change may be chance."
    return Table("Other measures of fairness, on the holdout", columns, rows, note)


def all_figures(view: View) -> Table:
    parts = {
        f"{name}, {part}": model[part]
        for name, model in _with_incumbent(view).items()
        for part in ("validation", "holdout")
        if part in model
    }
    rows = []
    for key, about in METRICS.items():
        if key in view.baseline["holdout"]:
            limit = view.limit if key == view.key else None
            small = ", ".join(filter(None, [key, _DIRECTIONS[about.higher_is_better]]))
            cells = [_raw(figures.get(key), limit) for figures in parts.values()]
            rows.append(Row([Cell(about.title, small), *cells], chosen=key == view.key))
    note = "On the scale of result.json. With several attributes, each is the worst over them."
    return Table("Every figure measured", ["Measure", *parts], rows, note)


def _raw(value: float | None, limit: float | None) -> str:
    if value is None:
        return "undefined"
    return significant(value, 5) if abs(value) >= 10 else fixed(value, 4, limit=limit)
