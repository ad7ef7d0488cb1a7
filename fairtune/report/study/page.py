"""``report.html``: a study's result as one page."""

from fairtune.report.numbers import capital, level
from fairtune.report.page import render_page
from fairtune.report.study import holdout
from fairtune.report.study.calibration import Chain
from fairtune.report.study.cautions import cautions
from fairtune.report.study.provenance import moment, record
from fairtune.report.study.search import Search
from fairtune.report.study.trade_off import trade_off_charts
from fairtune.report.study.verdict import Answer
from fairtune.report.study.view import View
from fairtune.types import Json


def render_report(result: Json) -> str:
    """Return the report for the content of ``result.json``, as one HTML file that works offline."""
    view = View(result)
    return render_page(
        "study/report.html",
        result=result,
        view=view,
        date=moment(result["record"]["finished_at"]),
        answer=Answer(result),
        cautions=cautions(view),
        tiles=_tiles(view),
        gauge=holdout.gauge(view),
        chain=Chain(view),
        trade_off=trade_off_charts(view),
        by_attribute=holdout.attribute_table(view),
        sections=holdout.group_sections(view),
        scoring=holdout.scoring_tables(view),
        search=Search(view),
        record=record(view),
        all_figures=holdout.all_figures(view),
        other_measures=holdout.other_measures(view),
    )


def _tiles(view: View) -> list[tuple[str, str, str]]:
    """Return the three figures of the first screen, each with its name and its small print."""
    if not (selected := view.selected):
        return []
    metric, utility, useful = view.metric, view.utility, selected["against_baseline"]["utility"]
    limit = f"the target is {metric.at_most} {metric.unit.chosen(view.limit)}"
    sure = f"the bound in a test at {level(view.result['target']['confidence'])} confidence"
    bound = ("At worst, allowing for chance", view.figure(selected["bound"]), sure)
    if selected["bound"] is None:
        bound = ("Allowing for chance", "Not tested", "there is no bound")
    elif view.result["verdict"] == "not_met":
        bound = ("At best, allowing for chance", view.figure(selected["opposite_bound"]), sure)
    tiles = [(capital(metric.short), view.figure(selected["holdout"][view.key]), limit), bound]
    if useful["difference"] is None:
        return tiles
    cost = utility.cost(useful["first"], useful["second"])
    change = f"from {utility.text(useful['second'])} to {utility.text(useful['first'])}"
    name = f"{'Gain' if cost < 0 else 'Cost'} in {utility.name}"
    if not cost:
        return [*tiles, (name, "None", f"{utility.text(useful['first'])}, as for the baseline")]
    return [*tiles, (name, utility.change.text(abs(cost), 0), change)]
