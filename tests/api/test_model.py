import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairtune
from fairtune import InputError, Model
from tests.support.delivered import lending, train
from tests.support.studies import table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize(
    ("favourable", "other"),
    [("yes", "no"), (1, 0), (0, 1), (True, False), (1.0, -1.0), (0.1, 2.5), ("None", "1")],
)
def test_predictions_compare_equal_with_the_training_labels(favourable, other):
    frame = table(1500)
    frame["approved"] = frame["approved"].map({"yes": favourable, "no": other})
    model = Model(train(frame, favourable=favourable))
    assert (model.predict(frame) == frame["approved"]).mean() > 0.75
    assert model.classes.tolist() == [other, favourable]
    assert isinstance(model.classes.tolist()[0], bool) == isinstance(other, bool)


def test_labels_that_were_strings_stay_strings():
    saved = train(table(1500).replace({"approved": {"yes": "1", "no": "0"}}), favourable="1")
    model = Model(
        replace(saved, provenance=saved.provenance.model_copy(update={"text_labels": True}))
    )
    assert set(model.predict(table(200))) == {"0", "1"}


@pytest.mark.parametrize("family", ["trees", "mlp"])
def test_a_row_gets_one_answer_however_it_arrives(family, tmp_path):
    model, frame = Model(lending(family)), table(200)
    scores = model.scores(frame)
    others = frame.drop(columns=["sex", "approved"]).iloc[::-1, ::-1].assign(extra="x")
    assert np.array_equal(model.scores(others)[::-1], scores)
    assert model.scores(frame.iloc[[7]])[0] == scores[7]
    assert model.predict_frame(frame.iloc[:0], reasons=2).shape == (0, 4)
    for copy in (fairtune.load(model.save(tmp_path)), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.scores(frame), scores)
    pd.testing.assert_frame_equal(frame, table(200))


def test_every_form_of_answer_agrees():
    model, frame = Model(lending()), table(200).set_axis(range(900, 700, -1))
    answers = model.predict_frame(frame, reasons=1)
    assert list(answers) == ["prediction", "score", "reason_1"]
    assert answers.index.equals(frame.index)
    assert np.array_equal(answers["prediction"] == "yes", answers["score"] > model.threshold)
    assert np.array_equal(answers["prediction"], model.predict(frame))
    assert np.allclose(model.predict_proba(frame), np.c_[1 - answers["score"], answers["score"]])


@pytest.mark.parametrize("family", ["trees", "mlp"])
def test_reasons_name_what_was_made_worse(family):
    good = table(200).assign(
        credit_score=760, debt_to_income=0.1, late_payments=0, income=60_000, hours_per_week=45
    )
    model = Model(lending(family))
    for column, value in (("credit_score", 520), ("debt_to_income", 0.8)):
        reasons = model.predict_frame(good.assign(**{column: value}), reasons=1)["reason_1"]
        assert (reasons == column).mean() > 0.9
    everything = model.predict_frame(good, reasons=len(model.features)).iloc[:, 2:]
    assert not (everything == "credit_score").any(axis=None)
    assert everything.iloc[:, -1].isna().all()


def test_a_regression_gives_values():
    frame = table(1500)
    model = Model(train(frame.drop(columns="approved"), target="hours_per_week", favourable=None))
    assert abs(model.predict(frame).mean() - frame["hours_per_week"].mean()) < 0.5
    assert list(model.predict_frame(frame)) == ["prediction"]
    with pytest.raises(InputError, match="Use predict"):
        model.predict_proba(frame)


def test_unseen_categories_are_reported_at_the_callers_line():
    with pytest.warns(UserWarning, match="'sector'.* 200 rows.*'mining'") as caught:
        Model(lending()).predict(table(200).assign(sector="mining"))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("verdict", ["unconfirmed", "not_met"])
def test_a_model_that_was_not_confirmed_says_so(verdict):
    model = Model(
        replace(lending(), provenance=lending().provenance.model_copy(update={"verdict": verdict}))
    )
    with pytest.warns(UserWarning, match=verdict):
        model.predict(table(200))
    assert f"dp_gap ≤ 0.1: {verdict}" in repr(model)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (table(200).drop(columns=["age", "home"]), "'age', 'home'"),
        (table(200).iloc[0], "one dimension"),
        ("new.csv", "is a path"),
        (np.zeros((3, 10)), "needs columns"),
        (None, "needs columns"),
    ],
)
def test_what_is_not_the_models_table_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        Model(lending()).predict(rows)
