"""Features that leak a part of the outcome stop a study, and honest ones that are strong do not."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy.special import expit

from fairtune.data.prepare import dataset_from_frame
from fairtune.data.refining import refined
from fairtune.spec import study_from_keywords

ROWS = 5000
A, B, HIDDEN = np.random.default_rng(0).normal(size=(3, ROWS))
LOT, DRAW = np.random.default_rng(1).random((2, ROWS))
CHANCE = expit(0.4 * (A + B) + 0.8 * HIDDEN + 1)
GOOD = DRAW < CHANCE
TABLE = pd.DataFrame({"a": A, "b": B, "sex": np.resize(["f", "m"], ROWS), "y": GOOD * 1})


def refusal(columns, **keys):
    spec = study_from_keywords(target="y", favourable=1, sensitive=["sex"], limit=0.1, **keys)
    return refined(spec, dataset_from_frame(spec, TABLE.assign(**columns))).refusal


@pytest.mark.parametrize(
    "later",
    [
        np.where(~GOOD & (LOT < 0.7), 900 * LOT, 0),
        np.where(~GOOD & (LOT < 0.5), -900 * LOT, 0),
        np.where(GOOD & (LOT < 0.6), 40 * LOT, np.nan),
        np.where(~GOOD & (LOT < 0.5), "sent to collection", "open"),
    ],
    ids=["amount", "negative", "filled in", "category"],
)
def test_values_that_only_one_label_has_stop_a_study(later):
    assert "Some values of 'later'" in refusal({"later": later})
    assert refusal({"later": later}, known_beforehand=["later"]) is None


def test_pure_values_in_a_small_share_of_a_label_do_not():
    assert refusal({"gain": np.where(GOOD & (LOT < 0.18), 9000 * LOT, 0)}) is None


def test_a_score_that_was_fitted_to_the_rows_stops_a_study_in_any_form():
    inputs = TABLE[["a", "b"]]
    old = LGBMClassifier(verbose=-1, n_jobs=1).fit(inputs, GOOD).predict_proba(inputs)[:, 1]
    points = (600 - 40 * np.log(old / (1 - old))).round()
    for columns in ({"old": old}, {"old": points}, {"old": old, "band": (old * 10).round()}):
        assert "fitted to these rows" in refusal(columns)
    assert refusal({"old": old}, known_beforehand=["old"]) is None


@pytest.mark.parametrize("honest", [CHANCE, HIDDEN, A + B + 2 * HIDDEN + LOT])
def test_an_honest_score_with_inputs_of_its_own_does_not(honest):
    assert refusal({"bureau": honest}) is None
