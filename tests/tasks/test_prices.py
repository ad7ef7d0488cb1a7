"""Counts and costs with an exposure, from the table to the export."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance

import fairtune
from fairtune import FairRegressor, InputError, api
from fairtune.auditing.result import audit_table
from fairtune.report.audit.tables import for_terminal
from tests.serving.test_exporting import run
from tests.support.studies import CARD, MLP, SHORT, TREES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

KEYS = {"sensitive": "driver", "lower_is_favourable": True, "metric": "mean_ratio", "limit": 0.75}
CLAIMS = KEYS | {"target": "claims", "exposure": "years"}
FEATURES = ["bonus", "power", "area"]


def policies(rows, seed=0):
    random = np.random.default_rng(seed)
    young = random.random(rows) < 0.4
    bonus, power = random.normal(young * 1.0), random.normal(size=rows)
    area, years = random.choice(["town", "country"], rows), random.uniform(0.1, 1, rows)
    rate = 0.5 * np.exp(0.5 * bonus + 0.6 * power + 0.4 * (area == "town"))
    claims = random.poisson(rate * years)
    columns = {"bonus": bonus, "power": power, "area": area, "years": years, "claims": claims}
    return pd.DataFrame(columns | {"driver": np.where(young, "young", "old")}), rate


def with_costs(frame):
    return frame.assign(cost=np.random.default_rng(1).gamma(2 * frame.claims, 500))


@pytest.fixture(scope="module")
def result():
    return fairtune.tune(policies(6000)[0], **CLAIMS, **CARD, **SHORT)


def test_a_prediction_is_a_rate_and_needs_no_exposure(result):
    frame, rate = policies(20_000, seed=1)
    predicted = result.model.predict(frame[FEATURES])
    assert result.verdict == "confirmed"
    assert sorted(result.model.features) == sorted(FEATURES)
    assert predicted @ frame.years / frame.claims.sum() == pytest.approx(1, abs=0.06)
    assert np.corrcoef(np.log(predicted), np.log(rate))[0, 1] > 0.85
    assert "Gini index" in result.summary()


def test_an_audit_and_the_monitor_weight_their_figures_by_the_exposure(result):
    frame, _ = policies(3000, seed=1)
    frame["premium"] = result.model.predict(frame)
    metrics = fairtune.audit(frame, score="premium", **CLAIMS).metrics
    totals = frame.assign(due=frame.premium * frame.years).groupby("driver")[["due", "years"]].sum()
    means = totals.due / totals.years
    deviance = mean_poisson_deviance(
        frame.claims / frame.years, frame.premium, sample_weight=frame.years
    )
    assert metrics["mean_ratio"] == pytest.approx(means.min() / means.max())
    assert metrics["balance"] == pytest.approx(totals.due.sum() / frame.claims.sum())
    assert metrics["neg_deviance"] == pytest.approx(-deviance)
    (period,) = fairtune.monitor(result.model, frame)["periods"]
    assert (period["value"], period["utility"]) == pytest.approx((metrics["mean_ratio"], -deviance))


def test_an_audit_keeps_a_study_s_exposure_and_says_so(tmp_path):
    frame, rate = policies(2000)
    frame = frame.assign(premium=rate, cheap=np.where(rate < 0.7, "yes", "no"))
    frame.to_csv(table := tmp_path / "policies.csv", index=False)
    api.init(table, output=(study := tmp_path / "policies.toml"), **CLAIMS)
    decided = {"study": study, "decision": "cheap", "favourable": "yes"}
    found = fairtune.audit(frame, **decided, metric="impact_ratio")
    years = frame.pivot_table("years", "driver", "cheap", aggfunc="sum")
    rates = years["yes"] / years.sum(axis=1)
    assert found["value"] == pytest.approx(rates.min() / rates.max())
    assert "each row counts in proportion to “years”" in found.summary()
    with pytest.raises(InputError, match="mean_ratio compares amounts"):
        fairtune.audit(frame, **decided)
    limits = [{"metric": name, "limit": 0.1} for name in ("smd", "cvm")]
    with pytest.raises(InputError, match="cvm can't use"):
        fairtune.audit(frame, study=study, score="premium", limits=limits)
    scored = audit_table(frame, study, {"score": "premium"})
    assert next(for_terminal(scored)).columns[-1] == "Mean score"


def test_the_scorecard_s_factors_multiply_to_its_prediction(result, tmp_path):
    frame, _ = policies(200, seed=2)
    table = pd.read_csv(result.model.export(tmp_path / "factors.csv", "points"))
    product = table.factor[table.kind == "base"].item()
    for name in ("bonus", "power"):
        knots = table[(table.feature == name) & (table.kind == "number")]
        product *= np.exp(np.interp(frame[name], knots.value.astype(float), np.log(knots.factor)))
    product *= frame.area.map(table[table.kind == "category"].set_index("value").factor)
    assert product.to_numpy() == pytest.approx(result.model.predict(frame), rel=1e-5)


def test_new_outcomes_are_not_read_without_their_exposure(result):
    frame, _ = policies(500, seed=3)
    with pytest.raises(InputError, match="is a total over the exposure 'years'"):
        fairtune.explain(result.model, frame.drop(columns="years"))


@pytest.mark.parametrize("family", [TREES, CARD, MLP], ids=lambda one: one["family"])
@pytest.mark.parametrize("strength", [0, 3])
def test_every_family_is_in_balance_and_exports(family, strength, tmp_path):
    # An estimator trains on all the rows of so small a table.
    frame = with_costs(policies(280)[0])
    settings = {key: value for key, value in family.items() if key != "family"}
    fitted = FairRegressor(
        loss="tweedie",
        lower_is_favourable=True,
        metric="mean_ratio",
        strength=strength,
        family=family["family"],
        hyperparameters=settings,
    ).fit(
        frame[FEATURES],
        frame.cost / frame.years,
        sensitive_features=frame.driver,
        sample_weight=frame.years,
    )
    predicted = fitted.predict(frame[FEATURES])
    assert predicted @ frame.years == pytest.approx(frame.cost.sum(), rel=1e-5)
    exported, _ = run(fairtune.Model(fitted._model).export(tmp_path / "model.onnx"), frame)
    assert exported == pytest.approx(predicted, rel=1e-5)


def test_a_gamma_model_corrects_a_tariff_and_counts_claims_as_exposure(tmp_path):
    frame, _ = policies(4000)
    frame["tariff"] = np.exp(frame.power + frame.bonus / 3)
    frame["cost"] = np.random.default_rng(1).gamma(4 * frame.claims, 100 * frame.tariff)
    keys = {"target": "cost", "exposure": "claims", "loss": "gamma", "calibrate": True}
    keys |= {"incumbent": "tariff", "start_from": "incumbent", "incumbent_out_of_sample": True}
    model = fairtune.tune(frame, **KEYS, **keys, **CARD, **SHORT, known_beforehand="tariff").model
    predicted = model.predict(frame)
    assert np.median(np.abs(predicted / (400 * frame.tariff) - 1)) < 0.25
    assert run(model.export(tmp_path / "model.onnx"), frame)[0] == pytest.approx(predicted, 1e-5)


@pytest.mark.parametrize("lower", [False, True])
def test_squared_error_predicts_nothing_below_zero_for_a_target_that_never_is(lower, tmp_path):
    frame, _ = policies(2000)

    def fitted(target):
        estimator = FairRegressor(family="scorecard", strength=0, lower_is_favourable=lower)
        return estimator.fit(frame[FEATURES], target)

    assert fitted(frame.claims - 1e-6).predict(frame[FEATURES]).min() < -0.01
    model = fairtune.load(fairtune.Model(fitted(frame.claims)._model).save(tmp_path / "model"))
    assert model.predict(frame).min() == 0
    assert run(model.export(tmp_path / "model.onnx"), frame)[0].min() == 0


@pytest.mark.parametrize(
    ("cells", "keys", "message"),
    [
        ({"claims": -1}, {}, "the poisson loss needs a target that is 0 or more"),
        ({"claims": 1, "years": 0}, {}, "nothing can happen in an exposure of 0"),
        ({"years": -0.5}, {}, "an exposure must be a finite number"),
        ({"years": np.nan}, {}, "needs its `exposure`"),
        ({}, {"loss": "gamma"}, "above 0.*set `loss` to tweedie"),
        ({}, {"loss": "poison"}, "Did you mean 'poisson'"),
        ({}, {"tweedie_power": 1.5}, "needs model.loss"),
        ({}, {"loss": "tweedie", "tweedie_power": 2.5}, "above 1 and below 2"),
        ({}, {"features": ["bonus", "years"]}, "a model may not see it"),
        ({}, {"threshold": 0}, "every prediction is above 0"),
        ({}, {"favourable": 0, "lower_is_favourable": None}, "for a count or an amount"),
    ],
)
def test_bad_input_is_refused(cells, keys, message):
    frame, _ = policies(300)
    for name, value in cells.items():
        frame.loc[7, name] = value
    with pytest.raises(InputError, match=message):
        fairtune.tune(frame, **CLAIMS | keys)


def test_the_cost_of_the_claims_is_a_leak_of_their_number():
    with pytest.raises(InputError, match="'cost' alone gives away the target"):
        fairtune.tune(with_costs(policies(3000)[0].query("power < 0")), **CLAIMS)
