"""Training the model that a proposal describes."""

import zlib
from collections.abc import Callable

import numpy as np

from fairtune.errors import DivergedError
from fairtune.models import registry as families
from fairtune.models.problem import Problem
from fairtune.models.protocol import Scorer, TrainConfig, Trainer
from fairtune.models.saved import SavedModel
from fairtune.spec.study import StudySpec
from fairtune.training import search_space
from fairtune.training.measurements import FittedModel
from fairtune.training.trials import Proposal
from fairtune.types import Floats


def seed_for(seed: int, stage: str, slot: int) -> int:
    """Return the seed of one slot's sampler and model."""
    return zlib.crc32(f"{seed} {stage} {slot}".encode()) >> 2


class TrialTrainer:
    """One problem on one device. It keeps each family's encoding of the table between trials."""

    def __init__(self, spec: StudySpec, problem: Problem, device: str) -> None:
        self.spec, self.problem, self._device = spec, problem, device
        self._trainers: dict[str, Trainer] = {}

    def train(
        self,
        proposal: Proposal,
        seed: int,
        baseline: Callable[[], Scorer] | None = None,
        on_epoch: Callable[[int, float, Floats], None] | None = None,
    ) -> FittedModel:
        """Train one model, and set its threshold. ``TrainConfig`` describes the arguments."""
        name, params, problem = proposal.family, proposal.params, self.problem
        if name not in self._trainers:
            self._trainers[name] = families.find(name).trainer(problem, self._device)
        penalty = search_space.penalty_config(self.spec, proposal, seed)
        trained = self._trainers[name].fit(TrainConfig(params, seed, penalty, baseline, on_epoch))
        scores = problem.link.scores(trained.scorer.margins(problem.validation.features))
        if not np.isfinite(scores).all():
            raise DivergedError("The model's scores are not finite. Lower the learning rate or λ.")
        threshold = problem.rule.threshold_for(scores, problem.validation.weights)
        return FittedModel(
            SavedModel(name, params, problem.schema, trained.scorer, problem.link, threshold),
            problem.train.outcomes(problem.link.scores(trained.train_margins), threshold),
            problem.validation.outcomes(scores, threshold),
            trained.settled,
        )
