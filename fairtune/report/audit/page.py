"""An audit as one HTML file that works offline."""

from fairtune.files import to_json
from fairtune.report.audit.tables import category_table, metric_table, ratio_limit
from fairtune.report.audit.verdict import AuditAnswer, category_name, rate_title
from fairtune.report.groups import Attribute, attributes
from fairtune.report.html_table import Cell
from fairtune.report.numbers import plural
from fairtune.report.page import render_page
from fairtune.report.terms import METRIC_TERMS
from fairtune.spec.rules import RULES
from fairtune.types import Json


class _OfDecisions(Attribute):
    """An attribute without its mean score, which for decisions only repeats the selection rate."""

    @property
    def columns(self) -> list[str]:
        return [title for title in super().columns if title != "Mean score"]

    def cells(self, row: Json) -> list[Cell]:
        return super().cells(row)[: len(self.columns)]


def _attributes(audit: Json, groups: list[Json]) -> list[Attribute]:
    arranged = attributes({"": groups}, limit=ratio_limit(audit), rate_title=rate_title(audit))
    if audit["selection"]["kind"] == "decision":
        return [_OfDecisions(**vars(attribute)) for attribute in arranged]
    return arranged


def audit_html(audit: Json) -> str:
    """Return the page for the content of ``audit.json``."""
    categories = [
        (category_name(part["category"]), part, _attributes(audit, part["groups"]))
        for part in audit["categories"] or ()
    ]
    return render_page(
        "audit.html",
        audit=audit,
        answer=AuditAnswer(audit),
        metric=METRIC_TERMS[audit["target"]["metric"]],
        rule=RULES.get(audit["target"]["rule"]),
        attributes=_attributes(audit, audit["groups"]),
        categories=categories,
        category_table=category_table(audit) if categories else None,
        metric_table=metric_table(audit),
        record=_record(audit),
    )


def _record(audit: Json) -> list[tuple[str, str | None]]:
    record, rule = audit["record"], RULES.get(audit["target"]["rule"])
    files = [
        ("File", f"{file['name']}, {plural(file['rows'], 'row')}, SHA-256 {file['sha256']}")
        for file in record["files"]
    ]
    settings = [(key, to_json(value, indent=None)) for key, value in record["settings"].items()]
    return [
        ("Date of the audit", record["date"]),
        ("Source of the data", record["source"] or "Not stated"),
        ("Period of the data", record["period"] or "Not stated"),
        ("Rule", rule.source if rule else None),
        *files,
        *(("Left out", f"{plural(n, 'row')}: {reason}") for reason, n in record["dropped"].items()),
        ("Weights", record["weight"]),
        *((f"Setting: {key}", value) for key, value in settings),
    ]
