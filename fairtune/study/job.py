"""A study as a job: three stages, then the holdout confirmation."""

from collections.abc import Sequence
from functools import cached_property

import optuna

from fairtune.data.dataset import Dataset
from fairtune.jobs import Conclusion, JobStorage, Outcome, Plan, Stage, Submission, TrialRecord
from fairtune.models import registry as families
from fairtune.models.protocol import Scorer
from fairtune.models.saved import zipped
from fairtune.penalties import registry as penalties
from fairtune.spec.study import StudySpec
from fairtune.study import baseline, constrained, sweep
from fairtune.study.conclusion import conclude
from fairtune.study.constrained import ConstrainedPlan
from fairtune.study.sweep_state import SweepPlan, SweepState
from fairtune.training import search_space
from fairtune.training.stored_dataset import StoredDataset, pack_study
from fairtune.training.trial_trainer import TrialTrainer, seed_for
from fairtune.training.trials import Proposal, StoredModel, StudyTrial
from fairtune.types import Json

KIND = "study"
#: TPE draws at random until it has seen this many trials.
_STARTUP_TRIALS = {"baseline": 5, "constrained": 10}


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
        self._scorers: dict[StoredModel, Scorer] = {}

    def open_stage(self, stage: str) -> Plan:
        spec = self._spec
        if stage == "baseline":
            note = f"**Stage 1: baseline.** No penalty. The value is {spec.utility} on validation."
            return Plan({}, note)
        if stage == "sweep":
            note = (
                "**Stage 2: sweep.** With the best baseline settings fixed, λ and the penalty's "
                f"smoothing vary until the trials lie on both sides of the {spec.target.metric} "
                f"limit of {spec.target.limit:g}. The value is {spec.utility} on validation. "
                "These trials calibrate the CvM cutoff γ."
            )
            return Plan(sweep.plan(self._dataset).to_json(), note)
        plan = constrained.plan(SweepState.read(self._storage))
        note = (
            "**Stage 3: constrained search.** The value is U = ℓ − α · max(0, c − γ), where ℓ is "
            f"{spec.utility}, c is the CvM (or the gap in its units, if that is larger), "
            f"γ = {plan.gamma:.3g} and α = {plan.alpha:.3g}. The model delivered is chosen "
            "by a test on the holdout, so it need not be the best trial here."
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
        self, stage: str, slot: int, trial: optuna.Trial, peers: Sequence[TrialRecord]
    ) -> Json:
        spec, trials = self._spec, StudyTrial.parse(peers)
        if stage == "baseline":
            proposal = baseline.propose(spec, self._sizes.train, slot, trial, trials)
        elif stage == "sweep":
            proposal = sweep.propose(SweepState(spec, self._sweep, trials), slot, trial)
        else:
            proposal = constrained.propose(spec, self._sweep, self._constrained, slot, trial)
        return proposal.to_json()

    def train(self, stage: str, slot: int, proposal: Json) -> Outcome:
        spec, proposed = self._spec, Proposal.from_json(proposal)
        start = None if stage == "baseline" else self._sweep.baselines[proposed.family]
        fitted = self._trainer.train(
            proposed,
            seed_for(spec.seed, stage, slot),
            None if start is None else lambda: self._scorer(start.model),
        )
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

    def finish(self) -> Conclusion:
        return conclude(self._dataset, self._sweep, self._constrained)

    @cached_property
    def _trainer(self) -> TrialTrainer:
        return TrialTrainer(self._spec, self._dataset.problem, self._device)

    @cached_property
    def _sweep(self) -> SweepPlan:
        return SweepPlan.from_json(self._storage.plan("sweep"))

    @cached_property
    def _constrained(self) -> ConstrainedPlan:
        return ConstrainedPlan.from_json(self._storage.plan("constrained"))

    def _scorer(self, model: StoredModel) -> Scorer:
        if model not in self._scorers:
            self._scorers[model] = model.load(self._storage).scorer
        return self._scorers[model]
