"""The models of one split, each trained once: as ``fairtune compare`` would, and then cached."""

import hashlib
import json
from functools import cache, cached_property

from benchmarks.tables import STUDIES
from fairtune.comparison.design import NONE, POST, Method
from fairtune.comparison.postprocessing import EqualisedOdds
from fairtune.data.prepare import load_dataset
from fairtune.data.refining import refined
from fairtune.errors import DivergedError
from fairtune.fairness.catalogue import measure
from fairtune.fairness.limit import signed_gaps
from fairtune.migrations.defaults import with_first_defaults
from fairtune.models.problem import Problem
from fairtune.spec import load_study, with_keys
from fairtune.training import lambda_search, search_space
from fairtune.training.trial_trainer import TrialTrainer, seed_for


class Split:
    def __init__(self, study, number, folder):
        spec = with_first_defaults(load_study(STUDIES / f"{study}.toml"))
        self.spec = with_keys(spec, {"split_seed": number})
        self._seed, self._folder = seed_for(spec.seed, "comparison", number), folder / study
        self._data = refined(self.spec, load_dataset(self.spec, STUDIES, plain=True))
        self._fitted = cache(self._train)

    @cached_property
    def _problem(self):
        data = self._data
        return Problem.of(self.spec, data.schema, data.train, data.validation)

    def _cached(self, key, compute):
        identity = self.spec.settings(), self._data.summary.fingerprint, key
        name = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
        path = self._folder / f"{name}.json"
        if not path.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_text(json.dumps(compute()))
            path.with_suffix(".part").replace(path)
        return json.loads(path.read_text())

    def _train(self, penalty, variant=(), strength=0.0):
        method = Method(penalty, dict(variant))
        proposal = method.proposal(self.spec, len(self._problem.train)).at(strength)
        trainer = TrialTrainer(method.spec(self.spec), self._problem, "cpu")
        return trainer.train(proposal, self._seed, lambda: self._fitted(NONE).model.scorer)

    def figures(self, method, strength=0.0):
        """Return a model's holdout figures, or ``None`` if its training diverged."""
        return self._cached((method.label, strength), lambda: self._measure(method, strength))

    def _measure(self, method, strength):
        try:
            if method.penalised:
                fitted = self._train(method.penalty, method.variant, strength)
            else:
                fitted = self._fitted(NONE)
        except DivergedError:
            return None
        holdout, metric = fitted.model.outcomes(self._data.holdout), self.spec.limit.metric
        if method.penalty == POST:
            holdout = EqualisedOdds.fit(fitted.validation).apply(holdout, self._seed)
        signs = signed_gaps(metric, holdout) if self.spec.limit.kind.of_decisions else []
        return measure(holdout, metric) | {"lambda": strength, "signs": signs}

    def first_strength(self, method, share):
        """Guess the λ that leaves ``share`` of the gap, and return it with the penalty's order."""
        spec = method.spec(self.spec)
        order = search_space.traits_of(spec, method.penalty).order

        def scale():
            proposal = method.proposal(self.spec, len(self._problem.train))
            model = self._fitted(NONE).model
            return lambda_search.strength_scale(spec, self._problem, model.scorer, proposal)

        return lambda_search.strength_for(self._cached(method.label, scale), order, share), order
