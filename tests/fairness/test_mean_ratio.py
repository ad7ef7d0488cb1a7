"""The ratio of mean scores, and the gap in false positive rates."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import false_positive_rate_difference

import fairtune
from fairtune.errors import InputError
from tests.support.studies import CARD, SHORT, run_study


def policies(rows=6000):
    """Young drivers have half as many claims again, and their kind of car gives them away."""
    random = np.random.default_rng(0)
    young = random.random(rows) < 0.3
    power, miles = random.normal(1.2 * young), random.normal(size=rows)
    frequency = 0.05 * np.exp(0.35 * power + 0.3 * miles)
    return pd.DataFrame(
        {
            "age": np.where(young, "young", "older"),
            "power": power,
            "miles": miles,
            "frequency": frequency,
            "cost": 2000 * frequency * random.gamma(8, 1 / 8, rows),
        }
    )


@pytest.mark.parametrize("score", ["frequency", "cost"])
def test_a_price_is_compared_in_its_own_units_whichever_way_is_favourable(score):
    frame = policies()
    means = frame.groupby("age")[score].mean()
    keys = {"sensitive": "age", "score": score, "metric": "mean_ratio", "limit": 0.8}
    for direction in (None, True, False):
        found = fairtune.audit(frame, **keys, lower_is_favourable=direction)
        assert found["value"] == pytest.approx(means.older / means.young)
        assert found.verdict == "not_met"
    surcharged, favoured = (
        fairtune.audit(frame, **keys, lower_is_favourable=True, reference={"age": reference})
        for reference in ("older", "young")
    )
    assert (surcharged.verdict, favoured.verdict) == ("not_met", "confirmed")
    assert surcharged["by_attribute"]["age"]["worst_pair"] == ["young", "older"]
    assert favoured["value"] == pytest.approx(means.young / means.older)


def test_negative_scores_and_targets_are_refused():
    frame, keys = policies(500), {"sensitive": "age", "metric": "mean_ratio", "limit": 0.8}
    with pytest.raises(InputError, match="never negative"):
        fairtune.audit(frame, score="miles", **keys)
    with pytest.raises(InputError, match="never negative"):
        fairtune.tune(frame, target="miles", **keys)
    assert (
        "negative"
        in fairtune.audit(frame, sensitive="age", score="miles")["undefined"]["mean_ratio"]
    )


def test_a_study_brings_the_mean_prices_together():
    frame = policies().drop(columns="frequency")
    keys = {"target": "cost", "favourable": None, "sensitive": ["age"], "lower_is_favourable": True}
    result = run_study(frame, model=CARD, **SHORT, **keys, metric="mean_ratio", limit=0.85)
    assert result["baseline"]["holdout"]["mean_ratio"] < 0.75
    assert result.verdict == "confirmed"
    means = pd.Series(result.model.scores(frame)).groupby(frame.age).mean()
    assert 0.85 < means.older / means.young < 0.97
    assert means @ frame.age.value_counts(normalize=True) == pytest.approx(frame.cost.mean(), 0.03)


def test_the_gap_in_false_positive_rates_is_fairlearn_s():
    frame = policies().eval("chosen = frequency < 0.06\ngood = cost < 100")
    keys = {"decision": "chosen", "favourable": True, "target": "good", "metric": "fpr_gap"}
    expected = false_positive_rate_difference(
        frame.good, frame.chosen, sensitive_features=frame.age
    )
    assert fairtune.audit(frame, sensitive="age", **keys)["value"] == pytest.approx(expected)
