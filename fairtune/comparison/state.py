"""A comparison as the storage holds it: its design, its splits and the stages that have ended."""

import json

from pydantic import Field

from fairtune.comparison.design import Design, Method
from fairtune.comparison.splits import is_fixed
from fairtune.errors import FairtuneError
from fairtune.jobs import JobStorage, Stage, TrialRecord
from fairtune.penalties.protocol import Options
from fairtune.results.comparison import ModelKey
from fairtune.results.figures import Figures
from fairtune.results.record import Record
from fairtune.spec import StudySpec
from fairtune.training import lambda_search, search_space
from fairtune.training.measurements import Measurements
from fairtune.training.stored_dataset import StoredDataset
from fairtune.training.trial_trainer import TrialTrainer
from fairtune.training.trials import Trial

#: Of the stored job and of its result.
FORMAT = 1


def stages_of(design: Design) -> tuple[Stage, ...]:
    searching, baselines = len(design.searching), len(design.baselines)
    rounds = enumerate(lambda_search.rounds(design.steps), 1)
    stages = (
        Stage("baseline", baselines * design.splits),
        *(Stage(f"range-{number}", count * searching) for number, count in rounds),
        Stage("models", design.models - baselines * design.splits - searching * design.steps),
        Stage("pictures", baselines + len(design.penalised)),
    )
    return tuple(stage for stage in stages if stage.budget)


def key_of(method: Method, strength: float, split: int) -> ModelKey:
    """Return the proposal of the trial that trains this model."""
    return ModelKey(method=method.label, strength=strength, split=split)


class PictureTask(Record):
    """The ``ModelKey`` of a method's chosen model. Its λ is ``None`` if there is none."""

    method: str
    strength: float | None = Field(alias="lambda")
    split: int


class PartFigures(Record):
    validation: Figures
    holdout: Figures


class RunMeasurements(Measurements, PartFigures):
    collapsed: bool
    #: Validation figures after each epoch, as columns.
    epochs: dict[str, list[int | float | None]]
    #: An unpenalised model's figures after post-processing, if that is one of the methods.
    post_eodds: PartFigures | None = None


class RunTrial(Trial[ModelKey, RunMeasurements]):
    """A trial of any stage before the pictures. One that failed or diverged has no details."""


class ComparisonState:
    """Reads each piece when it is first needed."""

    def __init__(self, storage: JobStorage, device: str) -> None:
        if storage.settings["format"] > FORMAT:
            raise FairtuneError(f"{storage.name!r} is from a newer fairtune. Upgrade this one.")
        self.storage, self._device = storage, device
        self.design = Design.from_json(json.loads(storage.settings["design"]))
        self._dataset = StoredDataset(storage, 0, self.design.splits)
        self.spec = self._dataset.spec
        self._trainers: dict[Options, TrialTrainer] = {}
        self._ended: dict[str, list[RunTrial]] = {}

    def dataset(self, split: int) -> StoredDataset:
        """Keep one split in memory: a stage's tasks come split by split."""
        if split != self._dataset.split and not is_fixed(self.spec):
            self._dataset = StoredDataset(self.storage, split, self.design.splits)
            self._trainers = {}
        return self._dataset

    def trainer(self, variant: StudySpec, split: int) -> TrialTrainer:
        """Return a split's trainer with the penalty options of ``variant``."""
        problem, options = self.dataset(split).problem, search_space.options_of(variant)
        if options not in self._trainers:
            self._trainers[options] = TrialTrainer(variant, problem, self._device)
        return self._trainers[options]

    def last_attempts(self, stage: str) -> list[TrialRecord]:
        trials = (trial for trial in self.storage.trials(stage) if trial.state != "FAIL")
        return sorted(trials, key=lambda trial: trial.slot)

    def trials(self, stage: str) -> list[RunTrial]:
        """Return the trials of a stage that has ended."""
        if stage not in self._ended:
            self._ended[stage] = RunTrial.parse(self.last_attempts(stage))
        return self._ended[stage]

    def before(self, stage: str) -> list[RunTrial]:
        names = [stage.name for stage in stages_of(self.design)]
        return [trial for name in names[: names.index(stage)] for trial in self.trials(name)]

    def baseline(self, method: Method, split: int) -> RunTrial | None:
        key = key_of(method.baseline, 0.0, split)
        return next((t for t in self.trials("baseline") if t.details and t.proposal == key), None)
