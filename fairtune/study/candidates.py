"""The models that a study could deliver. What follows the search knows these, and no trials."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fairtune.metrics import Target
from fairtune.results.study import ModelOrigin
from fairtune.training.measurements import Measurements
from fairtune.training.trials import StoredModel, StudyTrial, complete


@dataclass(frozen=True)
class Candidate:
    """A stored model, or a mix on the path to one, as validation saw it."""

    model: StoredModel
    utility: float
    #: The target metric, on its own scale.
    value: float | None
    #: The forecast probability that it passes the holdout test.
    chance: float
    origin: ModelOrigin
    #: For a mix: the baseline at which the path starts. ``origin.mix`` says how far along it is.
    start: StoredModel | None = None

    @property
    def mix(self) -> float:
        return 1.0 if self.origin.mix is None else self.origin.mix

    @property
    def id(self) -> str:
        """What ``alternatives`` calls it."""
        name = f"{self.model.stage}-{self.model.trial}"
        return name if self.start is None else f"{name}x{self.mix:.3f}"

    def gap(self, target: Target) -> float:
        return math.inf if self.value is None else target.gap(self.value)


def origin_of(trial: StudyTrial) -> ModelOrigin:
    proposal, steering = trial.proposal, trial.proposal.steering
    return ModelOrigin(
        stage=trial.stage,
        trial=trial.number,
        family=proposal.family,
        penalty=proposal.penalty,
        strength=proposal.strength,
        params=proposal.params | proposal.smoothing,
        rate_share=steering.rate_share if steering else None,
    )


def candidate_of(trial: StudyTrial) -> Candidate:
    measured = trial.measured
    return Candidate(
        trial.model, measured.utility, measured.value, measured.chance, origin_of(trial)
    )


def path_of(trial: StudyTrial, baseline: StudyTrial) -> list[Candidate]:
    """Return the mixes that were measured on a trial's path, from its family's baseline on."""
    origin = origin_of(trial)
    return [
        Candidate(
            trial.model,
            point.utility,
            point.value,
            point.chance,
            origin.model_copy(update={"mix": point.mix}),
            baseline.model,
        )
        if point.mix
        else candidate_of(baseline)
        for point in trial.measured.path
    ]


def frontier_of(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return the candidates that are more useful than every one before them."""
    frontier: list[Candidate] = []
    for candidate in candidates:
        if not frontier or candidate.utility > frontier[-1].utility:
            frontier.append(candidate)
    return frontier


def is_collapsed(trial: StudyTrial, baseline: Measurements) -> bool:
    """Judge a trial beside its own family's baseline, as training did, and beside the best one."""
    return trial.attrs["collapsed"] or trial.measured.is_collapsed(baseline)


def usable(trials: Iterable[StudyTrial], baseline: Measurements) -> list[StudyTrial]:
    """Return the trials that left a model, but for those that collapsed."""
    return [trial for trial in complete(trials) if not is_collapsed(trial, baseline)]


def least_useful(
    target: Target, candidates: Sequence[Candidate], baseline: float, constant: float
) -> float:
    """Return the utility that a model must pass, if a clearly useful one is within the limit.

    Models near a constant one pass easily, but their confirmation is worth little. ``baseline`` and
    ``constant`` are those two models' utilities.
    """
    within = [c.utility for c in candidates if target.allows(c.value)]
    best = max(within, default=constant) - constant
    return constant + best / 3 if best >= (baseline - constant) / 4 > 0 else -math.inf
