"""Learning curves, pruning, enqueued settings, reuse and warm starts, in whole studies."""

import optuna
import pytest
import torch

import fairtune
from fairtune.api.studies import Study
from fairtune.api.study_files import check_table
from fairtune.data.generated import demo_frame
from fairtune.errors import InputError
from fairtune.pool.store import Store
from fairtune.report import render_report
from fairtune.spec import study_from_keywords

FRAME = demo_frame(5000)
KEYS = {"target": "approved", "favourable": "yes", "sensitive": "sex", "limit": 0.12}
SMALL = KEYS | {"family": "scorecard", "baseline_trials": 2, "sweep_trials": 2}
SMALL |= {"constrained_trials": 1}
STAGES = ("baseline", "sweep", "constrained")


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('service')}/studies.db"


@pytest.fixture(scope="module")
def first(storage):
    return fairtune.tune(FRAME, storage=storage, name="first", seed=3, **SMALL)


def trials_of(storage, name, stage):
    return optuna.load_study(study_name=f"{name}.{stage}", storage=storage).trials


def blob(storage, name, key):
    with Store.open(storage) as store:
        return store.job_storage(name).blob(key)


def copied(storage, name):
    each = (trials_of(storage, name, stage) for stage in STAGES)
    return [sum("copied_from" in one.user_attrs for one in trials) for trials in each]


def test_every_trial_has_a_short_learning_curve(first, storage):
    for stage in STAGES:
        for trial in trials_of(storage, "first", stage):
            curve = list(trial.intermediate_values.values())
            assert 2 <= len(curve) <= 21
            if stage != "sweep":  # whose value also allows for the margin that its end foresees
                assert curve[-1] == pytest.approx(trial.value, abs=0.01)


def test_check_shows_the_split_that_a_reusing_study_takes(first, storage, tmp_path):
    FRAME.to_csv(tmp_path / "rows.csv", index=False)
    keys = KEYS | {"family": "scorecard", "limit": 0.04, "reuse": "first", "path": "rows.csv"}
    checked = check_table(study_from_keywords(name="checked", **keys), tmp_path, storage)
    assert checked.data.parts.to_json() == first["data"]["parts"]


def test_a_second_limit_trains_only_the_last_stage_on_the_same_split(first, storage):
    keys = KEYS | {"family": "scorecard", "constrained_trials": 1, "limit": 0.08}
    second = fairtune.tune(FRAME, storage=storage, name="second", reuse="first", **keys)
    assert copied(storage, "second") == [2, 2, 0]
    assert [second["stages"][stage]["finished"] for stage in STAGES] == [2, 2, 1]
    assert [second["stages"][stage]["reused"] for stage in STAGES] == [2, 2, 0]
    assert "It took 4 trials from the study “first”" in render_report(second._result)
    own_split = Study.from_frame(FRAME, **keys).job.blobs["holdout"]
    assert own_split != blob(storage, "second", "holdout") == blob(storage, "first", "holdout")
    assert second["holdout_looks"] > first["holdout_looks"]
    calibration = second["calibration"]
    assert calibration["aim"] < first["calibration"]["aim"] - 0.03
    for trial in trials_of(storage, "second", "sweep"):
        assert 0.5 * calibration["aim"] < trial.user_attrs["dp_gap"] <= calibration["aim"]
    again = fairtune.tune(FRAME, storage=storage, name="second", reuse="first", **keys)
    assert again.to_json() == second.to_json()


@pytest.mark.filterwarnings("ignore:.*impossible to confirm")
@pytest.mark.parametrize("limit", [{"limit": 0.02}, {"metric": "eo_gap"}])
def test_paths_that_cannot_serve_the_limit_are_trained_anew(first, storage, limit):
    name = f"anew-{next(iter(limit))}"
    result = fairtune.tune(
        FRAME, storage=storage, name=name, reuse="first", test=False, **SMALL | limit
    )
    assert copied(storage, name) == [2, 0, 0]
    origin = result["calibration"]["curves"][0]["points"][0]
    assert origin["metric"] == pytest.approx(
        result["baseline"]["validation"][limit.get("metric", "dp_gap")]
    )


@pytest.mark.parametrize(
    ("frame", "keys", "message"),
    [
        (FRAME.iloc[:-1], {}, "other rows"),
        (FRAME.drop(columns="age"), {}, "other rows, features"),
        (FRAME, {"drop": ["age"]}, "data.drop was"),
        (FRAME, {"sensitive": "home"}, "data.sensitive was"),
        (FRAME, {"split_seed": 5}, "data.split_seed was"),
        (FRAME, {"family": "trees"}, "model.family was"),
        (FRAME, {"reuse": "frist"}, "Did you mean 'first'"),
        (FRAME, {"name": "first"}, "itself"),
        (FRAME, {"storage": None}, "Give both studies the same"),
    ],
)
def test_another_study_is_not_reused(first, storage, frame, keys, message):
    with pytest.raises(InputError, match=message):
        fairtune.tune(frame, **SMALL | {"storage": storage, "name": "no", "reuse": "first"} | keys)


def test_a_warm_start_tries_the_best_settings_and_lambda_first(first, storage):
    keys = SMALL | {"baseline_trials": 1, "sweep_trials": 1, "warm_start": "first"}
    fairtune.tune(demo_frame(5000, seed=1), storage=storage, name="next", test=False, **keys)
    earlier = max(trials_of(storage, "first", "baseline"), key=lambda one: one.value)
    assert trials_of(storage, "next", "baseline")[0].params == earlier.params
    earlier = max(trials_of(storage, "first", "sweep"), key=lambda one: one.value)
    assert trials_of(storage, "next", "sweep")[0].params["arm"] == earlier.params["arm"]
    with Store.open(storage) as store:
        (last,) = store.job_storage("next").trials("constrained")
    assert first["selected"]["lambda"] in [one["lambda"] for one in last.details["steps"]]


def test_enqueued_settings_come_first_and_the_defaults_still_follow(storage):
    entry = {"leaves": 7, "learning_rate": 0.3, "penalty": "cs", "bandwidth": 1.5}
    keys = SMALL | {"family": "trees", "baseline_trials": 3, "correction_rounds": 8}
    keys |= {"enqueue": [entry | {"correction_leaves": 5}], "name": "asked", "sampler": "random"}
    Study.from_frame(FRAME, **keys).submit(storage)
    by_optuna = optuna.load_study(study_name="asked.baseline", storage=storage)
    by_optuna.enqueue_trial({"trees.leaves": 4000})
    by_optuna.enqueue_trial({"trees.leaves": 6, "l2": 9})
    fairtune.tune(FRAME, storage=storage, test=False, **keys)
    with Store.open(storage) as store:
        baseline, sweep, last = map(store.job_storage("asked").trials, STAGES)
    assert "4000, not a whole number from" in by_optuna.trials[0].user_attrs["error"]
    own, written, default = (one.proposal["params"] for one in baseline)
    assert (own["leaves"], own["l2"]) == (6, 9)
    assert (written["leaves"], written["learning_rate"]) == (7, 0.3)
    assert (default["l2"], default["learning_rate"]) == (3.0, 0.05)
    assert sweep[0].params == {"arm": "trees, cs", "bandwidth": 1.5}
    assert last[0].proposal["params"]["correction_leaves"] == 5
    assert list(by_optuna.trials[-1].intermediate_values)[:3] == [10, 20, 30]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([{"leafs": 8}], "Entry 1 of search.enqueue: 'leafs' is no setting.*Did you mean"),
        ([{"leaves": 8}, {"leaves": 900}], "Entry 2 .* 900, not a whole number from"),
        ([{"leaves": 7.5}], "not a whole number"),
        ([{"learning_rate": 0.005}], "Several families have learning_rate"),
        ([{"trees.learning_rate": 3}], "can't be 3"),
        ([{"family": "mlp", "dropout": 0.9}], "not among 0.0, 0.2"),
        ([{"family": "mlp", "leaves": 8}], "no setting of the family 'mlp'"),
        ([{"family": "tree"}], "Did you mean 'trees'"),
        ([{"penalty": "hsic"}], "tries no penalty"),
        ([{"penalty": "cvm", "bandwidth": 1.0}], "cvm has an epsilon"),
        ([{"lambda": -1}], "above 0"),
        ([{"leaves": 8}] * 8, "asks for 8 baseline trials"),
    ],
)
def test_settings_are_checked_before_any_training(entries, message):
    with pytest.raises(InputError, match=message):
        Study.from_frame(FRAME, **KEYS, enqueue=entries)


def test_a_weak_path_is_pruned_and_every_arm_keeps_its_curve(storage):
    keys = SMALL | {"baseline_trials": 1, "sweep_trials": 5, "pruner": "percentile"}
    result = fairtune.tune(FRAME, storage=storage, name="pruned", test=False, **keys)
    assert result["stages"]["sweep"]["pruned"] > 0 == result["stages"]["sweep"]["failed"]
    assert len(result["calibration"]["curves"]) == 2
    assert result["calibration"]["covered"]


def build(trial):
    trial.suggest_float("rate", 0.01, 1.0)
    return torch.nn.Linear(2, 1)


def margins(module, X):
    columns = X[["credit_score", "hours_per_week"]].fillna(0).to_numpy("float32")
    return module((torch.tensor(columns) - torch.tensor([680, 38])) / torch.tensor([60, 7]))[:, 0]


def fit(module, trial, X, y, penalty):
    optimiser = torch.optim.SGD(module.parameters(), trial.params["rate"])
    for epoch in range(5):
        logits = margins(module, X)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, torch.tensor(y).float())
        optimiser.zero_grad()
        (loss + penalty(logits, torch.arange(len(X)))).backward()
        optimiser.step()
        trial.report(-abs(trial.params["rate"] - 0.5), epoch)
        if trial.should_prune():
            raise optuna.TrialPruned


def test_an_own_loop_reaches_the_pruner(storage):
    keys = SMALL | {"family": fairtune.TorchModel(build, fit, margins), "sweep_trials": 1}
    with pytest.raises(InputError, match="rate is 7, which is outside"):
        Study.from_frame(FRAME, **keys, enqueue=[{"rate": 7}])
    keys |= {"pruner": "median", "enqueue": [{"rate": 0.5}]}
    fairtune.tune(FRAME, storage=storage, name="own", test=False, **keys)
    best, other = trials_of(storage, "own", "baseline")
    assert best.intermediate_values == dict.fromkeys(range(5), 0.0)
    assert (other.state.name, len(other.intermediate_values)) == ("PRUNED", 1)
    assert "error" not in other.user_attrs
