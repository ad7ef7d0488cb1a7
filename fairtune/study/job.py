"""A study as a job: three stages, then the holdout confirmation."""

import warnings
from collections.abc import Callable, Mapping
from functools import cache, cached_property

import optuna
from optuna.exceptions import ExperimentalWarning

from fairtune.data.dataset import Dataset
from fairtune.inference.forecasts import forecast
from fairtune.jobs import Conclusion, JobStorage, Plan, Stage, Submission, TrialRecord, TrialResult
from fairtune.migrations.defaults import earlier_defaults
from fairtune.models import registry as families
from fairtune.models.effects import PlainEffect
from fairtune.models.protocol import Scorer
from fairtune.models.saved import zipped
from fairtune.penalties import registry as penalties
from fairtune.results.study import FreeModel
from fairtune.search import baseline, constrained, paths, sweep
from fairtune.search.baseline import BaselinePlan
from fairtune.search.constrained import ConstrainedPlan
from fairtune.search.directions import free_model
from fairtune.search.paths import SurveyedPath
from fairtune.search.sweep_state import Aim, SweepPlan, SweepState
from fairtune.spec.study import StudySpec
from fairtune.study.feasibility import testability_of
from fairtune.study.looks import take_look
from fairtune.study.result import Search, conclude
from fairtune.training import search_space
from fairtune.training.measurements import FittedModel, Measurements, PathPoint
from fairtune.training.stored_dataset import StoredDataset, pack_study
from fairtune.training.trial_trainer import TrialTrainer, seed_for
from fairtune.training.trials import Proposal, StoredModel, StudyTrial, best_trial
from fairtune.types import Json

KIND = "study"
#: TPE draws at random until it has seen this many trials.
_STARTUP_TRIALS = 2


def submission(spec: StudySpec, dataset: Dataset, warnings: list[str], origin: Json) -> Submission:
    """Pack a checked study for the storage."""
    blobs, digest = pack_study(dataset, warnings, testability_of(spec, dataset))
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
        earlier_defaults=earlier_defaults(spec),
    )


class StudyJob:
    """See ``fairtune.jobs.Job``."""

    def __init__(self, storage: JobStorage, device: str) -> None:
        self._storage, self._device = storage, device
        self._dataset = StoredDataset(storage)
        self._spec, self._sizes = self._dataset.spec, self._dataset.about.summary.parts
        self._scorer = cache(self._load)

    def open_stage(self, stage: str) -> Plan:
        spec = self._spec
        if stage == "baseline":
            note = f"**Stage 1: baseline.** No penalty. The value is {spec.utility} on validation."
            return Plan(baseline.plan(self._dataset).to_json(), note)
        if stage == "sweep":
            note = (
                "**Stage 2: sweep.** Each trial fine-tunes a baseline while λ rises, with a "
                f"penalty and a smoothing of its own. The value is the {spec.utility} on "
                f"validation where its path meets the {spec.target.metric} limit with room for the "
                "test, less a price if it never does. These paths calibrate γ and λ."
            )
            return Plan(sweep.plan(self._dataset, self._baseline).to_json(), note)
        plan = constrained.plan(SweepState.read(self._storage))
        note = (
            "**Stage 3: constrained search.** The value is U = ℓ − α · max(0, c − γ), where ℓ is "
            f"{spec.utility}, c is the CvM (or the gap in its units, if that is larger), "
            f"γ = {plan.gamma:.3g} and α = {plan.alpha:.3g}. Each trial stands at the best "
            "point of its path, and the holdout tests the path of the best trial."
        )
        return Plan(plan.to_json(), note)

    def sampler(self, stage: str, slot: int) -> optuna.samplers.BaseSampler:
        # Ranges differ from trial to trial, which only the independent form of TPE allows.
        tpe = optuna.samplers.TPESampler(
            n_startup_trials=_STARTUP_TRIALS,
            seed=seed_for(self._spec.seed, stage, slot),
            multivariate=False,
        )
        if stage != "sweep" or not (fixed := sweep.fixed(self._sweep, slot)):
            return tpe
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            return optuna.samplers.PartialFixedSampler(fixed, tpe)

    def propose(
        self, stage: str, slot: int, trial: optuna.Trial, peers: Callable[[], list[TrialRecord]]
    ) -> Json:
        spec = self._spec
        if stage == "baseline":
            trials, rows = StudyTrial.parse(peers()), self._sizes.train
            return baseline.propose(spec, self._baseline, rows, slot, trial, trials).to_json()
        if stage == "sweep":
            return sweep.propose(SweepState(spec, self._sweep, peers()), slot, trial).to_json()
        return constrained.propose(spec, self._sweep, self._start, slot, trial).to_json()

    def train(self, stage: str, slot: int, proposal: Json) -> TrialResult:
        proposed, seed = Proposal.from_json(proposal), seed_for(self._spec.seed, stage, slot)
        if stage == "baseline":
            fitted = self._trainer.train(proposed, seed)
            measured = fitted.measure(self._spec, self._sizes.holdout)
            attrs = self._attrs(proposed, measured, 0.0, None)
            return TrialResult(
                measured.utility, attrs, measured.to_json(), zipped(fitted.model.files())
            )
        spec = self._limited if stage == "constrained" else self._spec
        path = self._path(spec, proposed, seed, self._held)
        if stage == "sweep":
            aim = self._aim(path)
            point = min(path.points, key=lambda one: max(one.gap(spec.target), aim.gap))
            curve = self._sweep.curve(spec, proposed.family, path.points)
            value, more, files = self._sweep.promise(spec, curve, aim), {}, {}
        else:
            plan = self._constrained
            point = max(path.points, key=lambda one: plan.penalised_utility(spec.target, one))
            value = plan.penalised_utility(spec.target, point)
            more, files = {"c": plan.c(spec.target, point)}, path.models.files()
        fitted = self._fitted(proposed, path, point)
        measured = fitted.measure(spec, self._sizes.holdout)
        origin = self._sweep.baselines[proposed.family].measured
        attrs = self._attrs(proposed, measured, point.strength, origin) | more
        details = measured.model_copy(update={"steps": path.points}).to_json()
        return TrialResult(value, attrs, details, zipped(fitted.model.files() | files))

    def finish(self) -> Conclusion:
        best = best_trial(self._storage)
        search = Search(self._sweep, self._constrained, best, self._held, self._if_free(best))
        return take_look(self._storage, lambda dataset: conclude(dataset, search))

    def _path(
        self, spec: StudySpec, proposal: Proposal, seed: int, held: Mapping[str, PlainEffect]
    ) -> SurveyedPath:
        origin = self._sweep.baselines[proposal.family]
        run = self._trainer.run(proposal, seed, self._scorer(origin.model), held)
        problem, constant = self._trainer.problem, self._sweep.constant_utility
        return paths.survey(spec, problem, run, origin.measured, constant)

    def _aim(self, path: SurveyedPath) -> Aim:
        """Foresee the test of the path's first model within the limit, or else of its fairest."""
        target = self._spec.target
        limit = target.gap(target.limit)
        point = min(path.points, key=lambda one: max(one.gap(target), limit))
        outcomes = self._trainer.problem.validation_outcomes(path.validation[point.step])
        foreseen = forecast(target, outcomes, self._sizes.holdout / self._sizes.validation)
        return Aim(limit, foreseen.margin, foreseen.spread)

    def _fitted(self, proposal: Proposal, path: SurveyedPath, point: PathPoint) -> FittedModel:
        scorer, margins = path.models.at(point.step), path.validation[point.step]
        return self._trainer.fitted(proposal.family, path.params, scorer, margins, {})

    def _attrs(
        self, proposal: Proposal, own: Measurements, strength: float, origin: Measurements | None
    ) -> Json:
        chosen = {"family": proposal.family, "penalty": proposal.penalty, "lambda": strength}
        return own.attrs(self._spec.target.metric, origin) | chosen

    def _if_free(self, best: StudyTrial | None) -> FreeModel | None:
        """If the best path falls short of the aim, train it once more with no direction held."""
        spec, aim = self._limited, self._constrained.aim
        if not best or not self._held or self._spec.fairness.max_utility_loss:
            return None
        points = [self._sweep.baseline.point, best.point, *best.measured.steps]
        if min(point.gap(spec.target) for point in points) <= aim:
            return None
        path = self._path(spec, best.proposal, seed_for(spec.seed, best.stage, best.slot), {})
        return free_model(spec, self._trainer.problem, path, self._held, aim)

    @cached_property
    def _trainer(self) -> TrialTrainer:
        return TrialTrainer(self._spec, self._dataset.testable_problem, self._device)

    @cached_property
    def _held(self) -> dict[str, PlainEffect]:
        return self._trainer.held_effects(self._scorer(self._sweep.baseline.model))

    @cached_property
    def _baseline(self) -> BaselinePlan:
        return BaselinePlan.from_json(self._storage.plan("baseline"))

    @cached_property
    def _sweep(self) -> SweepPlan:
        return SweepPlan.from_json(self._storage.plan("sweep"))

    @cached_property
    def _constrained(self) -> ConstrainedPlan:
        return ConstrainedPlan.from_json(self._storage.plan("constrained"))

    @cached_property
    def _start(self) -> Proposal:
        return constrained.start_of(SweepState.read(self._storage), self._constrained.arm)

    @cached_property
    def _limited(self) -> StudySpec:
        """The study with its limit, which under ``max_utility_loss`` the sweep has found."""
        return self._spec.with_limit(self._constrained.calibration.limit)

    def _load(self, model: StoredModel) -> Scorer:
        return model.load(self._storage).scorer
