"""An audit's cautions."""

from collections.abc import Iterator

from fairtune.metrics.fairness.registry import find_metric
from fairtune.report.cautions import groups
from fairtune.report.names import category_name
from fairtune.report.numbers import quoted
from fairtune.report.terms import unit_of
from fairtune.results.audit import AuditResult, Findings
from fairtune.results.cautions import Caution


def audit_cautions(audit: AuditResult) -> list[Caution]:
    """Return the cautions, the gravest first."""
    target, deciding = audit.target, audit.deciding
    claim = "verdict" if audit.verdict else "figure"
    category = f"of {quoted(category_name(audit.worst_category))}"
    where = category if audit.categories else "at all"
    return [
        *_pooled(audit),
        *groups.excluded(left_out(audit), target.min_group_share, target.rule, claim),
        *groups.empty(deciding.groups, deciding.by_attribute, where),
        *groups.small(deciding.groups, deciding, find_metric(target.metric)),
        *groups.unknown(audit.unknown_by_column, audit.rows),
    ]


def left_out(audit: AuditResult) -> list[groups.LeftOut]:
    parts: list[tuple[str | None, Findings]]
    parts = [(category_name(part.category), part) for part in audit.categories or ()]
    return [
        groups.LeftOut(row.attribute, row.group, row.share, category)
        for category, part in parts or [(None, audit)]
        for row in part.groups
        if row.attribute in part.by_attribute and row.rows and not row.in_target
    ]


def _pooled(audit: AuditResult) -> Iterator[Caution]:
    if audit.pooled and audit.pooled.verdict == "not_met" and audit.verdict != "not_met":
        metric = find_metric(audit.target.metric)
        figure = unit_of(metric).words(audit.pooled.value, audit.target.limit)
        yield Caution(
            kind="pooled_miss",
            message=f"Over all categories together the {metric.noun} is {figure}, which misses "
            "the limit. That happens when groups fall into categories with different rates, and "
            "it is not part of the verdict.",
        )
