"""A comparison as one HTML file."""

from fairtune.files import to_json
from fairtune.report.comparison import curves, means, pictures, summary
from fairtune.report.comparison.view import ComparisonView, short
from fairtune.report.html_table import Row, Table
from fairtune.report.numbers import count, exact, listing, plural, quoted
from fairtune.report.page import render_page
from fairtune.results.comparison import ComparisonResult


def render(result: ComparisonResult) -> str:
    view = ComparisonView(result)
    data, metric = result.data, view.target.kind
    return render_page(
        "compare.html",
        study=result.study,
        sizes=[
            plural(data.rows, "row"),
            plural(len(result.runs), "run"),
            plural(result.splits, "split"),
        ],
        aim=f"the best {short(view.utility)} on {quoted(data.target)} with the {metric.noun} by "
        f"{listing([*map(quoted, data.sensitive)])} {metric.at_most} {exact(result.target.limit)}",
        findings=summary.findings(view),
        repeated=result.splits > 1,
        fixed_split=result.fixed_split,
        given_lambdas=result.lambdas,
        warnings=result.warnings,
        rule=summary.choice_rule(view),
        failures=[summary.failure_line(failure) for failure in result.failures],
        table=means.main_table(view),
        other_tables=means.other_tables(view),
        strength_tables=[means.strength_table(view, label) for label in view.penalised],
        chosen=curves.chosen_plots(view),
        overviews=curves.overviews(view),
        trade_offs=curves.trade_offs(view),
        epochs=curves.epoch_charts(view),
        paths=curves.paths(view),
        heat_maps=pictures.heat_maps(view),
        densities=pictures.densities(view, "all"),
        favourable_densities=pictures.densities(view, "favourable"),
        embeddings=pictures.embeddings(view),
        landscapes=pictures.landscapes(view),
        record=_record(result),
        command=result.record.command,
        settings=_settings(result),
        study_file=result.record.study_file,
    )


def _record(result: ComparisonResult) -> list[tuple[str, str]]:
    looks = (
        f"{count(result.holdout_looks)} so far, {count(result.splits)} of them by this comparison"
    )
    return [
        ("Name in the storage", result.comparison),
        ("Submitted", result.record.submitted_at),
        (
            "Rows in the first split",
            ", ".join(f"{count(n)} {part}" for part, n in result.data.parts),
        ),
        ("Looks at this table's holdout", looks),
        ("Fingerprint of the table", result.data.fingerprint),
        ("Computed by", f"fairtune {result.record.version}"),
    ]


def _settings(result: ComparisonResult) -> Table:
    """Return each unpenalised model's hyperparameters, and what each penalty adds."""
    rows = []
    for method in result.methods:
        own = method.smoothing
        if method.penalty == "none":
            own = {"family": method.family, **method.params}
        if values := ", ".join(f"{k} = {to_json(v, indent=None)}" for k, v in own.items()):
            rows.append(Row([method.method, values]))
    note = "A penalised model also has the settings of its unpenalised one."
    return Table("Settings", ["Method", "Values"], rows, note, left=2)
