"""How a study's table was understood: ``data`` in ``result.json`` and in ``check --json``."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from fairtune.results.limits import LimitSummary
from fairtune.results.record import Record
from fairtune.types import TaskKind, UtilityName


class FileForm(Record):
    """How a file turned out to be saved."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    header_row: int | None = None


class FileSummary(FileForm):
    name: str
    sha256: str
    rows: int


class SampleSummary(Record):
    """A stratified sample of a table that was too large to hold."""

    #: Its rows, and the table's rows that they stand for.
    rows: int
    of: int
    #: ``sample_rows``, as it was given or chosen. It draws the same sample again.
    size: int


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
    #: Whether each group's shares were chosen for the test. ``shares`` are then the whole table's.
    planned: bool = False
    #: Whether so few values of ``by`` repeat that the test takes the rows as independent.
    few_repeats: bool = False


class PartSizes(Record):
    train: int
    validation: int
    holdout: int


class Predictor(Record):
    """How much one feature alone says about the target."""

    feature: str
    measure: Literal["AUC", "correlation"]
    strength: float


class Copies(Record):
    """Rows that stand in the table more than once. No bound on such rows can confirm anything."""

    #: ``exact``: rows that would tell people apart recur. ``multiples``: many people look alike,
    #: and each distinct row occurs a multiple of ``times`` times.
    kind: Literal["exact", "multiples"]
    #: How many rows repeat an earlier one, and among how many.
    rows: int
    among: int
    times: int | None = None
    #: Whose rows those are, if not the whole table's.
    attribute: str | None = None
    group: str | None = None


class DefaultDecision(Record):
    """The utility and the threshold that suit a table, where its study leaves either open."""

    utility: UtilityName
    threshold: float | None


class Memorised(Record):
    """An incumbent that ranks the rows so far better than a fresh model that it has seen them."""

    column: str
    measure: str
    incumbent: float
    fresh: float


class DataSummary(Record):
    #: Those that took part, and how many of them have no outcome.
    rows: int
    rows_unlabelled: int = 0
    rows_dropped: int
    #: By reason.
    dropped: dict[str, int]
    fingerprint: str
    task: TaskKind
    target: str
    labels: LabelSummary | None
    parts: PartSizes
    split: SplitSummary
    #: Each feature's kind: numeric, categorical, vector, text or image.
    features: dict[str, str]
    dates: list[str]
    #: The columns that are no features, each with its reason.
    ignored: dict[str, str]
    sensitive: list[str]
    #: By attribute: the rows of each group, and those whose group is unknown.
    groups: dict[str, dict[str, int]]
    unknown: dict[str, int]
    #: The attributes that the limit covers, and their groups that it does not.
    targeted: list[str]
    left_out: dict[str, list[str]]
    continuous: list[str]
    weight: str | None
    files: list[FileSummary]
    #: The time at risk. Labels and scores are per unit of it, and it is a factor of each weight.
    exposure: str | None = None
    loss: str | None = None
    #: By attribute and group: its share of the weight of the rows whose group is known; its rows in
    #: each part; and its rows without an outcome, whether they took part or were dropped.
    group_shares: dict[str, dict[str, float]] = Field(default_factory=dict)
    group_parts: dict[str, dict[str, PartSizes]] = Field(default_factory=dict)
    unlabelled: dict[str, dict[str, int]] = Field(default_factory=dict)
    #: Those of them that the test does not stand for, though its metric needs no outcome.
    untested: dict[str, dict[str, int]] = Field(default_factory=dict)
    #: The combinations of groups that no row has.
    empty_combinations: list[str] = Field(default_factory=list)
    #: By attribute: the group that each other is compared with, and the only ones that are.
    reference: dict[str, str] = Field(default_factory=dict)
    protected: dict[str, list[str]] = Field(default_factory=dict)
    #: The attributes that are given as probabilities, and the sensitive columns that seem to hold
    #: probabilities and were cut into bins.
    estimated: list[str] = Field(default_factory=list)
    cut_probabilities: list[str] = Field(default_factory=list)
    #: The features that give the target away on their own.
    leaks: list[Predictor] = Field(default_factory=list)
    #: The ``name`` and ``revision`` of what turns the text features into vectors.
    encoder: dict[str, str] | None = None
    copies: Copies | None = None
    memorised: Memorised | None = None
    #: What selecting a ``good`` and a ``bad`` row earns: a number, or a column.
    payoff: dict[str, float | str] | None = None
    #: The column of the score that the model corrects.
    start_from: str | None = None
    #: By feature: its special codes; and how many of its categories are too rare to be used.
    special: dict[str, list[float]] = Field(default_factory=dict)
    rare_categories: dict[str, int] = Field(default_factory=dict)
    default_decision: DefaultDecision | None = None
    #: In a regression, if the study says.
    lower_is_favourable: bool | None = None
    #: With it, ``parts`` and ``group_parts`` count its rows, and the other counts the table's.
    sample: SampleSummary | None = None

    def has_same_files(self, other: "DataSummary") -> bool:
        """Tell whether both were read from the very same files. A DataFrame has no checksum."""
        ours, theirs = ([file.sha256 for file in one.files] for one in (self, other))
        return bool(ours) and ours == theirs

    @property
    def can_stream(self) -> bool:
        """Whether there are rows beside the sample, which a model scores in reasonable time."""
        return self.sample is not None and not {"text", "image"} & {*self.features.values()}

    @property
    def memorised_start(self) -> bool:
        """Whether the model corrects a score that has seen the rows."""
        return bool(self.memorised and self.start_from)


class Proxy(Record):
    """How well one feature alone picks out a group: the one that it picks out best."""

    attribute: str
    feature: str
    group: str
    auc: float


class Margin(Record):
    """How far from parity the bound of a perfectly fair model would lie, with so many rows."""

    rows: int
    margin: float
    #: Which of the limits it is for, counted from 0.
    limit: int = 0


class Chance(Record):
    """The chance that a study is confirmed at a first look, and the two that it is made of."""

    overall: float
    #: That the bound is within the limit. ``None`` if nothing can be confirmed.
    fair: float | None = None
    #: That so fair a model beats a constant. ``None`` if that could not be estimated.
    useful: float | None = None


class CheckResult(Record):
    """How a study's table was read, and what may go wrong."""

    data: DataSummary
    warnings: list[str]
    predictors: list[Predictor]
    proxies: list[Proxy]
    #: Whether the holdout looks large enough to confirm the limit.
    confirmable: bool
    #: For the table as it is, and then for larger ones like it.
    margins: list[Margin] = Field(default_factory=list)
    #: If the study has this in place of a limit.
    max_utility_loss: float | None = None
    chance: Chance | None = None
    limits: list[LimitSummary] = Field(default_factory=list)


def by_value(columns: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the columns of each kind in ``features``, or of each reason in ``ignored``."""
    return {
        value: [name for name in columns if columns[name] == value]
        for value in dict.fromkeys(columns.values())
    }
