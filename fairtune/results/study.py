"""A finished study: ``result.json``."""

from pydantic import ConfigDict, Field

from fairtune.results.calibration import Calibration
from fairtune.results.data import DataSummary, SampleSummary
from fairtune.results.explanation import ExplanationResult
from fairtune.results.figures import (
    AttributeTest,
    Densities,
    Difference,
    Figures,
    GroupRow,
    LimitTest,
    PairedDifference,
)
from fairtune.results.limits import FairnessSummary, LimitFinding
from fairtune.results.record import Record
from fairtune.types import Groups, Json, Params, TaskKind, Verdict

#: With its number, the subfolder that keeps the result of a look once the study is continued.
EARLIER_LOOK = "look-"


class ModelOrigin(Record):
    """Which trial made a model, and how. A stored one keeps any further keys that it has."""

    model_config = ConfigDict(extra="allow")

    stage: str
    trial: int
    family: str | None
    penalty: str
    strength: float = Field(alias="lambda")
    params: Params
    #: If it lies on the trial's path, which of its models it is, counted from 0.
    step: int | None = None

    def origin(self) -> "ModelOrigin":
        """Return the origin alone, without the figures of a record that extends it."""
        figures = type(self).model_fields.keys() - ModelOrigin.model_fields.keys()
        return ModelOrigin(**{key: one for key, one in self.given().items() if key not in figures})


class HoldoutFigures(Record):
    holdout: Figures
    groups: list[GroupRow]
    #: The groups again with the median as the threshold, if the rule asks for that.
    scoring_groups: list[GroupRow] | None = None


class ModelFigures(HoldoutFigures, ModelOrigin):
    threshold: float
    validation: Figures
    densities: Densities


class FreeModel(Record):
    """A model that reaches the aim by turning effects round. Its figures are on validation."""

    utility: float
    metric: float
    reversed_effects: dict[str, int]


class Conflict(Record):
    """What pressing each of several limits alone showed. They are counted from 0."""

    #: The limits that can each be reached alone, and only by missing the other.
    pairs: list[list[int]]
    #: For each limit, every limit's validation figure at the model that came nearest its aim;
    #: ``None`` if no useful model is within the limit.
    alone: list[list[float | None] | None]


class SelectedLimit(LimitFinding):
    """One limit of the delivered model. It is confirmed only together with all the others."""

    #: The same figure for the baseline, and for today's model if there is one.
    baseline: float | None
    incumbent: float | None = None
    #: If the test left some groups out, what it found among the others.
    among_testable: LimitTest | None = None


class SelectedModel(ModelFigures):
    """The delivered model."""

    fingerprint: str
    #: False if no model came within the limit on validation. There are then no bounds.
    tested: bool
    bound: float | None
    opposite_bound: float | None
    by_attribute: dict[str, AttributeTest]
    reason: str | None
    rows_needed: int | None
    constant_utility: float | None
    beats_constant: bool | None
    against_baseline: PairedDifference
    #: Against the best constant model, in the figure that suits the decision. Each end of the
    #: interval is a one-sided bound, and ``beats_constant`` needs the lower one to be above 0.
    against_constant: Difference | None = None
    #: With payoffs, the profit of selecting everybody.
    profit_of_everybody: float | None = None
    #: The holdout utility of the most useful model of its line that is just within the limit there.
    #: The baseline's less this is what the limit costs; the rest buys the test's margin.
    utility_at_limit: float | None = None
    #: If it is not confirmed: a limit that its bound on this holdout is within.
    confirmable_limit: float | None = None
    #: The features whose plain direction in the baseline, 1 or −1, it turns round.
    reversed_effects: dict[str, int] = Field(default_factory=dict)
    #: The groups that are too small for any model to be confirmed, as known before training.
    untestable_groups: Groups = Field(default_factory=dict)
    #: The groups among which the limit is confirmed.
    confirmed_groups: Groups = Field(default_factory=dict)
    #: If the test left some groups out, what it found among the others.
    among_testable: LimitTest | None = None
    #: On the holdout, beside the baseline and the incumbent. An image model has none.
    explanation: ExplanationResult | None = None
    #: Each limit, in the study's order.
    limits: list[SelectedLimit] = Field(default_factory=list)


class Incumbent(HoldoutFigures):
    """Today's model, set to select the same share of the same rows as the delivered one."""

    column: str
    rows: int
    rows_unscored: int
    delivered_selection_rate: float
    delivered_against: PairedDifference
    #: Only where the holdout was not read.
    validation: Figures | None = None


class ValidationFigures(Record):
    utility: float
    metric: float


class CandidateRow(ModelOrigin):
    """One model of the holdout's sequence. One that was never reached has no ``holdout``."""

    validation: ValidationFigures
    chance: float
    holdout: LimitTest | None
    #: That of its own bound, if it was tested. Starts that share the study's risk each have less.
    confidence: float | None = None
    delivered: bool


class Alternative(ModelOrigin):
    """A stored model that a user may choose. It is confirmed if it passed in the sequence."""

    id: str
    #: ``utility`` and ``metric``.
    validation: Figures
    confirmed: bool
    delivered: bool


class TrialRow(ModelOrigin):
    """One trial, with its figures on validation."""

    slot: int
    state: str
    value: float | None
    utility: float | None
    metric: float | None
    cvm: float | None
    c: float | None
    collapsed: bool | None
    error: str | None


class StageCounts(Record):
    finished: int
    failed: int
    lost: int
    #: Those of the finished that the pruner stopped.
    pruned: int = 0
    #: Those of the finished that were copied from the study that ``search.reuse`` names.
    reused: int = 0
    #: Whether ``search.timeout`` ended the stage before its budget did.
    cut_short: bool = False


class ConstrainedSearch(Record):
    """The settings of the third stage."""

    gamma: float
    alpha: float
    #: The least and the greatest λ on the path that was tested.
    lambda_range: list[float]
    family: str
    penalty: str
    aside: bool
    #: The trial with the best U, whose path was tested.
    trial: int | None = None
    #: The features whose direction in the baseline was held.
    held: list[str] = Field(default_factory=list)
    #: If that kept the path from its aim: what ``monotone = "free"`` would give.
    if_free: FreeModel | None = None
    #: If several limits could not be reached together.
    conflict: Conflict | None = None


class StreamedHoldout(Record):
    """The delivered model on all the rows of a large table that it had not seen."""

    #: ``of`` counts those rows. Counts and rates are theirs, and other figures rest on the sample.
    sample: SampleSummary
    #: The limit's metric, and that of each limit if there are several.
    value: float | None
    limits: list[float | None]
    within: bool
    #: Whether that figure took back the confirmation of the sample's holdout.
    withdrawn: bool = False
    utility: float | None
    groups: list[GroupRow]
    warnings: list[str]


class EarlierModel(Record):
    """A model that the study confirmed before it was continued."""

    look: int
    #: On the holdout.
    utility: float


class RunRecord(Record):
    """What it takes to repeat a study."""

    command: str | None = None
    study_file: str | None = None
    text_labels: bool = False
    submitted_at: str
    finished_at: str
    #: The study file's content, which ``fairtune.spec.parse_study`` reads.
    settings: Json
    versions: dict[str, str]


class StudyResult(Record):
    format: int
    study: str
    verdict: Verdict
    target: FairnessSummary
    task: TaskKind
    utility: str
    holdout_looks: int
    #: False if the study was not tested. Each model's ``holdout`` is then empty, and its groups
    #: and comparisons describe the validation rows.
    holdout_read: bool = True
    #: False if the storage had recorded no look before, as in ``tune`` without one.
    earlier_looks_known: bool | None = None
    warnings: list[str]
    data: DataSummary
    stages: dict[str, StageCounts]
    calibration: Calibration
    search: ConstrainedSearch
    baseline: ModelFigures
    #: ``None`` if every trial collapsed.
    selected: SelectedModel | None
    incumbent: Incumbent | None
    #: In the order of testing.
    candidates: list[CandidateRow]
    #: From the most useful to the fairest.
    alternatives: list[Alternative] = Field(default_factory=list)
    #: Whether ``selected`` is one of those, which ``report --choose`` named.
    chosen_by_user: bool = False
    #: If ``data.sample`` is set, once whoever has the table has streamed the rest of it.
    streamed: StreamedHoldout | None = None
    #: The most useful of them, if the study was continued.
    confirmed_earlier: EarlierModel | None = None
    trials: list[TrialRow]
    record: RunRecord

    @property
    def awaits_streaming(self) -> bool:
        """Whether it has a tested model and a rest of its table, and the two have not yet met."""
        is_ready = self.holdout_read and self.selected and self.data.can_stream
        return bool(is_ready and not self.streamed)

    @property
    def is_withdrawn(self) -> bool:
        """Whether the streamed rows took back the confirmation of the sample's holdout."""
        return bool(self.streamed and self.streamed.withdrawn)
