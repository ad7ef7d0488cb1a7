"""The utility and the threshold of a study that names none."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairtune
from fairtune.data.decision import default_decision
from tests.support.studies import CARD, Bench, run_study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BRIEF = {"baseline_trials": 1, "sweep_trials": 2, "constrained_trials": 1}


def patients(shift, rows=6000):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 2)), columns=["age", "stays"])
    happens = random.random(rows) < expit((frame.age + frame.stays) / 2 + shift)
    return frame.assign(
        sex=random.choice(["f", "m"], rows), approved=np.where(happens, "yes", "no")
    )


@pytest.mark.parametrize("shift", [-2.3, 2.3])
def test_a_rare_label_is_decided_at_its_own_rate(shift):
    frame = patients(shift)
    result = run_study(frame, model=CARD, **BRIEF)
    assert result["utility"] == "balanced_accuracy"
    assert result.model.threshold == pytest.approx((frame.approved == "yes").mean(), abs=0.002)
    assert 0.3 < (result.model.predict(frame) == "yes").mean() < 0.7
    assert result["selected"]["holdout"]["balanced_accuracy"] > 0.58
    assert fairtune.monitor(result.model, frame).to_json()["utility"] == "balanced_accuracy"


@pytest.mark.parametrize(
    ("shift", "keys", "expected"),
    [
        (0, {}, None),
        (-2.3, {"utility": "accuracy"}, None),
        (0, {"selection_rate": 0.1}, ("balanced_accuracy", None)),
        (-2.3, {"threshold": 0.3}, ("balanced_accuracy", 0.3)),
        (-2.3, {"utility": "auc"}, ("auc", pytest.approx(0.11, abs=0.01))),
    ],
)
def test_what_a_study_states_is_kept(shift, keys, expected):
    bench = Bench(patients(shift), **keys)
    found = default_decision(bench.spec, bench.data.train)
    assert (found and (found.utility, found.threshold)) == expected
