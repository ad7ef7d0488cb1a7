"""Training the model that a proposal describes.

A proposal holds ``family`` and ``params``, and for a penalised model also ``penalty``, ``lambda``
and ``smoothing`` (its ε or bandwidth, by name).
"""

import zlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fairtune.errors import DivergedError
from fairtune.metrics import cvm
from fairtune.models import registry as families
from fairtune.models.problem import Problem
from fairtune.models.protocol import Scorer, TrainConfig, Trained, Trainer
from fairtune.models.saved import SavedModel
from fairtune.spec.study import StudySpec
from fairtune.training import search_space
from fairtune.types import Floats, Json

#: The dependence assumed of a baseline that shows almost none.
_LEAST_CVM = 0.002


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
        proposal: Json,
        seed: int,
        baseline: Callable[[], Scorer] | None = None,
        watch: Callable[[int, float, Floats], None] | None = None,
    ) -> tuple[SavedModel, Trained, Floats]:
        """Return the model, what training left, and the model's validation scores."""
        name, params, problem = proposal["family"], proposal["params"], self.problem
        if name not in self._trainers:
            self._trainers[name] = families.find(name).trainer(problem, self._device)
        pressure = search_space.penalty_config(self.spec, proposal, seed)
        trained = self._trainers[name].fit(TrainConfig(params, seed, pressure, baseline, watch))
        model = SavedModel(name, params, problem.schema, trained.scorer, problem.link, 0.0)
        scores = model.scores(problem.validation.features)
        if not np.isfinite(scores).all():
            raise DivergedError("The model's scores are not finite. Lower the learning rate or λ.")
        threshold = problem.rule.threshold_for(scores, problem.validation.weights)
        return replace(model, threshold=threshold), trained, scores

    def strength_scale(self, baseline: SavedModel, proposal: Json) -> float:
        """Return a first guess at the scale of λ, from the penalty's value for the baseline.

        Say that closing all but a share r of the gap costs (1 − r)² · ξ/2 in task loss, and leaves
        r^order of the penalty P. The two balance at λ = ξ / (order · P) · (1 − r) / r^(order − 1).
        This is the first factor.
        """
        from fairtune.models.objective import validation_penalty

        traits = search_space.traits_of(self.spec, proposal["penalty"])
        measured = {**proposal, "penalty": traits.nears or proposal["penalty"], "lambda": 1.0}
        pressure = search_space.penalty_config(self.spec, measured, seed=0)
        assert pressure is not None
        penalty = validation_penalty(self.problem, pressure, baseline.scorer)
        if not penalty > 0:
            return 1.0
        dependence = cvm(baseline.outcomes(self.problem.validation), self.problem.metric) or 0.0
        return float(np.clip(max(dependence, _LEAST_CVM) / (traits.order * penalty), 1e-4, 1e6))


def strength_for(scale: float, order: float, share: float) -> float:
    """Return the λ that is expected to leave ``share`` of the gap. See ``strength_scale``."""
    return float(scale * (1 - share) / share ** (order - 1))
