"""Payoffs, and the incumbent's score as a feature."""

import numpy as np
import pytest

from fairtune.errors import InputError
from fairtune.models.problem import DecisionRule
from tests.data.support import in_order, loans, prepared, study

ROWS = np.arange(120)
FRAME = loans().assign(interest=ROWS * 2.5, old=600.0 + ROWS % 50)
PAYOFF = {"payoff": {"good": "interest", "bad": -5}}
CORRECTING = {"start_from": "incumbent", "incumbent": "old"}


def test_payoffs_follow_the_label_and_are_no_features():
    dataset = prepared(FRAME, **PAYOFF)
    expected = np.where(FRAME.approved == "yes", FRAME.interest, -5)
    assert list(in_order(dataset, lambda rows: rows.payoffs)) == list(expected)
    assert dataset.summary.ignored == {"interest": "in model.payoff"}


def test_a_score_that_is_corrected_is_a_feature_as_it_stands():
    dataset = prepared(FRAME, incumbent_lower_is_favourable=True, features=["age"], **CORRECTING)
    assert dataset.schema.numeric == ("age", "old")
    assert list(in_order(dataset, lambda rows: rows.features.numbers[:, 1])) == list(FRAME.old)
    alone = prepared(FRAME, features=["age"], incumbent="old")
    assert alone.schema.numeric == ("age",)
    assert alone.summary.fingerprint == dataset.summary.fingerprint


@pytest.mark.parametrize(
    ("frame", "keys", "message"),
    [
        (FRAME.assign(interest=FRAME.interest.mask(ROWS == 7)), PAYOFF, "position 7.*model.payoff"),
        (FRAME.drop(columns="interest"), PAYOFF, "model.payoff names 'interest'"),
        (FRAME, PAYOFF | {"features": ["interest"]}, "both model.payoff and data.features"),
        (FRAME, {"payoff": {"good": 1, "bad": "interest"}}, "losses as negative"),
        (FRAME, {"utility": "profit"}, "needs model.payoff"),
        (FRAME, {"payoff": {"good": -5, "bad": 1}}, "Swap them"),
        (FRAME, {"start_from": "incumbent"}, "Name its column in data.incumbent"),
        (FRAME.assign(old=FRAME.old.mask(ROWS < 3)), CORRECTING, "no score in 3 rows"),
        (FRAME.assign(old=1), CORRECTING, "'old' is constant"),
    ],
)
def test_bad_columns_are_refused(frame, keys, message):
    with pytest.raises(InputError, match=message):
        prepared(frame, **keys)


def test_without_a_threshold_the_payoffs_set_it():
    def threshold(**keys):
        train = prepared(FRAME, **keys).train
        return DecisionRule.of(study(utility="profit", **keys), train).threshold, train

    assert threshold(payoff={"good": 1, "bad": -5})[0] == pytest.approx(5 / 6)
    assert threshold(payoff={"good": 1, "bad": -5}, threshold=0.3)[0] == 0.3
    found, train = threshold(**PAYOFF)
    gain = np.average(train.payoffs, weights=train.row_weights() * train.labels)
    assert found == pytest.approx(5 / (gain + 5))
    with pytest.raises(InputError, match="no threshold breaks even"):
        threshold(payoff={"good": 5, "bad": 1})


@pytest.mark.parametrize("is_lower", [False, True])
def test_an_incumbent_that_runs_backwards_is_warned_of(is_lower):
    risk = FRAME.assign(old=(FRAME.approved != "yes") + ROWS / 200)
    dataset = prepared(risk, incumbent="old", incumbent_lower_is_favourable=is_lower)
    assert any("backwards" in one for one in dataset.warnings) != is_lower
