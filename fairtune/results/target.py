"""The fairness target, as results state it."""

from fairtune.results.record import Record


class RuleSummary(Record):
    """A ``fairtune.spec.Rule`` as it stood when the study ran."""

    name: str
    title: str
    source: str
    metric: str
    limit: float
    sets_limit: bool
    intersect: bool
    min_group_share: float
    scoring_rates: bool


class TargetSummary(Record):
    metric: str
    limit: float
    confidence: float
    rule: RuleSummary | None = None
