"""Small problems and studies on the generated table."""

from functools import cache

from fairtune.api.studies import Study, storage_or_scratch
from fairtune.data.generated import demo_frame
from fairtune.data.prepare import dataset_from_frame
from fairtune.fairness.catalogue import measure
from fairtune.models.problem import Problem
from fairtune.models.space import defaults
from fairtune.spec import study_from_keywords, to_toml
from fairtune.training import search_space
from fairtune.training.lambda_search import strength_for, strength_scale
from fairtune.training.trial_trainer import TrialTrainer

LENDING = {"target": "approved", "favourable": "yes", "sensitive": ["sex"], "limit": 0.1}
BUDGET = {"baseline_trials": 2, "sweep_trials": 3, "constrained_trials": 2}
SHORT = {"baseline_trials": 1, "sweep_trials": 2, "constrained_trials": 1}
TREES = {
    "family": "trees",
    "rounds": 30,
    "learning_rate": 0.2,
    "correction_rounds": 25,
    "aside": False,
}
CARD = {"family": "scorecard", "correction_rounds": 30}
MLP = {
    "family": "mlp",
    "epochs": 8,
    "hidden": [16],
    "learning_rate": 0.01,
    "correction_rounds": 10,
    "aside": False,
}


@cache
def _table(rows):
    return demo_frame(rows, 0)


def table(rows=8000):
    return _table(rows).copy()


def run_study(frame=None, *, storage=None, device="cpu", model=TREES, **keys):
    study = Study.from_frame(table() if frame is None else frame, **LENDING | BUDGET | model | keys)
    with storage_or_scratch(storage) as url:
        return study.run(url, workers=1, device=device)


def write_study(folder, frame=None, *, model=TREES, **keys):
    """Write a table and its study file, and return the latter's path."""
    (table() if frame is None else frame).to_csv(folder / "table.csv", index=False)
    named = {"name": "loans", "path": "table.csv"}
    path = folder / "loans.toml"
    path.write_text(to_toml(study_from_keywords(**LENDING | BUDGET | model | named | keys)))
    return path


class Bench:
    """Trains single models, without a storage."""

    def __init__(self, frame=None, *, device="cpu", **keys):
        self.spec = study_from_keywords(**LENDING | keys)
        self.data = dataset_from_frame(self.spec, table() if frame is None else frame)
        self.problem = Problem.of(
            self.spec, self.data.schema, self.data.train, self.data.validation
        )
        self.trainer = TrialTrainer(self.spec, self.problem, device)

    def proposal(self, penalty=None, strength=0.0):
        family, rows = self.spec.model.family, len(self.data.train)
        params = defaults(search_space.space_of(self.spec, family, rows))
        return search_space.proposal_of(self.spec, family, penalty or "cs", params, rows).at(
            strength
        )

    def train(self, penalty=None, strength=0.0, seed=0, **more):
        return self.trainer.train(self.proposal(penalty, strength), seed, **more).model

    def train_towards(self, baseline, penalty, share):
        """Train at the λ that is guessed to leave ``share`` of the baseline's gap."""
        scale = strength_scale(self.spec, self.problem, baseline.scorer, self.proposal(penalty))
        order = search_space.traits_of(self.spec, penalty).order
        strength = strength_for(scale, order, share)
        return self.train(penalty, strength, baseline=lambda: baseline.scorer)

    def figures(self, model, part="holdout"):
        return measure(model.outcomes(getattr(self.data, part)), self.spec.limit.metric)
