from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import energy_distance

from fairtune.metrics import target_value, utility
from fairtune.models.divergences import BINS, directions
from fairtune.models.paths import ModelPath
from fairtune.models.registry import find
from fairtune.penalties import cs_divergence
from fairtune.training.trials import PairSteering
from tests.support.studies import MLP, Bench

CENTRES = (np.arange(BINS) + 0.5) / BINS


@cache
def groups_table(rows=12_000):
    """Of four groups, "behind" trails far, "near" a little, and the others not at all."""
    random = np.random.default_rng(0)
    group = random.choice(["big", "level", "near", "behind"], rows, p=[0.55, 0.15, 0.15, 0.15])
    frame = pd.DataFrame({"sex": group, "skill": random.normal(size=rows)})
    frame["wealth"] = random.normal(size=rows) - 2.0 * (group == "behind")
    frame["years"] = random.normal(size=rows) - 0.25 * (group == "near")
    merit = 2 * frame.skill + frame.wealth + frame.years + random.logistic(size=rows)
    return frame.assign(approved=np.where(merit > 0, "yes", "no"), pay=merit)


def steered(bench, penalty="cs", rate_share=1.0):
    steering = PairSteering(rate_share=rate_share, margin_share=0.0)
    proposal = bench.proposal(penalty, 1e-9).model_copy(update={"steering": steering})
    return bench.trainer.train(proposal, 0).model


def _slopes(divergence, *groups):
    """Return how fast the divergence falls as each group's scores in each bin rise."""
    step, slopes = 1e-4, np.zeros((2, BINS))
    for side, scores in enumerate(groups):
        for index in np.unique(scores):
            changed = [CENTRES[one] for one in groups]
            before, inside = divergence(*changed), scores == index
            changed[side] = changed[side] + step * inside
            after = divergence(*changed)
            changed[side] = changed[side] - 2 * step * inside
            slopes[side, index] = (divergence(*changed) - after) / inside.mean()
            assert before > 0
    return slopes


def _cs(first, second):
    codes = torch.arange(2).repeat_interleave(torch.tensor([len(first), len(second)]))
    return float(cs_divergence(torch.tensor(np.r_[first, second]), codes, bandwidth=0.3))


@pytest.mark.parametrize(
    ("name", "divergence"), [("cs", _cs), ("cvm", lambda a, b: energy_distance(a, b) ** 2)]
)
def test_a_pair_moves_down_the_slope_of_its_divergence(name, divergence):
    random = np.random.default_rng(0)
    groups = [(random.beta(a, 2, 600) * BINS).astype(int) for a in (1, 3)]
    low, high = (np.bincount(one, minlength=BINS)[None] / len(one) for one in groups)
    found, expected = np.vstack(directions(name, low, high, 0.3)), _slopes(divergence, *groups)
    seen = np.vstack([low, high]) > 0
    assert found[seen] / np.linalg.norm(found[seen]) == pytest.approx(
        expected[seen] / np.linalg.norm(expected[seen]), abs=2e-3
    )


@pytest.mark.parametrize(
    ("keys", "penalty", "rate_share"),
    [
        ({"family": "trees", "limit": 0.12}, "cs", 0.0),
        ({"family": "trees", "limit": 0.12}, "cvm", 0.0),
        ({"family": "scorecard", "metric": "impact_ratio", "limit": 0.8}, "cs", 1.0),
        ({"family": "scorecard", "limit": 0.1, "selection_rate": 0.2}, "cs", 1.0),
        ({"family": "scorecard", "metric": "eo_gap", "limit": 0.07}, "cs", 1.0),
        ({"family": "scorecard", "metric": "ks_gap", "limit": 0.15}, "cvm", 0.0),
        ({"family": "scorecard", "metric": "cvm", "limit": 0.008}, "cvm", 0.0),
        ({"family": "scorecard", "limit": 0.12, "target": "pay", "favourable": None}, "cs", 0.5),
        (MLP | {"limit": 0.12, "correction_rounds": 40, "correction_rate": 3e-3}, "cs", 1.0),
    ],
)
def test_the_worst_pair_lands_near_its_aim(keys, penalty, rate_share):
    bench = Bench(groups_table(), drop=["approved" if "target" in keys else "pay"], **keys)
    target = bench.spec.target

    def gap(model):
        parts = bench.data.train, bench.data.validation
        return np.mean([target.gap(target_value(target.metric, model.outcomes(p))) for p in parts])

    aim, before = target.gap(target.limit), gap(bench.train())
    assert before > 1.6 * aim
    assert abs(gap(steered(bench, penalty, rate_share)) - aim) < 0.25 * (before - aim)


def test_a_pair_within_its_aim_is_left_alone():
    bench = Bench(groups_table(), drop=["pay"], family="scorecard", limit=0.15)
    plain, model = bench.train(), steered(bench)
    wealth, years = (bench.data.schema.numeric.index(name) for name in ("wealth", "years"))
    rows = bench.data.holdout.features

    def weight(card, column):
        return card.scorer.contributions(rows)[:, column].std()

    assert weight(model, wealth) < 0.7 * weight(plain, wealth)
    assert weight(model, years) > 0.9 * weight(plain, years)


def test_a_limit_out_of_reach_leaves_a_model_that_still_predicts():
    """No feature tells "level" from "big", so noise between them can't be steered away."""
    bench = Bench(groups_table(3000), drop=["pay"], family="trees", limit=1e-4)
    assert utility("accuracy", steered(bench).outcomes(bench.data.holdout)) > 0.7


@pytest.mark.parametrize("keys", [{"family": "trees"}, {"family": "scorecard"}, MLP])
def test_a_path_runs_from_the_baseline_to_the_run_in_ordinary_models(keys):
    bench = Bench(**keys)
    plain, family, rows = bench.train(), find(keys["family"]), bench.data.holdout.features
    end = bench.train("cs", 3.0, baseline=lambda: plain.scorer)
    path = ModelPath(family, plain.scorer, end.scorer)
    for mix, model in ((0, plain), (1, end)):
        assert path.at(mix).margins(rows) == pytest.approx(model.scorer.margins(rows), abs=1e-4)
    loaded = family.load(path.at(0.4).files(), end.params, end.schema)
    assert loaded.margins(rows) == pytest.approx(path.margins(rows)(0.4), abs=1e-9)
    assert np.abs(loaded.margins(rows) - plain.scorer.margins(rows)).mean() > 0.01
