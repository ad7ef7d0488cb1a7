"""An audit's cautions."""

from collections.abc import Iterator

from fairtune.fairness.registry import find_metric
from fairtune.report.cautions import groups, rows
from fairtune.report.coverage import Coverage
from fairtune.report.names import category_name
from fairtune.report.numbers import quoted
from fairtune.report.strata import StrataView, strata_cautions
from fairtune.report.terms import unit_of
from fairtune.results.audit import AuditResult
from fairtune.results.cautions import Caution


def audit_cautions(audit: AuditResult) -> list[Caution]:
    """Return the cautions, the gravest first."""
    target, deciding = audit.target, audit.deciding
    claim = "verdict" if audit.verdict else "figure"
    category = f"of {quoted(category_name(audit.worst_category))}"
    where = category if audit.categories else "at all"
    # A category may have no recorded row, though the table has some.
    unrecorded = [
        row for one in audit.categories or () for row in one.groups if row.recorded is None
    ]
    vouched = target.trust_probabilities
    return [
        *rows.copied(audit.copies),
        *_pooled(audit),
        *strata_cautions(
            StrataView.of(audit.by_attribute, find_metric(target.metric), target.limit)
        ),
        *rows.estimated([*audit.groups, *unrecorded], audit.cut_probabilities, vouched=vouched),
        *groups.excluded(Coverage.of_audit(audit), audit.groups, target.rule, claim),
        *groups.empty(deciding.groups, deciding.by_attribute, where),
        *groups.small(deciding.groups, deciding, find_metric(target.metric)),
        *rows.unlabelled(*without_outcome(audit)),
        *rows.unknown(audit.unknown_by_column, audit.rows),
    ]


def without_outcome(audit: AuditResult) -> tuple[str, bool]:
    metric, labels = find_metric(audit.target.metric), audit.labels
    if not (labels and metric.needs_labels):
        return "", False
    shares = {
        (attribute, group): share
        for attribute, by_group in labels.unknown_shares.items()
        for group, share in by_group.items()
    }
    return rows.without_outcome(metric, labels.unknown, shares)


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
