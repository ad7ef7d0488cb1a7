"""A comparison as one HTML file."""

from fairtune.files import to_json
from fairtune.report.compare import curves, pictures, tables, text
from fairtune.report.compare.reading import Reading, short
from fairtune.report.html_table import Row, Table
from fairtune.report.page import render_page
from fairtune.report.terms import METRIC_TERMS
from fairtune.types import Json


def render(result: Json) -> str:
    reading = Reading(result)
    return render_page(
        "compare.html",
        result=result,
        metric=METRIC_TERMS[reading.metric],
        utility=short(reading.utility),
        findings=text.findings(reading),
        rule=text.choice_rule(reading),
        failures=text.failure_lines(result),
        table=tables.main_table(reading),
        other_tables=tables.other_tables(reading),
        strength_tables=[tables.strength_table(reading, label) for label in reading.penalised],
        chosen=curves.chosen_plots(reading),
        overviews=curves.overviews(reading),
        trade_offs=curves.trade_offs(reading),
        epochs=curves.epoch_charts(reading),
        paths=curves.paths(reading),
        heat_maps=pictures.heat_maps(reading),
        densities=pictures.densities(reading, "all"),
        favourable_densities=pictures.densities(reading, "favourable"),
        embeddings=pictures.embeddings(reading),
        landscapes=pictures.landscapes(reading),
        settings=_settings(reading),
    )


def _settings(reading: Reading) -> Table:
    """Return each unpenalised model's hyperparameters, and what each penalty adds."""
    rows = []
    for label, method in reading.methods.items():
        own = method["smoothing"]
        if method["penalty"] == "none":
            own = {"family": method["family"], **method["params"]}
        if own:
            rows.append(
                Row([label, ", ".join(f"{k} = {to_json(v, indent=None)}" for k, v in own.items())])
            )
    note = "A penalised model also has the settings of its unpenalised one."
    return Table("Settings", ["Method", "Values"], rows, note, left=2)
