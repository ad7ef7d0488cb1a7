"""A study as a job: three stages, then the holdout confirmation."""

from collections.abc import Callable
from functools import cache, cached_property

import optuna

from fairtune.data.dataset import Dataset
from fairtune.jobs import Conclusion, JobStorage, Outcome, Plan, Stage, Submission, TrialRecord
from fairtune.models import registry as families
from fairtune.models.effects import plain_directions, reversed_effects
from fairtune.models.paths import ModelPath
from fairtune.models.protocol import Scorer
from fairtune.models.saved import zipped
from fairtune.penalties import registry as penalties
from fairtune.spec.study import StudySpec
from fairtune.study import baseline, constrained, paths, sweep
from fairtune.study.baseline import BaselinePlan
from fairtune.study.conclusion import conclude
from fairtune.study.constrained import ConstrainedPlan
from fairtune.study.looks import take_look
from fairtune.study.sweep_state import SweepPlan, SweepState
from fairtune.training import search_space
from fairtune.training.measurements import FittedModel, Measurements
from fairtune.training.stored_dataset import StoredDataset, pack_study
from fairtune.training.trial_trainer import TrialTrainer, seed_for
from fairtune.training.trials import Proposal, StoredModel, StudyTrial
from fairtune.types import Floats, Json

KIND = "study"
#: TPE draws at random until it has seen this many trials.
_STARTUP_TRIALS = {"baseline": 4, "constrained": 4}


def submission(spec: StudySpec, dataset: Dataset, warnings: list[str], origin: Json) -> Submission:
    """Pack a checked study for the storage."""
    blobs, digest = pack_study(dataset, warnings)
    search, needed = spec.search, set()
    for family, penalty in search_space.pairs_of(spec):
        needed |= {*families.requirements(family), *penalties.requirements(penalty)}
    return Submission(
        name=spec.name,
        kind=KIND,
        settings=spec.settings(),
        digest=digest,
        fingerprint=dataset.summary.fingerprint,
        stages=(
            Stage("baseline", search.baseline_trials),
            Stage("sweep", search.sweep_trials, sweep.window(search.sweep_trials)),
            Stage("constrained", search.constrained_trials),
        ),
        blobs=blobs,
        origin=origin,
        requires=tuple(sorted(needed)),
    )


class StudyJob:
    """See ``fairtune.jobs.Job``."""

    def __init__(self, storage: JobStorage, device: str) -> None:
        self._storage, self._device = storage, device
        self._dataset = StoredDataset(storage)
        self._spec, self._sizes = self._dataset.spec, self._dataset.about.summary.parts
        self._scorer, self._margins = cache(self._load), cache(self._score)

    def open_stage(self, stage: str) -> Plan:
        spec = self._spec
        if stage == "baseline":
            note = f"**Stage 1: baseline.** No penalty. The value is {spec.utility} on validation."
            return Plan(baseline.plan(self._dataset).to_json(), note)
        if stage == "sweep":
            note = (
                "**Stage 2: sweep.** With the best baseline settings fixed, λ and the penalty's "
                f"smoothing vary until the trials lie on both sides of the {spec.target.metric} "
                f"limit. The value is {spec.utility} on validation. "
                "These trials calibrate the CvM cutoff γ."
            )
            return Plan(sweep.plan(self._dataset, self._baseline).to_json(), note)
        plan = constrained.plan(SweepState.read(self._storage), self._directions())
        note = (
            "**Stage 3: constrained search.** The value is U = ℓ − α · max(0, c − γ), where ℓ is "
            f"{spec.utility}, c is the CvM (or the gap in its units, if that is larger), "
            f"γ = {plan.gamma:.3g} and α = {plan.alpha:.3g}. Each trial stands at the best "
            "point of its path. The test on the holdout walks one path, so the model delivered "
            "need not be the best trial here."
        )
        return Plan(plan.to_json(), note)

    def sampler(self, stage: str, slot: int) -> optuna.samplers.BaseSampler:
        seed = seed_for(self._spec.seed, stage, slot)
        if stage == "sweep":
            return optuna.samplers.RandomSampler(seed)
        # Ranges differ from trial to trial, which only the independent form of TPE allows.
        return optuna.samplers.TPESampler(
            n_startup_trials=_STARTUP_TRIALS[stage], seed=seed, multivariate=False
        )

    def propose(
        self, stage: str, slot: int, trial: optuna.Trial, peers: Callable[[], list[TrialRecord]]
    ) -> Json:
        spec, trials = self._spec, StudyTrial.parse(peers())
        if stage == "baseline":
            proposal = baseline.propose(
                spec, self._baseline, self._sizes.train, slot, trial, trials
            )
        elif stage == "sweep":
            proposal = sweep.propose(SweepState(spec, self._sweep, trials), slot, trial)
        else:
            proposal = constrained.propose(
                spec, self._sweep, self._constrained, slot, trial, trials
            )
        return proposal.to_json()

    def train(self, stage: str, slot: int, proposal: Json) -> Outcome:
        if stage == "constrained" and self._spec.fairness.max_utility_loss:
            self._spec = self._trainer.spec = self._spec.with_limit(
                self._constrained.calibration.limit
            )
        spec, proposed = self._spec, Proposal.from_json(proposal)
        start = None if stage == "baseline" else self._sweep.baselines[proposed.family]
        fitted = self._trainer.train(
            proposed,
            seed_for(spec.seed, stage, slot),
            None if start is None else lambda: self._scorer(start.model),
            holdout_ratio=self._sizes.holdout / self._sizes.validation,
        )
        if start and stage == "constrained":
            fitted, measured = self._best_on_path(fitted, start.model)
        else:
            measured = fitted.measure(spec, self._sizes.holdout)
        attrs = {
            **measured.attrs(spec.target.metric, start.measured if start else None),
            "family": proposed.family,
            "penalty": proposed.penalty,
            "lambda": proposed.strength,
        }
        value = measured.utility
        if stage == "constrained":
            value, attrs["c"] = self._constrained.penalised_utility(spec.target, measured)
        return Outcome(value, attrs, measured.to_json(), zipped(fitted.model.files()))

    def _best_on_path(
        self, end: FittedModel, start: StoredModel
    ) -> tuple[FittedModel, Measurements]:
        """Return the mix with the highest U, measured with the path in units of that mix."""
        spec, problem, model = self._spec, self._trainer.problem, end.model
        family = families.find(model.family)
        if not family.has_paths(model.params):
            return end, end.measure(spec, self._sizes.holdout)
        line, origin = ModelPath(family, self._scorer(start), model.scorer), self._margins(start)
        train, validation = (
            line.margins(rows.features, (first, last))
            for rows, first, last in zip(
                (problem.train, problem.validation), origin, end.margins, strict=True
            )
        )
        # A written λ is the strongest that may be used, and a monotone line may turn past its end.
        furthest = 1.0 if spec.search.strength or problem.monotone else paths.FURTHEST
        ratio = self._sizes.holdout / self._sizes.validation
        points = paths.survey(
            spec, problem, validation, furthest, ratio, coarse=family.takes_images
        )
        mixes = [point for point in points if point.mix]
        best, unit, turned = end, 1.0, {}
        if mixes and not spec.search.strength:
            unit = max(mixes, key=lambda p: self._constrained.penalised_utility(spec.target, p)).mix
            margins = train(unit), validation(unit)
            best = self._trainer.fitted(model.family, model.params, line.at(unit), margins, {})
        if mixes and (directions := self._constrained.directions):
            likely = line.at(paths.likely_to_pass(mixes).mix)
            turned = reversed_effects(
                likely, problem.schema, problem.validation.features, directions
            )
        path = [point.model_copy(update={"mix": point.mix / unit}) for point in points]
        measured = best.measure(spec, self._sizes.holdout)
        return best, measured.model_copy(update={"path": path, "reversed_effects": turned})

    def finish(self) -> Conclusion:
        return take_look(self._storage, lambda data: conclude(data, self._sweep, self._constrained))

    @cached_property
    def _trainer(self) -> TrialTrainer:
        return TrialTrainer(self._spec, self._dataset.problem, self._device)

    def _directions(self) -> dict[str, int]:
        problem, scorer = self._dataset.problem, self._scorer(self._sweep.baseline.model)
        return plain_directions(scorer, problem.schema, problem.validation.features)

    @cached_property
    def _baseline(self) -> BaselinePlan:
        return BaselinePlan.from_json(self._storage.plan("baseline"))

    @cached_property
    def _sweep(self) -> SweepPlan:
        return SweepPlan.from_json(self._storage.plan("sweep"))

    @cached_property
    def _constrained(self) -> ConstrainedPlan:
        return ConstrainedPlan.from_json(self._storage.plan("constrained"))

    def _load(self, model: StoredModel) -> Scorer:
        return model.load(self._storage).scorer

    def _score(self, model: StoredModel) -> tuple[Floats, Floats]:
        problem, scorer = self._dataset.problem, self._scorer(model)
        return scorer.margins(problem.train.features), scorer.margins(problem.validation.features)
