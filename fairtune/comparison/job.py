"""A comparison as a job.

The stages: ``baseline`` trains the unpenalised models; ``range-1`` to ``range-4`` find each
method's λ on the first split; ``models`` trains the rest; ``pictures`` looks at the chosen ones.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cache

import optuna

from fairtune.comparison import planning, runs_table, splits, training
from fairtune.comparison.design import Design, Method
from fairtune.comparison.state import FORMAT, ComparisonState, is_trained, stages_of
from fairtune.data.dataset import Dataset
from fairtune.errors import DivergedError
from fairtune.files import plain, to_json
from fairtune.jobs import Conclusion, JobStorage, Outcome, Plan, Submission, TrialRecord
from fairtune.models import registry as families
from fairtune.penalties import registry as penalties
from fairtune.spec import StudySpec
from fairtune.types import Json
from fairtune.version import __version__

KIND = "comparison"
_ABOUT = "about.json"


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
        stages=stages_of(design),
        blobs={**blobs, _ABOUT: to_json(about, indent=None).encode()},
        origin=origin,
        requires=tuple(sorted(needed)),
    )


class ComparisonJob:
    """See ``fairtune.jobs.Job``."""

    def __init__(self, storage: JobStorage, device: str) -> None:
        self._state = ComparisonState(storage, device)
        self._plan = cache(storage.plan)

    def open_stage(self, stage: str) -> Plan:
        return planning.plan(self._state, stage)

    def sampler(self, stage: str, slot: int) -> optuna.samplers.BaseSampler:
        return optuna.samplers.RandomSampler(0)

    def propose(
        self, stage: str, slot: int, trial: optuna.Trial, peers: Sequence[TrialRecord]
    ) -> Json:
        return dict(self._plan(stage)["tasks"][slot])

    def train(self, stage: str, slot: int, proposal: Json) -> Outcome:
        if stage == "pictures":
            from fairtune.comparison.pictures import draw

            return draw(self._state, proposal)
        try:
            return training.train(self._state, proposal)
        except DivergedError as error:
            if stage == "baseline":
                raise
            return training.diverged(self._state, proposal, str(error))

    def finish(self) -> Conclusion:
        spec, design, storage = self._state.spec, self._state.design, self._state.storage
        trials, pictures = self._state.before("pictures"), self._state.trials("pictures")
        about, runs = json.loads(storage.blob(_ABOUT)), runs_table.runs_of(spec, design, trials)
        rows = about["data"]["parts"]["train"]
        result = {
            "format": FORMAT,
            "comparison": storage.name,
            "study": spec.name,
            "target": asdict(spec.target),
            "utility": spec.utility,
            "splits": design.splits,
            "fixed_split": splits.is_fixed(spec),
            "holdout_looks": storage.look(design.splits),
            "lambdas": design.lambdas,
            "vary": [{"key": key, "values": values} for key, values in design.vary.items()],
            "data": about["data"],
            "warnings": about["warnings"] + _blunt_baselines(self._state.trials("baseline")),
            "methods": [_described(spec, method, rows) for method in design.methods],
            "table": runs_table.table_of(spec.target, design, runs),
            "curves": runs_table.curves_of(design, runs),
            "runs": runs,
            "failures": [
                {**trial.proposal, "stage": trial.stage, "error": trial.attrs["error"]}
                for trial in (*trials, *pictures)
                if not is_trained(trial)
            ],
            "pictures": [trial.details for trial in pictures if trial.details],
            "record": {**storage.origin, "version": __version__},
        }
        return Conclusion(plain(result), None)


def _blunt_baselines(baselines: Sequence[TrialRecord]) -> list[str]:
    """Warn of unpenalised models that look fair only because they decide alike for everybody."""
    blunt = (one for one in filter(is_trained, baselines) if not one.details["rarer_decisions"])
    return [
        f"The unpenalised model ({label}) makes the same decision for every validation row of a "
        "split. Its gaps in decisions are then 0 without being fair, and so may the others' be. "
        "Train it for longer, or set model.threshold or model.selection_rate."
        for label in dict.fromkeys(trial.proposal["method"] for trial in blunt)
    ]


def _described(spec: StudySpec, method: Method, rows: int) -> Json:
    return {
        "method": method.label,
        "title": method.title,
        "baseline": method.baseline.label,
        **asdict(method),
        "smoothing": {},
        **method.proposal(spec, rows),
    }
