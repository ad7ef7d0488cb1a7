"""Payoffs, and the incumbent's score as a feature."""

import numpy as np
import pytest

from fairtune.errors import InputError
from tests.data.support import in_order, loans, prepared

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
        (FRAME, {"start_from": "incumbent"}, "Name its column in data.incumbent"),
        (FRAME.assign(old=FRAME.old.mask(ROWS < 3)), CORRECTING, "no score in 3 rows"),
        (FRAME.assign(old=1), CORRECTING, "'old' is constant"),
    ],
)
def test_bad_columns_are_refused(frame, keys, message):
    with pytest.raises(InputError, match=message):
        prepared(frame, **keys)
