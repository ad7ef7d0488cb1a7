"""A study as a job: three stages, then the holdout confirmation."""

from collections.abc import Sequence
from functools import cached_property

import optuna

from fairtune.data.dataset import Dataset
from fairtune.jobs import Conclusion, JobStorage, Outcome, Plan, Stage, Submission, TrialRecord
from fairtune.models import registry as families
from fairtune.models.problem import Problem
from fairtune.models.protocol import Scorer
from fairtune.models.saved import SavedModel, unzipped, zipped
from fairtune.penalties import registry as penalties
from fairtune.spec.study import StudySpec
from fairtune.study import baseline, constrained, sweep
from fairtune.study.conclusion import conclude
from fairtune.study.sweep_state import SweepState
from fairtune.training import search_space, stored_dataset
from fairtune.training.measurements import is_collapsed, measurements
from fairtune.training.trial_trainer import TrialTrainer, seed_for
from fairtune.types import Json

KIND = "study"
#: TPE draws at random until it has seen this many trials.
_STARTUP_TRIALS = {"baseline": 5, "constrained": 10}


def submission(spec: StudySpec, dataset: Dataset, warnings: list[str], origin: Json) -> Submission:
    """Pack a checked study for the storage."""
    blobs, digest = stored_dataset.pack(dataset, warnings)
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
        self._stock = stored_dataset.StoredDataset(storage)
        self._spec = self._stock.spec
        self._rows = self._stock.size("train")
        self._plans: dict[str, Json] = {}
        self._scorers: dict[int, Scorer] = {}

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
            return Plan(sweep.plan(self._bench, self._storage), note)
        plan = constrained.plan(
            SweepState(spec, self._plan("sweep"), self._storage.trials("sweep"))
        )
        note = (
            "**Stage 3: constrained search.** The value is U = ℓ − α · max(0, c − γ), where ℓ is "
            f"{spec.utility}, c is the CvM (or the gap in its units, if that is larger), "
            f"γ = {plan['gamma']:.3g} and α = {plan['alpha']:.3g}. The model delivered is chosen "
            "by a test on the holdout, so it need not be the best trial here."
        )
        return Plan(plan, note)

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
        if stage == "baseline":
            return baseline.propose(self._spec, self._rows, slot, trial, peers)
        if stage == "sweep":
            return sweep.propose(self._spec, self._plan("sweep"), slot, trial, peers)
        return constrained.propose(self._spec, self._plan("sweep"), self._plan(stage), slot, trial)

    def train(self, stage: str, slot: int, proposal: Json) -> Outcome:
        spec, problem, family = self._spec, self._bench.problem, proposal["family"]
        start = None if stage == "baseline" else self._plan("sweep")["baselines"][family]
        model, trained, scores = self._bench.train(
            proposal,
            seed_for(spec.seed, stage, slot),
            None if start is None else lambda: self._baseline_scorer(start["number"]),
        )
        details = measurements(
            spec,
            problem.validation.outcomes(scores, model.threshold),
            problem.train.outcomes(model.link.scores(trained.train_margins), model.threshold),
            self._stock.size("holdout") / len(problem.validation),
        )
        attrs = {
            "utility": details["utility"],
            "cvm": details["cvm"],
            spec.target.metric: details["value"],
            "family": family,
            "penalty": proposal.get("penalty", "none"),
            "lambda": proposal.get("lambda", 0.0),
            "collapsed": is_collapsed(details, start["details"] if start else details),
        }
        value = details["utility"]
        if stage == "constrained":
            value, attrs["c"] = constrained.penalised_utility(spec, self._plan(stage), details)
        return Outcome(value, attrs, {**details, "settled": trained.settled}, zipped(model.files()))

    def finish(self) -> Conclusion:
        return conclude(self._stock)

    @cached_property
    def _bench(self) -> TrialTrainer:
        train, validation = self._stock.rows("train"), self._stock.rows("validation")
        problem = Problem.of(self._spec, self._stock.schema, train, validation)
        return TrialTrainer(self._spec, problem, self._device)

    def _plan(self, stage: str) -> Json:
        if stage not in self._plans:
            self._plans[stage] = self._storage.plan(stage)
        return self._plans[stage]

    def _baseline_scorer(self, number: int) -> Scorer:
        if number not in self._scorers:
            files = unzipped(self._storage.model("baseline", number))
            self._scorers[number] = SavedModel.from_files(files).scorer
        return self._scorers[number]
