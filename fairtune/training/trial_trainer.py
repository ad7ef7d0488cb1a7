"""Training the model that a proposal describes."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from fairtune.errors import DivergedError, InputError
from fairtune.models import registry as families
from fairtune.models.effects import plain_directions
from fairtune.models.incumbent import Corrected, IncumbentStart, correction_of
from fairtune.models.problem import Problem
from fairtune.models.protocol import Scorer, SteeringConfig, TrainConfig, Trainer
from fairtune.models.recalibration import fit_line
from fairtune.models.saved import SavedModel
from fairtune.models.space import defaults
from fairtune.spec.study import StudySpec
from fairtune.training import search_space
from fairtune.training.measurements import FittedModel
from fairtune.training.trials import Proposal
from fairtune.types import Floats, Params

#: A monotone path ends at its run's model, so that run must aim further inside the limit.
_MONOTONE_MARGIN = 1.6


def seed_for(seed: int, stage: str, slot: int) -> int:
    """Return the seed of one slot's sampler and model."""
    return zlib.crc32(f"{seed} {stage} {slot}".encode()) >> 2


class TrialTrainer:
    """One problem on one device. It keeps each family's encoding of the table between trials."""

    def __init__(self, spec: StudySpec, problem: Problem, device: str) -> None:
        self.spec, self._given, self._device = spec, problem, device
        self._trainers: dict[str, Trainer] = {}

    @cached_property
    def problem(self) -> Problem:
        """The problem with what the study file leaves to be found from the training rows."""
        spec, problem = self.spec, self._given
        if spec.model.start_from:
            problem = replace(problem, start=_incumbent_start(spec, problem))
        if spec.model.monotone != "auto":
            return problem
        name = search_space.families_of(spec)[0]
        params = defaults(search_space.space_of(spec, name, len(problem.train)))
        free = (
            families.find(name).trainer(problem, self._device).fit(TrainConfig(params, spec.seed))
        )
        found = plain_directions(free.scorer, problem.schema, problem.validation.features)
        return replace(problem, monotone=found)

    def train(
        self,
        proposal: Proposal,
        seed: int,
        baseline: Callable[[], Scorer] | None = None,
        on_epoch: Callable[[int, float, Floats], None] | None = None,
        holdout_ratio: float = 1.0,
    ) -> FittedModel:
        """Train one model, and set its threshold. ``TrainConfig`` describes the arguments.

        Without a ``baseline``, a penalised model that needs one trains it first.
        """
        name, problem = proposal.family, self.problem
        family = families.find(name)
        if name not in self._trainers:
            self._trainers[name] = family.trainer(problem, self._device)
        # A study that an earlier release began lacks the settings that are newer.
        params = defaults(family.space(len(problem.train))) | proposal.params

        def start() -> Scorer:
            plain = proposal.model_copy(update={"strength": 0.0, "steering": None})
            return correction_of(baseline() if baseline else self.train(plain, seed).model.scorer)

        penalty = search_space.penalty_config(self.spec, proposal, seed)
        steering = None
        if steered := proposal.steering:
            steering = SteeringConfig(
                self.spec.target,
                steered.margin_share * (_MONOTONE_MARGIN if problem.monotone else 1),
                holdout_ratio,
                steered.rate_share,
                proposal.penalty,
                proposal.smoothing.get("bandwidth", 0.0),
            )
        trained = self._trainers[name].fit(
            TrainConfig(
                params, seed, penalty, start, on_epoch, steering, steered.held if steered else {}
            )
        )
        scorer = Corrected(problem.start, trained.scorer) if problem.start else trained.scorer
        validation = trained.validation_margins
        if validation is None:
            validation = scorer.margins(problem.validation.features)
        if not np.isfinite(validation).all():
            raise DivergedError("The model's scores are not finite. Lower the learning rate or λ.")
        margins = trained.train_margins, validation
        return self.fitted(name, params, scorer, margins, trained.settled)

    def fitted(
        self,
        family: str,
        params: Params,
        scorer: Scorer,
        margins: tuple[Floats, Floats],
        settled: Params,
    ) -> FittedModel:
        """Return a scorer as a model, given its margins of the training and validation rows."""
        problem, threshold = self.problem, self.problem.threshold_for(margins[1])
        return FittedModel(
            SavedModel(family, params, problem.schema, scorer, problem.link, threshold),
            problem.train.outcomes(problem.link.scores(margins[0]), threshold),
            problem.validation.outcomes(problem.link.scores(margins[1]), threshold),
            settled,
            margins,
        )


def _incumbent_start(spec: StudySpec, problem: Problem) -> IncumbentStart:
    """Fit the straight line from the incumbent's score, whatever its scale, to a margin."""
    if spec.data.incumbent not in problem.schema.numeric:
        raise InputError(
            f"model.start_from needs scores that vary in data.incumbent, {spec.data.incumbent!r}. "
            "Choose another column."
        )
    column = problem.schema.numeric.index(spec.data.incumbent)
    scores = problem.train.features.numbers[:, column]
    is_share = bool(np.nanmin(scores) >= 0 and np.nanmax(scores) <= 1)
    plain = IncumbentStart(
        column=column,
        is_probability=is_share and spec.task == "classification",
        slope=1.0,
        intercept=0.0,
        typical=float(np.nanmedian(scores)),
    )
    margins = plain.margins(problem.train.features)
    slope, intercept = fit_line(spec.task, margins, *problem.labelled(problem.train))
    return plain.model_copy(update={"slope": slope, "intercept": intercept})
