"""A comparison as a job.

The stages: ``baseline`` trains the unpenalised models; ``range-1`` to ``range-4`` find each
method's λ on the first split; ``models`` trains the rest; ``pictures`` looks at the chosen ones.
Each stage's work is listed when it opens, so no result depends on the number of workers.
"""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cache

import optuna

from fairtune.data.dataset import Dataset
from fairtune.errors import DivergedError, FairtuneError
from fairtune.files import plain, to_json
from fairtune.jobs import Conclusion, Outcome, Plan, Shelf, Stage, Submission, TrialRecord
from fairtune.metrics import group_table, score_densities
from fairtune.models import registry as families
from fairtune.models.saved import SavedModel, unzipped
from fairtune.penalties import registry as penalties
from fairtune.search import menu
from fairtune.search.comparison import ladder, splits, tables, training
from fairtune.search.comparison.design import POST, Design, Method
from fairtune.search.points import Point
from fairtune.spec import StudySpec, parse_study
from fairtune.types import Json
from fairtune.version import __version__

KIND = "comparison"
FORMAT = 1
_ABOUT = "about.json"
_NOTES = {
    "baseline": "**The unpenalised models**, on every split.",
    "range": "**Finding each method's range of λ**, on the first split.",
    "models": "**The penalised models** that remain, on every split.",
    "pictures": "**Score densities** and other pictures of the first split's chosen models.",
}


def _stages(design: Design) -> tuple[Stage, ...]:
    scouts, baselines = len(design.scouts), len(design.baselines)
    rounds = enumerate(ladder.rounds(design.steps), 1)
    stages = (
        Stage("baseline", baselines * design.splits),
        *(Stage(f"range-{number}", rungs * scouts) for number, rungs in rounds),
        Stage("models", design.models - baselines * design.splits - scouts * design.steps),
        Stage("pictures", baselines + len(design.penalised)),
    )
    return tuple(stage for stage in stages if stage.budget)


def submission(
    spec: StudySpec, design: Design, datasets: Iterable[Dataset], about: Json, origin: Json
) -> Submission:
    """Pack a comparison, under a name that changes with anything that would change its result.

    ``about`` holds the first split's ``data`` summary and the ``warnings``.
    """
    blobs, digest = splits.pack(datasets)
    # The design is text, since the order of its varied keys matters and a database may change it.
    settings = {"format": FORMAT, "study": spec.settings(), "design": to_json(asdict(design))}
    fingerprint = about["data"]["fingerprint"]
    identity = json.dumps([settings, digest, fingerprint], sort_keys=True)
    needed = {name for one in design.penalised for name in penalties.requirements(one.penalty)}
    for method in design.baselines:
        needed |= set(families.requirements(method.spec(spec).model.family))
    return Submission(
        name=f"{spec.name}-compare-{hashlib.sha256(identity.encode()).hexdigest()[:8]}",
        kind=KIND,
        settings=settings,
        digest=digest,
        fingerprint=fingerprint,
        stages=_stages(design),
        blobs={**blobs, _ABOUT: to_json(about, indent=None).encode()},
        origin=origin,
        requires=tuple(sorted(needed)),
    )


def _task(method: Method, strength: float | None, split: int) -> Json:
    return {"method": method.label, "lambda": strength, "split": split}


class ComparisonJob:
    """See ``fairtune.jobs.Job``."""

    def __init__(self, shelf: Shelf, device: str) -> None:
        if shelf.settings["format"] > FORMAT:
            raise FairtuneError(f"{shelf.name!r} is from a newer fairtune. Upgrade this one.")
        self._shelf, self._device = shelf, device
        self._spec = parse_study(shelf.settings["study"], source=f"the stored {shelf.name!r}")
        self._design = Design.from_json(json.loads(shelf.settings["design"]))
        self._plan = cache(shelf.plan)
        self._ended: dict[str, list[TrialRecord]] = {}
        self._current: splits.Split | None = None

    def open_stage(self, stage: str) -> Plan:
        design, (kind, _, number) = self._design, stage.partition("-")
        if kind == "baseline":
            tasks = [_task(m, 0.0, k) for k in range(design.splits) for m in design.baselines]
        elif kind == "range":
            count = ladder.rounds(design.steps)[int(number) - 1]
            earlier = self._trials(before=stage)
            rungs = [
                [_task(m, s, 0) for s in self._rungs(m, earlier, count)] for m in design.scouts
            ]
            tasks = [task for step in zip(*rungs, strict=True) for task in step]
        elif kind == "models":
            tasks = self._remaining(self._trials(before=stage))
        else:
            tasks = self._chosen(self._trials(before=stage))
        note = f"{_NOTES[kind]} The value is {self._spec.utility} on validation."
        return Plan({"tasks": tasks}, note)

    def sampler(self, stage: str, slot: int) -> optuna.samplers.BaseSampler:
        return optuna.samplers.RandomSampler(0)

    def propose(
        self, stage: str, slot: int, trial: optuna.Trial, peers: Sequence[TrialRecord]
    ) -> Json:
        return dict(self._plan(stage)["tasks"][slot])

    def train(self, stage: str, slot: int, proposal: Json) -> Outcome:
        method = self._design.named(proposal["method"])
        if stage == "pictures":
            return self._picture(method, proposal)
        split, strength, start = self._split(proposal["split"]), proposal["lambda"], None
        if method.penalised and (baseline := self._baseline(method, split.index)):
            start = training.Start(
                baseline.details, lambda: self._model("baseline", baseline.number).scorer
            )
        try:
            return training.train(self._spec, self._design, split, method, strength, start)
        except DivergedError as error:
            if not method.penalised:
                raise
            return training.diverged(self._spec, split, method, strength, str(error))

    def finish(self) -> Conclusion:
        spec, design, trials = self._spec, self._design, self._trials(before="pictures")
        about, runs = json.loads(self._shelf.blob(_ABOUT)), tables.runs_of(spec, design, trials)
        pictures = sorted(self._shelf.trials("pictures"), key=lambda trial: trial.slot)
        result = {
            "format": FORMAT,
            "comparison": self._shelf.name,
            "study": spec.name,
            "target": asdict(spec.target),
            "utility": spec.utility,
            "splits": design.splits,
            "fixed_split": splits.is_fixed(spec),
            "holdout_looks": self._shelf.look(design.splits),
            "lambdas": design.lambdas,
            "vary": [{"key": key, "values": values} for key, values in design.vary.items()],
            **about,
            "methods": [
                self._described(m, about["data"]["parts"]["train"]) for m in design.methods
            ],
            "table": tables.table_of(spec.target, design, runs),
            "curves": tables.curves_of(design, runs),
            "runs": runs,
            "failures": [
                {key: trial.proposal[key] for key in ("method", "lambda", "split")}
                | {"stage": trial.stage, "error": trial.attrs["error"]}
                for trial in (*trials, *pictures)
                if trial.state != "FAIL" and not tables.is_trained(trial)
            ],
            "pictures": [trial.details for trial in pictures if trial.details],
            "record": {**self._shelf.origin, "version": __version__},
        }
        return Conclusion(plain(result), None)

    def _split(self, index: int) -> splits.Split:
        """Keep one split in memory: a stage's tasks come split by split."""
        if self._current is None or self._current.index != index:
            looks = self._design.splits
            self._current = splits.Split(self._shelf, self._spec, index, looks, self._device)
        return self._current

    def _trials(self, *, before: str) -> list[TrialRecord]:
        """Return the last attempt at each slot of the earlier stages."""
        names = [stage.name for stage in _stages(self._design)]
        return [t for name in names[: names.index(before)] for t in self._of_ended(name)]

    def _of_ended(self, stage: str) -> list[TrialRecord]:
        if stage not in self._ended:
            trials = (trial for trial in self._shelf.trials(stage) if trial.state != "FAIL")
            self._ended[stage] = sorted(trials, key=lambda trial: trial.slot)
        return self._ended[stage]

    def _baseline(self, method: Method, split: int) -> TrialRecord | None:
        task = _task(method.baseline, 0.0, split)
        trained = filter(tables.is_trained, self._of_ended("baseline"))
        return next((trial for trial in trained if trial.proposal == task), None)

    def _model(self, stage: str, number: int) -> SavedModel:
        return SavedModel.from_files(unzipped(self._shelf.model(stage, number)))

    def _rungs(self, method: Method, trials: list[TrialRecord], count: int) -> list[float]:
        spec, baseline = method.spec(self._spec), self._baseline(method, 0)
        traits, scale = menu.traits_of(spec, method.penalty), 1.0
        own = [trial for trial in trials if trial.proposal["method"] == method.label]
        if baseline and not own:
            split = self._split(0)
            proposal = method.proposal(self._spec, len(split.problem.train))
            model = self._model("baseline", baseline.number)
            scale = split.bench(spec).strength_scale(model, proposal)
        rungs = {
            trial.proposal["lambda"]: _share_left(spec, trial, baseline, traits.needs_labels)
            for trial in own
        }
        return ladder.next_rungs(rungs, scale, traits.order, count)

    def _remaining(self, trials: list[TrialRecord]) -> list[Json]:
        design, done = self._design, [trial.proposal for trial in trials]

        def strengths(method: Method) -> Sequence[float]:
            scout = design.scout_of(method).label
            return design.lambdas or sorted(t["lambda"] for t in done if t["method"] == scout)

        ladders = [(method, strengths(method)) for method in design.penalised]
        tasks = (
            _task(method, rungs[step], split)
            for split in range(design.splits)
            for step in range(design.steps)
            for method, rungs in ladders
        )
        return [task for task in tasks if task not in done]

    def _chosen(self, trials: list[TrialRecord]) -> list[Json]:
        """Return a task for each method, with the trial of its model chosen on the first split."""
        runs = tables.runs_of(self._spec, self._design, trials)
        strengths = {r["method"]: r["lambda"] for r in runs if r["chosen"] and r["split"] == 0}
        tasks = []
        for method in (method for method in self._design.methods if method.penalty != POST):
            task = _task(method, strengths.get(method.label), 0)
            found = next(([t.stage, t.number] for t in trials if t.proposal == task), None)
            tasks.append({**task, "trial": found})
        return tasks

    def _picture(self, method: Method, task: Json) -> Outcome:
        from fairtune.models.networks.network import NetworkScorer
        from fairtune.search.comparison import pictures

        if task["trial"] is None:
            return Outcome(0.0, {"method": method.label})
        (stage, number), design, split = task["trial"], self._design, self._split(0)
        trial = next(trial for trial in self._of_ended(stage) if trial.number == number)
        model, problem = self._model(stage, number), split.problem
        holdout = model.outcomes(split.holdout)
        details = {
            "method": method.label,
            "lambda": task["lambda"],
            "epochs": trial.details["epochs"] or None,
            "densities": score_densities(
                holdout, min(max(math.isqrt(len(holdout.scores)) // 2, 10), 40)
            ),
            "groups": group_table(holdout, self._spec.target.confidence),
            "threshold": model.threshold,
            "tsne": None,
            "landscape": None,
        }
        if isinstance(model.scorer, NetworkScorer):
            if design.tsne:
                details["tsne"] = pictures.embedding(model.scorer, problem.validation)
            if design.landscape and method.penalised:
                proposal = {**method.proposal(self._spec, len(problem.train)), "lambda": 1.0}
                pressure = menu.pressure_of(method.spec(self._spec), proposal, seed=0)
                assert pressure is not None
                details["landscape"] = pictures.landscape(model.scorer, problem, pressure)
        return Outcome(trial.details["utility"], {"method": method.label}, details)

    def _described(self, method: Method, rows: int) -> Json:
        return {
            "smoothing": {},
            **method.proposal(self._spec, rows),
            **asdict(method),
            "method": method.label,
            "title": method.title,
            "baseline": method.baseline.label,
        }


def _share_left(
    spec: StudySpec, trial: TrialRecord, baseline: TrialRecord | None, within_labels: bool
) -> float:
    """Return the share of the baseline's validation gap that a trial leaves; 0 if it overshot.

    A penalty that looks within the true labels has also done its work once ``eo_gap`` is closed.
    """
    if baseline is None or not tables.is_trained(trial):
        return 0.0
    point, origin = (Point.of(spec, one, baseline.details) for one in (trial, baseline))
    if point is None or origin is None or origin.gap <= 0:
        return 0.0
    after, before = (one.details["validation"].get("eo_gap") for one in (trial, baseline))
    share = max(point.gap, 0.0) / origin.gap
    return min(share, after / before) if within_labels and before and after is not None else share
