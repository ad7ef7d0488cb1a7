"""How a study's table was understood: ``data`` in ``result.json`` and in ``check --json``."""

from typing import Literal

from fairtune.results.record import Record
from fairtune.types import Task


class FileSummary(Record):
    name: str
    sha256: str
    rows: int
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    header_row: int | None = None


class LabelSummary(Record):
    #: The first few labels on each side, and how many there are on each.
    favourable: list[str]
    other: list[str]
    distinct: dict[str, int]
    favourable_rows: int


class SplitSummary(Record):
    kind: Literal["random", "column", "time"]
    column: str | None = None
    shares: list[float] | None = None
    seed: int | None = None
    #: The column whose values each stay in one part.
    by: str | None


class PartSizes(Record):
    train: int
    validation: int
    holdout: int


class DataSummary(Record):
    rows: int
    rows_dropped: int
    #: By reason.
    dropped: dict[str, int]
    fingerprint: str
    task: Task
    target: str
    labels: LabelSummary | None
    parts: PartSizes
    split: SplitSummary
    #: Each feature's kind: numeric, categorical or image.
    features: dict[str, str]
    dates: list[str]
    #: The columns that are no features, each with its reason.
    ignored: dict[str, str]
    sensitive: list[str]
    #: By attribute: the rows of each group, and those whose group is unknown.
    groups: dict[str, dict[str, int]]
    unknown: dict[str, int]
    #: The attributes that the target covers, and their groups that it does not.
    targeted: list[str]
    left_out: dict[str, list[str]]
    continuous: list[str]
    weight: str | None
    files: list[FileSummary]
