"""A study withholds a group of one or two, and its model notices a code that is new to it."""

import warnings

import numpy as np
import pytest

import fairtune
from tests.support.studies import LENDING, SHORT, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def study():
    frame = table(3000)
    parts = np.resize(["train", "train", "validation", "holdout"], len(frame))
    frame = frame.assign(part=parts, late=np.resize([-7, *range(30)], len(frame)))
    frame["sex"] = np.where(np.arange(len(frame)) < 4, "x", frame["sex"])
    keys = {"family": "scorecard", "split": "part", "min_group_share": 0.02}
    return frame, fairtune.tune(frame, **LENDING, **SHORT, **keys)


def test_the_decision_of_a_group_of_one_is_in_no_table(study):
    for model in (study[1]["selected"], study[1]["baseline"]):
        *others, row = sorted(model["groups"], key=lambda one: one["group"])
        assert (row["group"], row["rows"]) == ("x", 1)
        assert row["selected"] is row["selection_rate"] is row["mean_score"] is None
        assert not any(one["all"] for one in model["densities"]["groups"] if one["group"] == "x")
        rate = sum(one["selected"] for one in others) / sum(one["rows"] for one in others)
        assert model["holdout"]["selection_rate"] == pytest.approx(rate)
    assert "'group': 'x'" not in str(study[1]["selected"]["explanation"])


@pytest.mark.parametrize(("column", "code"), [("late", -9), ("late", 999), ("age", -1)])
def test_a_code_that_training_never_had_gets_a_warning(study, column, code):
    frame, result = study
    with pytest.warns(UserWarning, match=f"'{column}' has {code} in 1 row"):
        result.model.predict(frame[:1].assign(**{column: code}))


def test_a_known_code_and_a_larger_amount_get_none(study):
    frame, result = study
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result.model.predict(frame[:2].assign(late=[-7, 45]))
    assert not [one for one in caught if "special code" in str(one.message)]
