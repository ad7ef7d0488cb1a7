"""Whole studies, small ones, through the real storage and claim loop."""

import json

import numpy as np
import optuna
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference, demographic_parity_ratio

from fairtune import FairClassifier
from fairtune.api.results import calibrate, report
from fairtune.errors import FairtuneError, InputError
from tests.support.postgres import postgres_url  # noqa: F401
from tests.support.studies import BUDGET, MLP, TREES, run_study, table


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('study') / 'fairtune.db'}"


@pytest.fixture(scope="module")
def result(storage):
    keys = {"split": "part", "sweep_trials": 4, "constrained_trials": 3}
    return run_study(with_parts(table()), storage=storage, name="loans", **keys).to_json()


def with_parts(frame):
    return frame.assign(part=np.resize(["train"] * 3 + ["validation", "holdout"], len(frame)))


def without_dates(result):
    return result | {"record": None}


def test_the_limit_is_confirmed_at_a_small_cost(result):
    baseline, selected = result["baseline"]["holdout"], result["selected"]["holdout"]
    assert result["verdict"] == "confirmed"
    assert selected["dp_gap"] < result["selected"]["bound"] <= 0.1 < baseline["dp_gap"]
    assert selected["accuracy"] > baseline["accuracy"] - 0.04
    assert result["holdout_looks"] == 1
    json.dumps(result, allow_nan=False)


def test_plain_optuna_reads_each_stage_with_its_budget(result, storage):
    for stage, budget in {"baseline": 2, "sweep": 4, "constrained": 3}.items():
        trials = optuna.load_study(study_name=f"loans.{stage}", storage=storage).trials
        assert [trial.state.name for trial in trials] == ["COMPLETE"] * budget
        assert result["stages"][stage]["finished"] == budget
        for trial in trials:
            wanted = {"utility", "cvm", "family", "penalty", "lambda", "collapsed", "dp_gap"}
            assert wanted <= set(trial.user_attrs)


def test_the_path_of_optunas_best_trial_is_the_one_tested(result, storage):
    best = optuna.load_study(study_name="loans.constrained", storage=storage).best_trial
    assert {(c["stage"], c["trial"]) for c in result["candidates"]} == {
        ("constrained", best.number)
    }
    assert result["search"]["trial"] == result["selected"]["trial"] == best.number
    assert best.user_attrs["dp_gap"] < 0.1


def test_the_delivered_model_is_the_one_that_the_calibration_describes(result):
    selected, answer = result["selected"], result["calibration"]
    assert (selected["family"], selected["penalty"]) == (answer["family"], answer["penalty"])
    fit = next(one["fit"] for one in answer["curves"] if one["penalty"] == answer["penalty"])
    on_the_curve = np.interp(selected["lambda"], fit["lambda"], fit["metric"])
    assert selected["validation"]["dp_gap"] == pytest.approx(on_the_curve, abs=0.02)


def test_the_sweep_passes_the_aim_and_varies_the_penalty_and_its_smoothing(result):
    for curve in result["calibration"]["curves"]:
        gaps = [point["metric"] for point in curve["points"]]
        assert min(gaps) < result["calibration"]["aim"] < 0.1 < max(gaps)
    sweep = [trial for trial in result["trials"] if trial["stage"] == "sweep"]
    assert {trial["penalty"] for trial in sweep} == {"cs", "cvm"}
    assert len({str(trial["params"]) for trial in sweep}) == len(sweep)


def test_calibrate_repeats_the_study_and_tightens_with_the_limit(result, storage):
    assert calibrate("loans", limit=0.1, storage=storage) == result["calibration"]
    tight, loose, met = (calibrate("loans", limit=x, storage=storage) for x in (0.1, 0.16, 0.6))
    assert tight["lambda"] > loose["lambda"] > met["lambda"] == 0
    assert tight["gamma"] < loose["gamma"] < met["gamma"]
    low, high = tight["intervals"]["lambda"]
    assert low < tight["lambda"] < high
    assert report("loans", storage=storage)["holdout_looks"] == 1


@pytest.mark.parametrize("limit", [0.1, 0.16])
def test_an_estimator_with_the_calibrated_settings_lands_on_the_forecast(result, storage, limit):
    answer, frame = calibrate("loans", limit=limit, storage=storage), with_parts(table())
    known, validation = frame[frame["part"] != "holdout"], frame[frame["part"] == "validation"]
    features = list(result["data"]["features"])
    model = FairClassifier(
        family=answer["family"],
        penalty=answer["penalty"],
        strength=answer["lambda"],
        hyperparameters=answer["params"],
        random_state=0,
    ).fit(known[features], known["approved"] == "yes", sensitive_features=known["sex"])
    gap = np.ptp(
        pd.Series(model.predict(validation[features])).groupby(validation["sex"].values).mean()
    )
    forecast = answer["predicted"]["metric"]
    assert gap == pytest.approx(forecast, abs=0.02)
    assert result["baseline"]["validation"]["dp_gap"] > forecast + 0.06


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "either"),
        ({"limit": 0.0}, "impossible"),
        ({"limit": float("nan")}, "impossible"),
        ({"rule": "four-fifth"}, "four-fifths"),
        ({"rule": "four-fifths"}, "impact_ratio"),
    ],
)
def test_calibrate_refuses_what_it_cannot_answer(result, storage, keys, message):
    with pytest.raises(InputError, match=message):
        calibrate("loans", storage=storage, **keys)


@pytest.mark.parametrize("model", [TREES, MLP], ids=["trees", "mlp"])
def test_the_holdout_changes_no_trial_and_no_calibration(model):
    frame = with_parts(table(3000))
    changed, holdout = frame.copy(), frame["part"] == "holdout"
    random = np.random.default_rng(0)
    for column in frame.columns.difference(["sex", "part"]):
        changed.loc[holdout, column] = random.permutation(frame.loc[holdout, column].to_numpy())
    changed.loc[holdout, frame.select_dtypes("float").columns] *= 3
    changed.loc[holdout & (random.random(len(frame)) < 0.3), "approved"] = "no"
    keys = {"model": model, "split": "part", "limit": 0.15}
    first, second = (run_study(f, **keys).to_json() for f in (frame, changed))
    assert first["baseline"]["holdout"] != second["baseline"]["holdout"]
    for key in ("trials", "calibration", "search"):
        assert first[key] == second[key]
    assert [c["trial"] for c in first["candidates"]] == [c["trial"] for c in second["candidates"]]


@pytest.mark.postgres
def test_the_same_seed_gives_the_same_result_on_either_storage(postgres_url):  # noqa: F811
    frame = table(3000)
    first, again = run_study(frame).to_json(), run_study(frame, storage=postgres_url).to_json()
    assert without_dates(first) == without_dates(again)
    other = run_study(frame, seed=1).to_json()
    assert other["trials"] != first["trials"]
    assert other["data"] == first["data"]


def test_fairlearn_reproduces_the_figures_from_the_models_predictions():
    frame = with_parts(table())
    result = run_study(frame, split="part", rule="four-fifths", limit=None)
    holdout = frame[frame["part"] == "holdout"]
    truth, chosen = holdout["approved"] == "yes", result.model.predict(holdout) == "yes"
    groups, figures = {"sensitive_features": holdout["sex"]}, result["selected"]["holdout"]
    assert result.verdict == "confirmed"
    assert figures["accuracy"] == pytest.approx((truth == chosen).mean())
    assert figures["dp_gap"] == pytest.approx(
        demographic_parity_difference(truth, chosen, **groups)
    )
    assert figures["impact_ratio"] == pytest.approx(
        demographic_parity_ratio(truth, chosen, **groups)
    )


def test_a_limit_out_of_reach_is_not_met_and_not_calibrated():
    result = run_study(lambda_={"min": 1e-4, "max": 1e-3}).to_json()
    assert result["verdict"] == "not_met"
    assert (result["selected"]["tested"], result["selected"]["bound"]) == (False, None)
    assert (result["calibration"]["covered"], result["calibration"]["gamma"]) == (False, None)
    assert all(1e-4 <= t["lambda"] <= 1e-3 for t in result["trials"] if t["stage"] != "baseline")


def test_a_collapsed_model_is_never_delivered():
    frame = table()
    frame["approved"] = np.where(np.arange(len(frame)) % 100 < 3, "no", "yes")
    frame["signal"] = (frame["approved"] == "no") & (frame["sex"] == frame["sex"][0])
    frame = frame[["sex", "approved", "signal"]]
    keys = {"limit": 0.02, "utility": "accuracy", "known_beforehand": ["signal"]}
    result = run_study(frame, penalty="dp", lambda_=1e3, **keys).to_json()
    assert all(t["collapsed"] for t in result["trials"] if t["stage"] != "baseline")
    assert result["selected"]["stage"] == "baseline"
    assert result["verdict"] == "not_met"


def test_when_every_trial_collapses_there_is_no_model(tmp_path):
    result = run_study(leaf_rows=100_000)
    assert (result.verdict, result["selected"], result.model) == ("not_met", None, None)
    assert not (result.save(tmp_path) / "model").exists()


def test_a_baseline_that_meets_the_limit_needs_no_penalty():
    frame = table()
    frame["sex"] = np.random.default_rng(0).permutation(frame["sex"].to_numpy())
    result = run_study(frame).to_json()
    assert result["verdict"] == "confirmed"
    assert result["calibration"]["lambda"] == 0
    assert result["selected"]["stage"] == "baseline"


def test_a_trial_that_diverges_costs_only_itself():
    model = MLP | {"optimiser": "sgd", "learning_rate": {"choices": [0.05, 1e30]}}
    result = run_study(
        table(3000), model=model, baseline_trials=5, sweep_trials=2, penalty="cs"
    ).to_json()
    errors = [trial["error"] for trial in result["trials"] if trial["state"] == "PRUNED"]
    assert errors
    assert all("not finite" in error for error in errors)
    assert result["stages"]["baseline"]["finished"] == 5
    assert result["selected"] is not None


def test_a_study_whose_trials_all_fail_shows_the_error():
    with pytest.raises(FairtuneError, match="not finite"):
        run_study(model=MLP | {"optimiser": "sgd", "learning_rate": 1e30})


def test_auto_tries_every_family_drops_a_losing_one_and_a_budget_of_one_is_enough():
    keys = {"model": {"rounds": 20, "epochs": 1, "correction_rounds": 10}}
    trials = run_study(**keys, baseline_trials=4)["trials"]
    assert [t["family"] for t in trials[:3]] == ["trees", "scorecard", "mlp"]
    assert "mlp" not in {t["family"] for t in trials[3:]}
    assert len(run_study(**keys, **dict.fromkeys(BUDGET, 1))["trials"]) == 3


def test_several_attributes_with_weights_and_an_incumbent():
    frame, random = table(20_000), np.random.default_rng(0)
    frame["band"] = random.choice(["a", "b", None], len(frame), p=[0.5, 0.45, 0.05])
    frame["w"] = random.uniform(0.5, 2, len(frame))
    frame["today"] = (frame["approved"] == "yes") + random.normal(0, 2, len(frame))
    keys = {"sensitive": ["sex", "band"], "intersect": True, "weight": "w", "incumbent": "today"}
    result = run_study(frame, limit=0.15, **keys).to_json()
    by_attribute, incumbent = result["selected"]["by_attribute"], result["incumbent"]
    assert result["verdict"] == "confirmed"
    assert list(by_attribute) == ["sex", "band", "sex & band"]
    assert result["selected"]["bound"] == max(part["bound"] for part in by_attribute.values())
    rate = result["selected"]["holdout"]["selection_rate"]
    assert incumbent["holdout"]["selection_rate"] == pytest.approx(rate, abs=0.001)
    assert incumbent["delivered_against"]["utility"]["interval"][0] > 0
    assert "today" not in result["data"]["features"]


def test_regression_raises_alpha_for_an_unscaled_error():
    frame = table()
    frame["approved"] = (frame["approved"] == "yes") * 1000 + np.arange(len(frame)) % 97
    result = run_study(frame, favourable=None, metric="cvm", limit=0.02).to_json()
    calibration = result["calibration"]
    assert result["verdict"] == "confirmed"
    assert calibration["gamma"] == pytest.approx(0.02 - calibration["margin"])
    assert calibration["alpha"] > 1000


def test_a_regression_in_tiny_units_is_not_taken_for_collapsed():
    frame = table(2000)
    frame["approved"] = ((frame["approved"] == "yes") + np.arange(len(frame)) % 97 / 97) * 1e-12
    result = run_study(frame, favourable=None, sweep_trials=2, constrained_trials=1).to_json()
    assert not any(trial["collapsed"] for trial in result["trials"])
    assert result["selected"]["beats_constant"]
