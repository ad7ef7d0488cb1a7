"""A regression of which less is better."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import fairtune
from fairtune.api.studies import Study
from fairtune.errors import InputError
from fairtune.spec import load_study
from tests.support.delivered import cli  # noqa: F401
from tests.support.studies import CARD, LENDING, run_study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PRICE = {
    "target": "premium",
    "favourable": None,
    "baseline_trials": 1,
    "sweep_trials": 4,
    "constrained_trials": 1,
}
AGAINST_MEN = {"metric": "smd", "reference": {"sex": "m"}, "limit": 0.25}


def policies(rows=4000, seed=0):
    """Women have more claims, and so pay more."""
    random = np.random.default_rng(seed)
    woman = random.random(rows) < 0.5
    claims, garage = random.normal(size=rows) + woman, random.normal(size=rows)
    premium = 800 + 90 * claims - 60 * garage + random.normal(0, 40, rows)
    sex = np.where(woman, "f", "m")
    return pd.DataFrame({"claims": claims, "garage": garage, "sex": sex, "premium": premium})


def priced(frame=None, **keys):
    return run_study(policies() if frame is None else frame, model=CARD, **PRICE | keys)


@cache
def lower():
    frame = policies().assign(today=lambda rows: 800 + 90 * rows.claims)
    return priced(frame, **AGAINST_MEN, lower_is_favourable=True, incumbent="today")


@pytest.mark.parametrize(
    "keys", [AGAINST_MEN, {"metric": "impact_ratio", "limit": 0.8}, {"selection_rate": 0.2}]
)
def test_a_study_that_depends_on_the_direction_needs_it(keys):
    with pytest.raises(InputError, match=r"never guessed\. Set data\.lower_is_favourable"):
        priced(**keys)


def test_a_gap_needs_no_direction_and_reasons_do():
    result = priced(metric="smd", limit=0.3)
    assert result.model.predict(policies()).mean() == pytest.approx(845, abs=10)
    with pytest.raises(InputError, match="lower_is_favourable"):
        result.model.predict_frame(policies(), reasons=1)


def test_the_surcharge_is_what_the_limit_holds_down():
    result, others = lower(), policies(20_000, 1)
    assert result["baseline"]["holdout"]["smd"] > 0.6
    prices = pd.Series(result.model.predict(others))
    means = prices.groupby(others.sex).mean()
    assert result.verdict == "confirmed"
    assert (means["f"] - means["m"]) / prices.std() < 0.25
    assert prices.mean() == pytest.approx(others.premium.mean(), rel=0.02)


def test_the_result_is_in_the_targets_units_and_selects_the_cheapest():
    result = lower()
    for figures in (result["baseline"], result["incumbent"]):
        women, men = figures["groups"]
        assert women["mean_score"] > men["mean_score"] > 700
        assert women["selection_rate"] < men["selection_rate"]
        assert women["mean_score_interval"][0] < women["mean_score"]
    selected = result["selected"]
    edges = selected["densities"]["edges"]
    assert 0 < edges[0] < selected["threshold"] == result.model.threshold < edges[-1]
    assert "backwards" not in str(result["warnings"])
    assert "is below the model's threshold" in result.summary()


def test_a_stated_threshold_is_in_the_targets_units():
    result = priced(limit=0.5, lower_is_favourable=True, threshold=700)
    assert result.model.threshold == 700
    assert all(row["selection_rate"] < 0.3 for row in result["selected"]["groups"])


def test_monotone_is_of_the_price_itself():
    model = priced(limit=0.5, lower_is_favourable=True, monotone={"claims": 1}).model
    prices = model.predict(pd.DataFrame({"claims": np.linspace(-2, 2, 9), "garage": 0}))
    assert (np.diff(prices) > 0).all()


def test_reasons_name_what_raised_the_price(tmp_path, cli):  # noqa: F811
    rows = pd.DataFrame({"claims": [2.5, -1.5], "garage": [2, -2]})
    folder = lower().model.save(tmp_path / "model")
    scored = fairtune.load(folder).predict_frame(rows, reasons=1, reason_values=True)
    assert scored.reason_1.tolist() == ["claims", "garage"]
    assert scored.reason_1_direction.tolist() == ["high", "low"]
    rows.to_csv(tmp_path / "new.csv", index=False)
    cli("predict", folder, tmp_path / "new.csv", "-o", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").prediction.tolist() == pytest.approx(scored.prediction)
    assert (scored.prediction > 0).all()


def test_the_exports_select_below_the_threshold(tmp_path):
    runtime, model, rows = pytest.importorskip("onnxruntime"), lower().model, policies(200, 2)
    session = runtime.InferenceSession(model.export(tmp_path / "model.onnx"))
    scores, selected = session.run(None, {name: rows[[name]].to_numpy() for name in model.features})
    assert scores == pytest.approx(model.predict(rows))
    assert (selected == (scores < model.threshold)).all()
    points = pd.read_csv(model.export(tmp_path / "points.csv", "points"))
    assert points.iloc[-1].tolist()[1:4] == ["cutoff", "below", pytest.approx(model.threshold)]
    assert (
        np.diff(points.points[(points.feature == "garage") & (points.kind == "number")]).sum() < 0
    )


def test_explain_and_the_monitor_are_the_right_way_round():
    model, rows = lower().model, policies(4000, 3)
    rows.loc[rows.sex == "f", "garage"] -= 1
    explained = fairtune.explain(model, rows).to_json()
    gap, everybody = explained["attributes"]["sex"], explained["calibration"]["model"][0]
    assert gap["pair"] == ["f", "m"]
    assert gap["features"]["garage"] > 0
    assert everybody["predicted"] == pytest.approx(model.predict(rows).mean())
    assert everybody["observed"] == pytest.approx(rows.premium.mean())
    (period,) = fairtune.monitor(model, rows).to_json()["periods"]
    assert period["alarm"]
    assert period["groups"][0]["mean_score"] > period["groups"][1]["mean_score"] > 0
    errors = model.predict(rows) - rows.premium
    assert period["utility"] == pytest.approx(-np.mean(errors**2))


def test_the_regressor_takes_the_direction():
    rows = policies(1000)
    fit = {"X": rows[["claims", "garage"]], "y": rows.premium, "sensitive_features": rows.sex}
    with pytest.raises(InputError, match="Set lower_is_favourable"):
        fairtune.FairRegressor(selection_rate=0.1).fit(**fit)
    model = fairtune.FairRegressor(selection_rate=0.1, lower_is_favourable=True).fit(**fit)
    assert np.mean(model.predict(fit["X"]) < model.threshold_) == pytest.approx(0.1, abs=0.05)


def test_an_incumbent_that_saw_the_prices_is_recognised():
    frame = policies().assign(today=lambda rows: rows.premium + np.sin(rows.index))
    keys = LENDING | PRICE | {"lower_is_favourable": True, "incumbent": "today"}
    assert "fitted to these rows" in " ".join(Study.from_frame(frame, **keys).warnings)


def test_init_writes_what_its_flags_say(tmp_path, cli):  # noqa: F811
    policies(500).to_csv(tmp_path / "table.csv", index=False)
    roles = ["--target", "premium", "--sensitive", "sex", "-o", tmp_path / "study.toml"]
    flags = ["--higher-is-favourable", "--special", "claims=-7", "--known-beforehand", "garage"]
    assert cli("init", tmp_path / "table.csv", *roles, *flags).returncode == 0
    data = load_study(tmp_path / "study.toml").data
    assert data.lower_is_favourable is False
    assert (data.special, data.known_beforehand) == ({"claims": [-7]}, ["garage"])


def test_an_audit_does_not_confirm_a_surcharge_by_a_guess():
    keys = {"sensitive": "sex", "score": "premium", **AGAINST_MEN}
    with pytest.raises(InputError, match="lower_is_favourable"):
        fairtune.audit(policies(), **keys)
    assert fairtune.audit(policies(), **keys, lower_is_favourable=True).verdict == "not_met"
    assert fairtune.audit(policies(), **keys, lower_is_favourable=False).verdict == "confirmed"
    assert fairtune.audit(policies(), **keys | {"reference": {"sex": "f"}}).verdict == "not_met"
