import io

import numpy as np
import pandas as pd
import pytest

import fairtune
from fairtune import InputError, Model
from tests.support import ROOT
from tests.support.delivered import cli, lending, train, write_model  # noqa: F401
from tests.support.studies import table

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIRST_RELEASE = ROOT / "tests/compatibility/format-1"
WORDING = """feature,direction,text
credit_score,low,"Credit score too low, for now"
Debt to income,,=Too much debt
"""


def model_of(name):
    if name.startswith("first "):
        return fairtune.load(FIRST_RELEASE / name.removeprefix("first "))
    return Model(train(model={"family": name}) if name == "scorecard" else lending(name))


@pytest.mark.parametrize("name", ["trees", "mlp", "scorecard", "first trees"])
def test_a_reason_has_its_value_and_the_way_that_it_errs(name):
    model, good = model_of(name), table(200).assign(credit_score=760, debt_to_income=0.1)
    for column, value, direction in (("credit_score", 520, "low"), ("debt_to_income", 0.8, "high")):
        found = model.predict_frame(good.assign(**{column: value}), reasons=1, reason_values=True)
        named = found[found["reason_1"] == column]
        assert len(named) > 20
        assert set(named["reason_1_value"]) == {value}
        assert set(named["reason_1_direction"]) == {direction}


def test_a_rare_corner_of_a_curve_does_not_set_the_direction():
    frame, random = table(4000), np.random.default_rng(0)
    frame["ratio"] = random.random(4000)
    chance = np.select([frame["ratio"] < 0.6, frame["ratio"] < 0.93], [0.7, 0.2], 1)
    frame["approved"] = np.where(random.random(4000) < chance, "yes", "no")
    model = Model(train(frame, features=["ratio", "age"]))
    rows = frame[:200].assign(ratio=0.75)
    assert (
        model.scores(rows.assign(ratio=0.99)).mean() > model.scores(rows.assign(ratio=0.3)).mean()
    )
    found = model.predict_frame(rows, reasons=1, reason_values=True)
    assert set(found["reason_1_direction"]) == {"high"}


def test_a_notice_has_the_user_s_words_for_refused_rows_alone(cli, tmp_path):
    frame, data, wording = table(200), tmp_path / "new.csv", tmp_path / "words.csv"
    frame.to_csv(data, index=False)
    wording.write_text(WORDING)
    options = ["--reasons", 2, "--reason-values", "--refused-only", "--reason-texts", wording]
    done = cli("predict", write_model(lending(), tmp_path / "m"), data, *options)
    found = pd.read_csv(io.StringIO(done.stdout), dtype=str)
    names = Model(lending()).predict_frame(frame, reasons=1)["reason_1"]
    refused = found["prediction"] == "no"
    assert found[~refused].iloc[:, 2:].isna().all(axis=None)
    low = refused & (names == "credit_score")
    assert set(found.loc[low, "reason_1"]) == {"Credit score too low, for now"}
    assert (
        found.loc[low, "reason_1_value"].tolist()
        == frame.loc[low, "credit_score"].map(str).tolist()
    )
    assert set(found.loc[refused & (names == "debt_to_income"), "reason_1"]) == {"'=Too much debt"}
    assert "no text without a direction for 'age'" in done.stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,words\nage,Too young\n", "needs the columns 'feature' and 'text'"),
        ("feature,text\nagee,Too young\n", "line 2.*Did you mean 'age'"),
        ("feature,direction,text\nage,down,Too young\n", "'down' is not a direction"),
        ("feature,text\nage,\nhome,Rents\n", "has no text"),
        ("feature,text\nage,Too young\nage,Too old\n", "already has"),
    ],
)
def test_bad_wording_is_refused(tmp_path, content, message):
    (tmp_path / "words.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        Model(lending()).predict_frame(table(200), reasons=1, reason_texts=tmp_path / "words.csv")


def test_the_options_need_a_number_of_reasons():
    with pytest.raises(InputError, match="need `reasons`"):
        Model(lending()).predict_frame(table(200), refused_only=True)


@pytest.mark.parametrize("name", ["trees", "mlp", "scorecard", "first trees", "first mlp"])
def test_a_blank_that_training_never_had_is_warned_of(name):
    model, frame = model_of(name), table(200).assign(credit_score=[np.nan] * 3 + [700] * 197)
    with pytest.warns(UserWarning, match="never blank") as caught:
        scores = model.scores(frame)[:3]
    (message,) = (str(one.message) for one in caught if "never blank" in str(one.message))
    assert "blank: 'credit_score' in 3 rows. " in message
    as_zero, as_median = (model.scores(frame.assign(credit_score=x))[:3] for x in (0, 680))
    assert abs(scores - as_median).sum() < abs(scores - as_zero).sum()


def test_first_format_trees_take_a_blank_for_a_value_near_the_median():
    model, rows = model_of("first trees"), pd.read_csv(FIRST_RELEASE / "table.csv")
    for name in ("credit_score", "debt_to_income"):
        blank = model.scores(rows.assign(**{name: np.nan}))
        middle = rows[name].quantile(np.linspace(0.3, 0.7, 41))
        assert any(np.array_equal(blank, model.scores(rows.assign(**{name: x}))) for x in middle)


def test_a_number_in_another_unit_is_warned_of(recwarn):
    model, frame = model_of("trees"), table(200)
    model.scores(frame)
    assert not any("unit" in str(one.message) for one in recwarn)
    with pytest.warns(UserWarning, match="Nearly every value of 'credit_score' is below"):
        model.scores(frame.assign(credit_score=frame.credit_score / 1000))


def test_percentages_that_have_become_fractions_are_refused(cli, tmp_path):
    frame = table(1500)
    percent = (frame["debt_to_income"] * 100).round()
    saved = train(frame.assign(debt_to_income=percent.map("{:.0f}%".format)))
    with pytest.raises(InputError, match="'debt_to_income' is on another scale"):
        Model(saved).scores(frame)
    frame.to_csv(tmp_path / "new.csv", index=False)
    done = cli("predict", write_model(saved, tmp_path / "m"), tmp_path / "new.csv")
    assert (done.returncode, done.stdout) == (2, "")
    assert len(Model(saved).scores(frame.assign(debt_to_income=percent))) == len(frame)
