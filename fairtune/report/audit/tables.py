"""The tables that an audit's terminal output and its page share."""

from fairtune.metrics import METRICS
from fairtune.report.audit.verdict import category_name
from fairtune.report.html_table import Row, Table
from fairtune.report.numbers import count, fixed, significant
from fairtune.report.terms import METRIC_TERMS, VERDICTS
from fairtune.types import Json


def ratio_limit(audit: Json) -> float | None:
    """Return the limit below which a group's impact ratio is flagged, if there is one."""
    return audit["target"]["limit"] if audit["target"]["metric"] == "impact_ratio" else None


def category_table(audit: Json) -> Table:
    """Return each category's figure, its bound and, with a limit, its verdict."""
    metric, limit = METRIC_TERMS[audit["target"]["metric"]], audit["target"]["limit"]
    judged = limit is not None
    rows = [
        Row(
            [
                category_name(part["category"]),
                count(part["rows"]),
                *(
                    "undefined" if part[key] is None else metric.unit.text(part[key], limit)
                    for key in ("value", "bound")
                ),
                *([VERDICTS[part["verdict"]]] if judged else []),
            ],
            remark=part["reason"] or "",
        )
        for part in audit["categories"]
    ]
    columns = [audit["by"], "Rows", metric.short.capitalize(), "Bound", *["Verdict"] * judged]
    return Table("Each category on its own", columns, rows)


def metric_table(finding: Json) -> Table:
    """Return every metric, with the reason for each that is undefined."""
    rows = [
        Row([METRICS[name].title, name, _figure(value)], remark=finding["undefined"].get(name, ""))
        for name, value in finding["metrics"].items()
    ]
    note = "A gap is between the two groups furthest apart, for the attribute where it is widest."
    return Table("All metrics", ["Metric", "Name", "Value"], rows, note, left=2)


def _figure(value: float | None) -> str:
    if value is None:
        return "undefined"
    return fixed(value, 4) if abs(value) < 10 else significant(value, 4)
