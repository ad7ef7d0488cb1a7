"""An audit: ``audit.json``."""

from typing import Literal

from fairtune.results.data import FileSummary
from fairtune.results.figures import Figures, GroupRow
from fairtune.results.judgement import Judgement
from fairtune.results.record import Record
from fairtune.types import Json


class AuditTarget(Record):
    intersect: bool
    min_group_share: float
    rule: str | None
    metric: str
    limit: float | None
    confidence: float


class ByDecision(Record):
    kind: Literal["decision"]
    column: str
    favourable: list[str]
    other: list[str]


class ByScore(Record):
    kind: Literal["median", "threshold"]
    column: str
    threshold: float
    lower_is_favourable: bool
    #: The rows exactly on the threshold, which are not selected.
    ties: int


class TrueLabels(Record):
    column: str
    #: ``None`` in a regression.
    favourable: list[str] | None
    other: list[str] | None
    unknown: int


class Findings(Judgement):
    """The figures of all rows, or of one category's."""

    rows: int
    selected: int
    metrics: Figures
    #: The reason for each metric that is ``None``.
    undefined: dict[str, str]
    groups: list[GroupRow]
    #: By attribute, the rows that are in none of its groups.
    unknown: dict[str, int]


class Category(Record):
    category: str | None


class CategoryFindings(Findings, Category):
    """The last base's fields come first in the JSON."""


class AuditProvenance(Record):
    source: str | None
    period: str | None
    date: str
    version: str
    files: list[FileSummary]
    #: The rows left out, by reason.
    dropped: dict[str, int]
    weight: str | None
    #: How the table was read and cut, as in a study file.
    settings: Json


class AuditQuestion(Record):
    format: int
    target: AuditTarget
    selection: ByDecision | ByScore
    labels: TrueLabels | None
    by: str | None


class AuditResult(Findings, AuditQuestion):
    """With categories, the judgement is the worst of theirs, and ``pooled`` that of all rows."""

    worst_category: str | None
    pooled: Judgement | None
    categories: list[CategoryFindings] | None
    record: AuditProvenance
    warnings: list[str]

    @property
    def deciding(self) -> Findings:
        """The findings that give the verdict: the worst category's, or those of all rows."""
        named = (part for part in self.categories or () if part.category == self.worst_category)
        return next(named, self)

    @property
    def unknown_by_column(self) -> dict[str, int]:
        """``unknown`` without the combination of the columns, which would count rows again."""
        *columns, last = self.unknown
        combined = last == " & ".join(columns)
        return {name: self.unknown[name] for name in (columns if combined else self.unknown)}
