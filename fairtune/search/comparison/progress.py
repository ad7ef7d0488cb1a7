"""A comparison as the storage holds it: its design, its splits and the stages that have ended."""

import json

from fairtune.errors import FairtuneError
from fairtune.jobs import Shelf, Stage, TrialRecord
from fairtune.models.saved import SavedModel, unzipped
from fairtune.search.comparison import ladder
from fairtune.search.comparison.design import Design, Method
from fairtune.search.comparison.splits import Split
from fairtune.spec import parse_study
from fairtune.types import Json

#: Of the stored job and of its result.
FORMAT = 1


def stages_of(design: Design) -> tuple[Stage, ...]:
    scouts, baselines = len(design.scouts), len(design.baselines)
    rounds = enumerate(ladder.rounds(design.steps), 1)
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


class Progress:
    """Reads each piece when it is first needed."""

    def __init__(self, shelf: Shelf, device: str) -> None:
        if shelf.settings["format"] > FORMAT:
            raise FairtuneError(f"{shelf.name!r} is from a newer fairtune. Upgrade this one.")
        self.shelf, self._device = shelf, device
        self.spec = parse_study(shelf.settings["study"], source=f"the stored {shelf.name!r}")
        self.design = Design.from_json(json.loads(shelf.settings["design"]))
        self._ended: dict[str, list[TrialRecord]] = {}
        self._split: Split | None = None

    def split(self, index: int) -> Split:
        """Keep one split in memory: a stage's tasks come split by split."""
        if self._split is None or self._split.index != index:
            self._split = Split(self.shelf, self.spec, index, self.design.splits, self._device)
        return self._split

    def trials(self, stage: str) -> list[TrialRecord]:
        """Return the last attempt at each slot of a stage that has ended."""
        if stage not in self._ended:
            trials = (trial for trial in self.shelf.trials(stage) if trial.state != "FAIL")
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
        return SavedModel.from_files(unzipped(self.shelf.model(trial.stage, trial.number)))
