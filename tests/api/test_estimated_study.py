import numpy as np
import pytest

from tests.support.studies import run_study, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

KEYS = {
    "group_probabilities": {"sex": {"female": "p"}},
    "baseline_trials": 1,
    "sweep_trials": 3,
    "constrained_trials": 1,
}


def estimated(recorded):
    frame, random = table(6000), np.random.default_rng(0)
    looks_female = (frame["sex"] == "female") ^ (random.random(6000) < 0.1)
    frame["p"] = np.where(looks_female, 0.9, 0.1)
    return frame.assign(sex=frame["sex"].where(random.random(6000) < recorded))


@pytest.mark.parametrize("limit", [0.4, 1e-6])
def test_probabilities_alone_neither_confirm_a_study_nor_fail_it(limit):
    result = run_study(estimated(0).drop(columns="sex"), limit=limit, **KEYS)
    assert result.verdict == "unconfirmed"
    assert "trust_probabilities" in result["selected"]["reason"]
    assert "more rows" not in result.summary().lower()


def test_the_report_says_that_the_user_vouched_for_the_probabilities():
    frame = estimated(0).drop(columns="sex")
    result = run_study(frame, limit=0.4, trust_probabilities=True, **KEYS)
    assert result.verdict == "confirmed"
    assert "The user vouched for the probabilities" in result.summary()


def test_a_recorded_part_confirms_a_study():
    result = run_study(estimated(0.2), limit=0.4, **KEYS)
    assert result.verdict == "confirmed"
    assert "vouched" not in result.summary()
    assert all(row["recorded"] > 80 for row in result["selected"]["groups"])
