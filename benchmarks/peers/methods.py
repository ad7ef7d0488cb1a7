"""Each method, asked for a ``dp_gap`` of at most ``LIMIT`` on one split.

A method returns its ``answer`` to that request, the CPU ``seconds`` that the answer took, and its
``frontier``: the holdout figures of the same method at other settings.
"""

import tempfile
import time
from functools import cached_property
from unittest import mock

import numpy as np
import pandas as pd
import torch
from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss

from benchmarks import tables
from fairtune.models.problem import Problem
from fairtune.models.space import defaults
from fairtune.penalties import PenaltyKind, registry
from fairtune.training import search_space
from fairtune.training.trial_trainer import TrialTrainer
from fairtune.training.trials import Proposal

LIMIT = 0.05


def frame_of(rows):
    numbers = pd.DataFrame(rows.features.numbers).add_prefix("number")
    return numbers.join(pd.DataFrame(rows.features.codes + 1).add_prefix("code"))


class Booster(LGBMClassifier):
    """LightGBM with native categories, also when a wrapper calls ``fit``."""

    def fit(self, X, y, sample_weight=None):
        codes = [i for i, name in enumerate(X.columns) if name.startswith("code")]
        return super().fit(X, y, sample_weight=sample_weight, categorical_feature=codes)


class Split:
    """One split of a table: the same rows for every method."""

    def __init__(self, table, seed):
        self.spec = tables.spec_of(table, split_seed=seed, limit=LIMIT)
        self.data = tables.dataset_of(self.spec)
        parts = {name: getattr(self.data, name) for name in ("train", "validation", "holdout")}
        self.x = {name: frame_of(rows) for name, rows in parts.items()}
        self.y = {name: rows.labels.astype(int) for name, rows in parts.items()}
        self.s = {name: rows.sensitive[0].codes for name, rows in parts.items()}

    def figures(self, selected, part="holdout"):
        selected = np.asarray(selected).astype(bool)
        weights = getattr(self.data, part).row_weights()
        rates = [np.average(selected, weights=weights * (self.s[part] == g)) for g in (0, 1)]
        accuracy = np.average(selected == self.y[part], weights=weights)
        return {"accuracy": accuracy, "gap": abs(rates[0] - rates[1])}

    @cached_property
    def leaves(self):
        """The peers' booster gets the size of tree that is best on validation."""

        def loss(leaves):
            model = self.booster(leaves).fit(self.x["train"], self.y["train"])
            return log_loss(self.y["validation"], model.predict_proba(self.x["validation"]))

        return min((4, 15, 31), key=loss)

    def booster(self, leaves=None):
        return Booster(
            n_estimators=200,
            learning_rate=0.05,
            num_leaves=leaves or self.leaves,
            n_jobs=1,
            verbosity=-1,
        )

    def fitted(self, labels):
        return self.booster().fit(self.x["train"], labels["train"])


def _timed(work, *arguments):
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def _at_limits(split, fit, others):
    """Run ``fit(limit)``, which returns holdout decisions, at ``LIMIT`` and at other limits."""
    selected, seconds = _timed(fit, LIMIT)
    frontier = [split.figures(selected), *(split.figures(fit(limit)) for limit in others)]
    return {"answer": frontier[0], "seconds": seconds, "frontier": frontier}


def unconstrained(split):
    split.booster()
    return _at_limits(split, lambda _: split.fitted(split.y).predict(split.x["holdout"]), ())


def exponentiated_gradient(split):
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient

    # It bounds each group against the overall rate, so the gap's limit is scaled to match.
    larger = np.bincount(split.s["train"]).max() / len(split.s["train"])

    def fit(limit):
        model = ExponentiatedGradient(booster, DemographicParity(difference_bound=limit * larger))
        model.fit(split.x["train"], split.y["train"], sensitive_features=split.s["train"])
        return model.predict(split.x["holdout"], random_state=0)

    booster = split.booster()
    return _at_limits(split, fit, (0.015,))


def threshold_optimizer(split):
    from fairlearn.postprocessing import ThresholdOptimizer

    def fit(limit):
        model = ThresholdOptimizer(
            estimator=split.fitted(split.y), prefit=True, predict_method="predict_proba", tol=limit
        )
        model.fit(
            split.x["validation"], split.y["validation"], sensitive_features=split.s["validation"]
        )
        return model.predict(
            split.x["holdout"], sensitive_features=split.s["holdout"], random_state=0
        )

    split.booster()
    return _at_limits(split, fit, (0.015,))


def oxonfair(split):
    from oxonfair import DataDict, FairPredictor, group_metrics

    split.booster()
    (label, group), seconds = _timed(lambda: (split.fitted(split.y), split.fitted(split.s)))
    validation = DataDict(split.y["validation"], split.x["validation"], split.s["validation"])

    def fit(limit):
        model = FairPredictor(label, validation, inferred_groups=group, use_fast="hybrid")
        model.fit(group_metrics.accuracy, group_metrics.demographic_parity, limit)
        return model.predict(DataDict(split.y["holdout"], split.x["holdout"], split.s["holdout"]))

    result = _at_limits(split, fit, (0.01, 0.03))
    return result | {"seconds": result["seconds"] + seconds}


def fairret(split):
    """fairret's loss in our MLP, encoder and schedule, at a strength chosen on validation."""
    from fairret.loss import NormLoss
    from fairret.statistic import PositiveRate

    loss = NormLoss(PositiveRate())

    def penalty(batch):
        groups = torch.nn.functional.one_hot(batch.sensitive, 2).float()
        return loss(batch.scores[:, None], groups, pred_as_logit=False)

    def sweep():
        spec, data = split.spec, split.data
        trainer = TrialTrainer(
            spec, Problem.of(spec, data.schema, data.train, data.validation), "cpu"
        )
        params = defaults(search_space.space_of(spec, "mlp", len(data.train)))
        proposal = Proposal(family="mlp", params=params, penalty="fairret")
        base = trainer.train(proposal, 0).model
        return [base] + [
            trainer.train(proposal.at(strength), 0, lambda: base.scorer).model
            for strength in np.geomspace(0.02, 0.6, 7)
        ]

    with mock.patch.dict(registry._BUILT_IN, fairret=PenaltyKind("fairret", lambda _: penalty)):
        models, seconds = _timed(sweep)
    seen, frontier = (
        [split.figures(m.outcomes(getattr(split.data, part)).selected, part) for m in models]
        for part in ("validation", "holdout")
    )
    best = max(range(len(models)), key=lambda i: (-max(seen[i]["gap"], LIMIT), seen[i]["accuracy"]))
    return {"answer": frontier[best], "seconds": seconds, "frontier": frontier}


def fairtune(split):
    """The whole default study, from reading the file to the report."""

    def study():
        result = tables.run(split.spec)
        with tempfile.TemporaryDirectory() as folder:
            result.save(folder)
        return result.to_json()

    result, seconds = _timed(study)
    holdout = result["selected"]["holdout"]
    answer = {"accuracy": holdout["accuracy"], "gap": holdout["dp_gap"]}
    return {
        "answer": answer,
        "seconds": seconds,
        "frontier": [answer],
        "verdict": result["verdict"],
        "family": result["selected"]["family"],
    }


METHODS = {
    "LightGBM, no limit": unconstrained,
    "ExponentiatedGradient": exponentiated_gradient,
    "ThresholdOptimizer": threshold_optimizer,
    "OxonFair": oxonfair,
    "fairret": fairret,
    "fairtune": fairtune,
}
