"""A loss is one class and one line in the registry."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import fairtune
from fairtune.tasks import Task, registry
from tests.serving.test_exporting import run
from tests.support.studies import CARD, SHORT, run_study, table


class SquaredWithLogLink(Task):
    name = "throwaway"

    def _losses(self, margins, labels, arrays):
        return (arrays.exp(margins) - labels) ** 2 / 2

    def _derivatives(self, margins, labels):
        return (np.exp(margins) - labels) * np.exp(margins), np.exp(2 * margins)

    def _scores(self, margins):
        return np.exp(margins)

    def _margins(self, scores):
        return np.log(scores)

    def exported(self, graph, margins):
        return graph.op("Exp", margins)

    def standardisation(self, labels):
        return 0.0, 1.0


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_new_loss_is_trained_stored_and_exported(monkeypatch, tmp_path):
    monkeypatch.setitem(registry.TASKS, "throwaway", SquaredWithLogLink)
    frame = table(2000)
    truth = np.exp(frame["age"].fillna(40) / 50 - 1)
    frame["cost"] = truth * np.random.default_rng(0).gamma(20, 1 / 20, len(frame))
    result = fairtune.tune(
        frame,
        target="cost",
        lower_is_favourable=True,
        sensitive="sex",
        limit=0.1,
        loss="throwaway",
        family="scorecard",
        baseline_trials=1,
        sweep_trials=2,
        constrained_trials=1,
    )
    model = fairtune.load(result.model.save(tmp_path / "model"))
    assert np.median(np.abs(model.predict(frame) / truth - 1)) < 0.1
    scores = model.scores(frame)
    session_scores, selected = run(model.export(tmp_path / "model.onnx"), frame)
    assert session_scores == pytest.approx(scores, rel=1e-6)
    assert np.array_equal(selected, scores < model.threshold)


class Exponential(Task):
    """AdaBoost's loss, whose margin is half the log-odds."""

    name, classes, utilities = "throwaway", 2, ("accuracy",)

    def _losses(self, margins, labels, arrays):
        return arrays.exp((1 - 2 * labels) * margins)

    def _derivatives(self, margins, labels):
        losses = self._losses(margins, labels, np)
        return (1 - 2 * labels) * losses, losses

    def _scores(self, margins):
        return expit(2 * margins)

    def _margins(self, scores):
        return logit(scores) / 2

    def standardisation(self, labels):
        return 0.0, 1.0


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_cutoff_of_the_points_follows_a_new_link(monkeypatch, tmp_path):
    monkeypatch.setitem(registry.TASKS, "throwaway", Exponential)
    frame, keys = table(2000).dropna(), {"loss": "throwaway", "selection_rate": 0.3}
    model = run_study(frame, model=CARD, features=["income"], **SHORT | keys).model
    points = pd.read_csv(model.export(tmp_path / "points.csv", "points")).set_index("kind")
    shape = points.loc["number"]
    totals = points["points"]["base"] + np.interp(frame["income"], shape["value"], shape["points"])
    assert np.array_equal(totals > points["points"]["cutoff"], model.predict(frame) == "yes")
