import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fairtune.data.checks.screening import screen
from fairtune.data.generated import demo_frame
from tests.data.support import prepared

FRAME = demo_frame(3_000, 0)


def test_the_generated_table_is_learnable_and_biased_through_proxies():
    pd.testing.assert_frame_equal(demo_frame(3_000, 0), FRAME)
    features = pd.get_dummies(FRAME.drop(columns=["sex", "approved"])).astype(float)
    features = ((features - features.mean()) / features.std()).fillna(0)
    labels = FRAME.approved == "yes"
    decisions = pd.Series(LogisticRegression().fit(features, labels).predict(features))
    assert labels.mean() == pytest.approx(0.5, abs=0.04)
    assert (decisions == labels).mean() == pytest.approx(0.8, abs=0.03)
    assert np.ptp(decisions.groupby(FRAME.sex).mean()) == pytest.approx(0.2, abs=0.05)


def test_proxies_are_ranked_and_noise_does_not_score():
    noise = np.random.default_rng(0).integers(0, 900, len(FRAME))
    screening = screen(prepared(FRAME.assign(shop=noise), categorical=["shop"]))
    assert [one.feature for one in screening.proxies[:2]] == ["hours_per_week", "sector"]
    assert screening.predictors[0].feature == "credit_score"
    assert all(one.auc < 0.55 for one in screening.proxies if one.feature == "shop")
    assert screening.warnings() == []


def test_a_leak_through_missingness_and_a_copy_of_the_attribute_warn():
    frame = FRAME.assign(paid_out=FRAME.age.where(FRAME.approved == "yes"), title=FRAME.sex.str[0])
    leak, copy = screen(prepared(frame)).warnings()
    assert "'paid_out' alone gives away the target" in leak
    assert "'title' all but reveals the sensitive column 'sex'" in copy


def test_a_regression_leak_warns():
    dataset = prepared(FRAME.assign(tax=FRAME.income**2), target="income", favourable=None)
    assert "'tax' alone gives away" in screen(dataset).warnings()[0]
