"""The study file, validated."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from fairtune.metrics.target import Target
from fairtune.penalties.protocol import Options
from fairtune.types import MetricName, Task, UtilityName


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True)


class Range(Section):
    """``{ min =, max = }``: the range in which a setting is searched."""

    min: float
    max: float


class Choices(Section):
    """``{ choices = [...] }``: the values among which a setting is searched."""

    choices: list[Any]


class DataSection(Section):
    target: str
    sensitive: list[str]
    favourable: Any = None
    weight: str | None = None
    image: str | None = None
    split_seed: int = 0


class FairnessSection(Section):
    """After validation ``metric``, ``limit``, ``intersect`` and ``min_group_share`` hold what a
    ``rule`` implies."""

    metric: MetricName = "dp_gap"
    limit: float
    rule: str | None = None
    confidence: float = 0.95
    #: ``None`` is the default: those of CS and CvM that can serve the study.
    penalty: list[str] | None = None
    intersect: bool = False
    min_group_share: float = 0.0
    kernel: Literal["gaussian", "laplacian", "polynomial"] = "gaussian"
    on: Literal["scores", "hidden"] = "scores"
    form: Literal["pairs", "joint"] = "pairs"
    power: Literal["squared", "absolute"] = "squared"
    ties: Literal["averaged", "literal"] = "averaged"
    soft_rank: Literal["auto", "scipy", "torchsort"] = "auto"

    def options(self) -> Options:
        """Return the penalties' variants, with the default smoothing."""
        return Options(
            kernel=self.kernel,
            on=self.on,
            form=self.form,
            power=self.power,
            ties=self.ties,
            soft_rank=self.soft_rank,
        )


class ModelSection(Section):
    """Keys beyond these are hyperparameters, which the model families check."""

    model_config = ConfigDict(extra="allow")

    family: str = "auto"
    utility: UtilityName | None = None
    threshold: float | None = None
    selection_rate: float | None = None
    monotone: dict[str, Literal[-1, 0, 1]] = Field(default_factory=dict)

    @property
    def hyperparameters(self) -> dict[str, Any]:
        """Each as written: a value, a dict with ``min`` and ``max``, or one with ``choices``."""
        return dict(self.model_extra or {})


class SearchSection(Section):
    baseline_trials: int = 12
    sweep_trials: int = 24
    constrained_trials: int = 24
    strength: float | Range | None = Field(default=None, alias="lambda")
    epsilon: float | Range | None = None
    bandwidth: float | Literal["median"] | Range | None = None
    gamma: float | None = None
    alpha: float | None = None


class StudySpec(Section):
    name: str
    seed: int = 0
    data: DataSection
    fairness: FairnessSection
    model: ModelSection = ModelSection()
    search: SearchSection = SearchSection()

    @property
    def task(self) -> Task:
        return "regression" if self.data.favourable is None else "classification"

    @property
    def target(self) -> Target:
        return Target(self.fairness.metric, self.fairness.limit, self.fairness.confidence)

    @property
    def utility(self) -> UtilityName:
        return self.model.utility or ("neg_mse" if self.task == "regression" else "accuracy")
