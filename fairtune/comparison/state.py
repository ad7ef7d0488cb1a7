"""A comparison as the storage holds it: its design, its splits and the stages that have ended."""

import json

from fairtune.comparison import lambda_grid
from fairtune.comparison.design import Design, Method
from fairtune.comparison.splits import StoredSplit
from fairtune.errors import FairtuneError
from fairtune.jobs import JobStorage, Stage, TrialRecord
from fairtune.models.saved import SavedModel, unzipped
from fairtune.spec import parse_study
from fairtune.types import Json

#: Of the stored job and of its result.
FORMAT = 1


def stages_of(design: Design) -> tuple[Stage, ...]:
    scouts, baselines = len(design.scouts), len(design.baselines)
    rounds = enumerate(lambda_grid.rounds(design.steps), 1)
    stages = (
        Stage("baseline", baselines * design.splits),
        *(Stage(f"range-{number}", rungs * scouts) for number, rungs in rounds),
        Stage("models", design.models - baselines * design.splits - scouts * design.steps),
        Stage("pictures", baselines + len(design.penalised)),
    )
    return tuple(stage for stage in stages if stage.budget)


def task_of(method: Method, strength: float | None, split: int) -> Json:
    """Return the proposal of the trial that trains this model."""
    return {"method": method.label, "lambda": strength, "split": split}


def is_trained(trial: TrialRecord) -> bool:
    return trial.state == "COMPLETE" and "error" not in trial.attrs


class ComparisonState:
    """Reads each piece when it is first needed."""

    def __init__(self, storage: JobStorage, device: str) -> None:
        if storage.settings["format"] > FORMAT:
            raise FairtuneError(f"{storage.name!r} is from a newer fairtune. Upgrade this one.")
        self.storage, self._device = storage, device
        self.spec = parse_study(storage.settings["study"], source=f"the stored {storage.name!r}")
        self.design = Design.from_json(json.loads(storage.settings["design"]))
        self._ended: dict[str, list[TrialRecord]] = {}
        self._split: StoredSplit | None = None

    def split(self, index: int) -> StoredSplit:
        """Keep one split in memory: a stage's tasks come split by split."""
        if self._split is None or self._split.index != index:
            self._split = StoredSplit(
                self.storage, self.spec, index, self.design.splits, self._device
            )
        return self._split

    def trials(self, stage: str) -> list[TrialRecord]:
        """Return the last attempt at each slot of a stage that has ended."""
        if stage not in self._ended:
            trials = (trial for trial in self.storage.trials(stage) if trial.state != "FAIL")
            self._ended[stage] = sorted(trials, key=lambda trial: trial.slot)
        return self._ended[stage]

    def before(self, stage: str) -> list[TrialRecord]:
        names = [stage.name for stage in stages_of(self.design)]
        return [trial for name in names[: names.index(stage)] for trial in self.trials(name)]

    def baseline(self, method: Method, split: int) -> TrialRecord | None:
        task, trained = (
            task_of(method.baseline, 0.0, split),
            filter(is_trained, self.trials("baseline")),
        )
        return next((trial for trial in trained if trial.proposal == task), None)

    def model(self, trial: TrialRecord) -> SavedModel:
        return SavedModel.from_files(unzipped(self.storage.model(trial.stage, trial.number)))
