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
    """A stored model, as validation saw it."""

    model: StoredModel
    utility: float
    #: The target metric, on its own scale.
    value: float | None
    #: The forecast probability that it passes the holdout test.
    chance: float
    origin: ModelOrigin

    def gap(self, target: Target) -> float:
        return math.inf if self.value is None else target.gap(self.value)


def origin_of(trial: StudyTrial) -> ModelOrigin:
    proposal = trial.proposal
    return ModelOrigin(
        stage=trial.stage,
        trial=trial.number,
        family=proposal.family,
        penalty=proposal.penalty,
        strength=proposal.strength,
        params=proposal.params | proposal.smoothing,
    )


def candidate_of(trial: StudyTrial) -> Candidate:
    measured = trial.measured
    return Candidate(
        trial.model, measured.utility, measured.value, measured.chance, origin_of(trial)
    )


def is_collapsed(trial: StudyTrial, baseline: Measurements) -> bool:
    """Judge a trial beside its own family's baseline, as training did, and beside the best one."""
    return trial.attrs["collapsed"] or trial.measured.is_collapsed(baseline)


def candidates_of(trials: Iterable[StudyTrial], baseline: Measurements) -> list[Candidate]:
    """Return the models that a stage's trials left, but for those that collapsed."""
    return [candidate_of(trial) for trial in complete(trials) if not is_collapsed(trial, baseline)]


def worth_testing(
    target: Target, candidates: Sequence[Candidate], baseline: float, constant: float
) -> Sequence[Candidate]:
    """Leave out the models near a constant one, if a clearly better one is within the limit.

    They pass easily, but their confirmation is worth little, and the first candidate is delivered
    even if it fails. ``baseline`` and ``constant`` are those two models' utilities.
    """
    within = [c.utility for c in candidates if target.allows(c.value)]
    best = max(within, default=constant) - constant
    if best >= (baseline - constant) / 4 > 0:
        return [c for c in candidates if c.utility - constant > best / 3]
    return candidates


def fairest(target: Target, candidates: Iterable[Candidate]) -> Candidate | None:
    return min(candidates, key=lambda c: (c.gap(target), -c.utility), default=None)
