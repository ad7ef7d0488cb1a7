"""An explanation on its own: ``explain.html``, and the terminal's tables."""

from fairtune.report.explanation.view import ExplanationView
from fairtune.report.html_table import Table
from fairtune.report.page import render_page
from fairtune.results.explanation import ExplainedModel


def _view(result: ExplainedModel) -> ExplanationView:
    return ExplanationView(
        result, {"baseline": "baseline", "incumbent": "incumbent", "model": "model"}
    )


def render_explanation(result: ExplainedModel) -> str:
    return render_page("explain.html", result=result, explanation=_view(result))


def findings(result: ExplainedModel) -> list[str]:
    view = _view(result)
    return [*map(view.finding, result.attributes), *filter(None, [view.refusal])]


def tables(result: ExplainedModel) -> list[Table]:
    view = _view(result)
    calibration = [view.calibration_table()] if "model" in result.calibration else []
    return [*map(view.share_table, result.attributes), *view.swap_tables(), *calibration]
