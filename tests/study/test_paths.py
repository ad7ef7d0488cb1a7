"""What a study does with its paths, and the keys that change what it delivers."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import fairtune
from fairtune.api import report
from fairtune.models.effects import effects
from fairtune.results.study import StudyResult
from fairtune.store import Store
from fairtune.study.choosing import chosen
from fairtune.training.trials import PairSteering
from tests.support.studies import CARD, MLP, TREES, Bench, run_study, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SHORT = {"baseline_trials": 1, "sweep_trials": 3, "constrained_trials": 1}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    storage = f"sqlite:///{tmp_path_factory.mktemp('paths') / 'f.db'}"
    return storage, run_study(model=CARD, storage=storage, name="loans", **SHORT)


def new_rows():
    return fairtune.data.generated.demo_frame(20_000, 1)


def test_the_sequence_walks_one_path_towards_the_baseline_in_fine_steps(stored):
    result = stored[1]
    walk = result["candidates"]
    assert len({row["trial"] for row in walk}) == 1
    assert (np.diff([row["mix"] for row in walk]) < 0).all()
    assert np.median(np.diff([row["validation"]["metric"] for row in walk])) < 0.005
    tested = [row["holdout"]["passed"] for row in walk if row["holdout"]]
    assert tested == [True] * (len(tested) - 1) + [False]
    assert walk[len(tested) - 2]["delivered"]
    assert result["selected"]["bound"] == walk[len(tested) - 2]["holdout"]["bound"]


def test_the_limit_and_the_margin_each_cost_something(stored):
    result = stored[1]
    baseline, selected = result["baseline"]["holdout"]["accuracy"], result["selected"]
    assert baseline > selected["utility_at_limit"] > selected["holdout"]["accuracy"] - 0.005


def test_choosing_never_confirms_a_model_that_did_not_pass_in_the_sequence(stored):
    storage, result = stored
    listed = result["alternatives"]
    assert not listed[0]["confirmed"]
    for one in (listed[-1], listed[0], next(one for one in listed if one["confirmed"])):
        other = report("loans", storage=storage, choose=one["id"])
        assert (other.verdict == "confirmed") == one["confirmed"]
        assert other.model.verdict == other.verdict
        assert other["selected"]["validation"]["dp_gap"] == pytest.approx(
            one["validation"]["metric"]
        )
        assert other["holdout_looks"] == 1
    with pytest.raises(fairtune.InputError, match="no alternative 'best'"):
        report("loans", storage=storage, choose="best")


def test_a_chosen_model_that_would_pass_is_unconfirmed_if_it_was_not_tested(stored):
    storage, document = stored[0], copy.deepcopy(stored[1].to_json())
    passing = next(one for one in document["alternatives"] if one["confirmed"])
    passing["confirmed"] = False
    with Store.open(storage) as store:
        other, _ = chosen(
            store.job_storage("loans"), StudyResult.from_json(document), passing["id"]
        )
    assert (other.verdict, other.selected.bound) == ("unconfirmed", None)


def test_without_a_confirmation_the_margin_is_given_back():
    result = run_study(table(3000), model=CARD, limit=0.04, **SHORT)
    selected = result["selected"]
    within = [one for one in result["alternatives"] if one["validation"]["metric"] <= 0.04]
    assert result.verdict != "confirmed"
    best = max(one["validation"]["utility"] for one in within)
    assert selected["validation"]["accuracy"] == pytest.approx(best)
    bounds = [selected["bound"], result["candidates"][0]["holdout"]["bound"]]
    assert selected["confirmable_limit"] > min(bounds) > 0.04


def test_a_written_lambda_is_all_the_pressure_there_is():
    result = run_study(model=CARD, lambda_=1e-4, **SHORT)
    assert result.verdict == "not_met"
    assert {trial["rate_share"] for trial in result["trials"]} == {None}


def test_recalibrating_changes_no_decision_and_lowers_the_log_loss(stored):
    plain, rows = stored[1].model, new_rows()
    model = run_study(model=CARD, calibrate=True, **SHORT).model
    assert (model.predict(rows) == plain.predict(rows)).all()
    good = rows.approved == "yes"
    before, after = (
        np.log(np.where(good, p, 1 - p)).mean() for p in (plain.scores(rows), model.scores(rows))
    )
    assert after > before


def test_a_larger_loss_buys_a_tighter_limit():
    results = [
        run_study(model=CARD, limit=None, max_utility_loss=x, **SHORT) for x in (0.004, 0.03)
    ]
    loose, tight = (result["target"]["limit"] for result in results)
    assert tight < loose - 0.03
    for result, loss in zip(results, (0.004, 0.03), strict=True):
        before, after = (result[m]["validation"]["accuracy"] for m in ("baseline", "selected"))
        assert before - after <= loss
        assert len(result["candidates"]) == 1
        assert result.verdict == "confirmed"
        assert (
            result.model.target["limit"]
            == result["calibration"]["limit"]
            == result["target"]["limit"]
        )


def _with_incumbent(frame, spelt):
    merit = (frame.credit_score - 680) / 40 - 5 * (frame.debt_to_income - 0.29)
    return frame.assign(today=spelt(expit(merit + (frame.hours_per_week - 38) / 10)))


@pytest.mark.parametrize(
    ("model", "spelt"),
    [(TREES, lambda p: p), (CARD, lambda p: 600 - 40 * logit(p)), (MLP, logit)],
    ids=["probability", "risk points", "log-odds"],
)
def test_a_correction_starts_from_the_incumbents_score(model, spelt):
    """The features say little alone, so the model's accuracy must come from the incumbent."""
    keys = {
        "incumbent": "today",
        "start_from": "incumbent",
        "features": ["hours_per_week", "sector"],
    }
    result = run_study(_with_incumbent(table(), spelt), model=model, **keys, **SHORT)
    rows = _with_incumbent(new_rows(), spelt)
    predicted = pd.Series(result.model.predict(rows))
    assert result.verdict == "confirmed"
    assert "today" in result.model.features
    assert (predicted == rows.approved).mean() > 0.75
    assert np.ptp((predicted == "yes").groupby(rows.sex).mean()) < 0.11


def _proxy_table(rows=8000):
    """Debt raises the risk a little, and is the only sign of a group that wealth holds back."""
    random = np.random.default_rng(0)
    behind = random.random(rows) < 0.4
    frame = pd.DataFrame({"sex": np.where(behind, "f", "m"), "debt": random.normal(1.5 * behind)})
    frame = frame.assign(wealth=random.normal(-0.7 * behind), skill=random.normal(size=rows))
    merit = 2 * frame.wealth + frame.skill - 0.4 * frame.debt + random.logistic(size=rows)
    return frame.assign(approved=np.where(merit > -0.5, "yes", "no"))


@pytest.mark.parametrize("model", [TREES, CARD], ids=["trees", "scorecard"])
def test_a_reversed_effect_is_a_caution_and_monotone_auto_prevents_it(model):
    rows = _proxy_table()[:200]

    def studied(**keys):
        result = run_study(_proxy_table(), model=model, limit=0.12, **SHORT, **keys)
        scores = [result.model.scores(rows.assign(debt=debt)) for debt in np.linspace(-2, 3, 9)]
        return np.diff(scores, axis=0), {caution["kind"] for caution in result["cautions"]}

    steps, kinds = studied()
    assert steps.sum(axis=0).mean() > 0
    assert "reversed_effect" in kinds
    steps, kinds = studied(monotone="auto")
    assert steps.max() <= 1e-9
    assert "reversed_effect" not in kinds


@pytest.mark.parametrize("model", [TREES, CARD], ids=["trees", "scorecard"])
def test_a_held_direction_may_weaken_but_does_not_turn(model):
    bench = Bench(_proxy_table(), **model, limit=0.02)
    baseline, rows = bench.train(), bench.data.validation.features

    def rise(model):
        margins = effects(model.scorer, bench.data.schema, rows, ["debt"])["debt"].margins
        return margins[-1] - margins[0]

    def rise_after(held):
        steering = PairSteering(rate_share=1.0, margin_share=0.0, held=held)
        proposal = bench.proposal("cs", 1e-9).model_copy(update={"steering": steering})
        model = bench.trainer.train(proposal, 0, lambda: baseline.scorer).model
        assert bench.figures(model)["dp_gap"] < 0.8 * bench.figures(baseline)["dp_gap"]
        return rise(model)

    assert rise_after({}) > 0
    assert rise(baseline) / 2 < rise_after({"debt": -1}) <= 1e-9


def _with_a_record(levels):
    frame = _proxy_table()
    return frame.assign(debt=pd.qcut(frame.debt, len(levels), labels=levels).astype(str))


@pytest.mark.parametrize("model", [TREES, CARD], ids=["trees", "scorecard"])
def test_two_categories_keep_their_order_under_monotone_auto(model, tmp_path):
    frame = _with_a_record(["clean", "defaulted"])
    result = run_study(frame, model=model, limit=0.12, monotone="auto", **SHORT)
    clean, defaulted = (result.model.scores(frame.assign(debt=x)) for x in ("clean", "defaulted"))
    assert (defaulted <= clean + 1e-9).all()
    assert result.model.export(tmp_path / "model.onnx").exists()


def test_categories_that_change_places_are_a_caution():
    result = run_study(_with_a_record(["none", "some", "much"]), model=CARD, limit=0.12, **SHORT)
    assert result["selected"]["reversed_effects"]["debt"] == 0
    assert any("worst category of “debt”" in one["message"] for one in result["cautions"])
