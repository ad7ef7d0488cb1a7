"""One contract for every family that reads a table."""

import numpy as np
import pytest
import torch

from fairtune.models.saved import SavedModel
from tests.support.studies import CARD, MLP, TREES, Bench, table

pytestmark = pytest.mark.parametrize("model", [TREES, CARD, MLP], ids=["trees", "scorecard", "mlp"])


def proxied_table():
    """A proxy gives the group away, so every metric has a wide gap."""
    frame, random = table(), np.random.default_rng(0)
    first = frame["sex"] == frame["sex"][0]
    frame.loc[first & (random.random(len(frame)) < 0.3), "approved"] = "no"
    frame.loc[~first & (random.random(len(frame)) < 0.1), "approved"] = "yes"
    return frame.assign(proxy=first + random.normal(0, 0.5, len(frame)))


def regression_table():
    frame, random = table(), np.random.default_rng(0)
    frame["sun"] = random.uniform(-60, 60, len(frame))
    frame["hour"] = frame["sun"] + random.normal(0, 20, len(frame))
    frame["dew"] = random.normal(0, 8, len(frame))
    frame["heat"] = 5000 + 100 * (0.25 * frame["sun"] + frame["dew"])
    return frame[["sun", "hour", "dew", "heat"]]


@pytest.mark.parametrize("penalty", ["cs", "cvm"])
@pytest.mark.parametrize("metric", ["dp_gap", "eodds_gap", "ks_gap"])
def test_a_penalty_closes_the_gap_and_keeps_the_model_useful(model, penalty, metric):
    bench = Bench(proxied_table(), metric=metric, **model)
    baseline = bench.train()
    before = bench.figures(baseline, "train")
    after = bench.figures(bench.train_towards(baseline, penalty, 0.2), "train")
    assert after[metric] < 0.6 * before[metric]
    assert after["accuracy"] > before["accuracy"] - 0.1 > 0.6


def test_regression_with_a_continuous_attribute(model):
    keys = {"target": "heat", "favourable": None, "sensitive": ["sun"], "continuous": ["sun"]}
    bench = Bench(regression_table(), metric="cvm", **keys, **model)
    baseline = bench.train()
    before = bench.figures(baseline)
    after = bench.figures(bench.train_towards(baseline, "cvm", 0.4))
    assert before["rmse"] < 600
    assert after["cvm"] < 0.6 * before["cvm"]
    assert after["rmse"] < 0.9 * bench.data.holdout.labels.std()


def test_the_penalty_follows_a_selection_rate(model):
    bench = Bench(metric="impact_ratio", limit=0.8, selection_rate=0.1, **model)
    baseline = bench.train()
    fair = bench.train_towards(baseline, "cs", 0.03)
    assert bench.figures(fair, "validation")["selection_rate"] == pytest.approx(0.1, abs=0.002)
    assert bench.figures(baseline, "train")["impact_ratio"] < 0.6
    assert bench.figures(fair, "train")["impact_ratio"] > 0.75


def test_weights_steer_the_fit(model):
    frame = table()
    frame["w"] = np.where(frame["approved"] == "yes", 6.0, 1.0)
    plain, weighted = Bench(**model), Bench(frame, weight="w", **model)
    rows = plain.data.holdout.features
    assert weighted.train().scores(rows).mean() > plain.train().scores(rows).mean() + 0.15


def test_measuring_aside_closes_the_gap_on_new_rows(model):
    bench = Bench(**model | {"aside": True})
    baseline = bench.train()
    after = bench.figures(bench.train_towards(baseline, "cs", 0.1))
    assert after["dp_gap"] < 0.5 * bench.figures(baseline)["dp_gap"]
    assert after["accuracy"] > 0.7


def test_a_saved_model_gives_each_row_the_same_score_in_any_company(model):
    bench = Bench(**model)
    trained, rows = bench.train("cs", 1.0), bench.data.holdout.features
    loaded = SavedModel.from_files(trained.files())
    scores = loaded.scores(rows)
    assert np.array_equal(scores, trained.scores(rows))
    assert np.array_equal(scores[::-1], loaded.scores(rows.take(np.arange(len(rows))[::-1])))
    for row in range(20):
        assert loaded.scores(rows.take(slice(row, row + 1))) == scores[row]
    assert len(loaded.scores(rows.take(slice(0, 0)))) == 0


def test_the_seed_decides_the_model_and_the_global_generator_is_left_alone(model):
    bench, state = Bench(**model), torch.get_rng_state()
    first, again, other = (bench.train("cvm", 30.0, seed).files() for seed in (1, 1, 2))
    assert first == again
    assert (first == other) == (model["family"] == "scorecard")  # which draws nothing
    assert torch.equal(state, torch.get_rng_state())


def test_contributions_find_the_column_that_decides(model):
    frame = table()
    frame["key"] = np.random.default_rng(0).normal(size=len(frame))
    frame["approved"] = np.where(frame["key"] > 0, "yes", "no")
    bench = Bench(frame, **model)
    rows, column = bench.data.holdout.features, bench.data.schema.numeric.index("key")
    contributions = bench.train().scorer.contributions(rows)
    assert contributions.shape == (len(rows), len(bench.data.schema.columns))
    assert (contributions[rows.numbers[:, column] < -0.5].argmin(axis=1) == column).all()


@pytest.mark.parametrize("kind", ["number", "category", "many categories"])
def test_a_single_column_with_gaps_is_enough(model, kind):
    frame, random = table()[["sex"]], np.random.default_rng(0)
    levels = random.integers(200 if kind == "many categories" else 10, size=len(frame))
    frame["x"] = levels * 1e30 if kind == "number" else [f"level {level}" for level in levels]
    frame["approved"] = np.where(levels % 10 < 4, "yes", "no")
    frame.loc[::50, "x"] = None
    bench = Bench(frame, **model)
    assert bench.figures(bench.train("cs", 0.1))["accuracy"] > 0.9
