import json

import numpy as np
import pandas as pd
import pytest

from fairtune.api.comparing import compare
from fairtune.api.results import report
from fairtune.comparison.preparing import PreparedComparison
from fairtune.data.prepare import dataset_from_frame
from fairtune.data.refining import refined
from fairtune.errors import FairtuneError, InputError
from fairtune.penalties import registry
from fairtune.pool.store import Store
from fairtune.pool.store.job_storage import DatabaseJobStorage
from fairtune.spec import study_from_keywords
from fairtune.training.stored_dataset import StoredDataset
from tests.support.comparisons import ablation, continuous_regression, every_method, quietly
from tests.support.postgres import postgres, postgres_url, storage_url  # noqa: F401
from tests.support.studies import LENDING, TREES, run_study, table

#: These equalise error rates, and are not expected to close the gap in selection rates.
WITHIN_LABELS = {"eo", "eodds", "cs_eo"}


def with_trees(frame=None, penalties="cs", **keys):
    keys = {"splits": 2, "lambdas": [2], "device": "cpu"} | LENDING | TREES | keys
    return compare(table(1500) if frame is None else frame, penalties, **keys)


@pytest.mark.parametrize("penalty", sorted(set(registry.names()) - WITHIN_LABELS))
def test_each_method_finds_lambdas_that_span_its_trade_off(penalty):
    runs = every_method().runs.set_index("penalty")
    shares = runs.loc[penalty, "validation_dp_gap"] / runs.loc["none", "validation_dp_gap"]
    assert runs.loc[penalty, "lambda"].nunique() == 3
    assert shares.min() < 0.5
    assert shares.max() > shares.min() + 0.1


def test_an_unpenalised_model_that_selects_nobody_is_not_passed_off_as_fair():
    with pytest.warns(UserWarning, match="same decision for every validation row"):
        result = with_trees(splits=1, threshold=0.9999)
    assert result["runs"][0]["selection_rate"] == 0
    assert "same decision" in result["warnings"][-1]
    assert not any("same decision" in note for note in with_trees(splits=1)["warnings"])


def test_every_method_has_rows_with_the_promised_keys():
    result = every_method()
    assert set(result.runs["penalty"]) == {"none", *registry.names(), "post_eodds"}
    assert result["failures"] == []
    promised = ["lambda", "split", "accuracy", "auc", "dp_gap", "eo_gap", "mean_score_gap", "cvm"]
    assert result.runs[promised].notna().all(axis=None)


def test_the_table_is_the_mean_of_the_chosen_runs():
    result = ablation()
    chosen = result.runs.query("chosen").groupby("method")["dp_gap"]
    baselines = {method["method"]: method["baseline"] for method in result["methods"]}
    assert (chosen.count() == 2).all()
    for row in result["table"]:
        own, baseline = chosen.get_group(row["method"]), chosen.get_group(baselines[row["method"]])
        expected = {"mean": own.mean(), "sd": own.std(), "change": own.mean() / baseline.mean() - 1}
        assert row["figures"]["dp_gap"] == pytest.approx(expected)
        assert row["within_limit"] == (own <= 0.1).sum()


def test_a_diverged_model_costs_its_own_row_only():
    result = ablation()
    assert {failure["lambda"] for failure in result["failures"]} == {1e38}
    assert len(result["failures"]) == 4
    trained = result.runs.query("penalty == 'cs'")
    assert trained.groupby(["lambda", "weight_decay"])["split"].apply(list).to_dict() == {
        (strength, decay): [0, 1] for strength in (0.3, 1) for decay in (0, 0.01)
    }
    assert trained["auc"].nunique() == 8


def test_a_comparison_survives_when_every_penalised_model_diverges(tmp_path):
    result = quietly(table(600), "cs", splits=1, lambdas=[1e38], optimiser="sgd")
    assert [(row["method"], row["splits"]) for row in result["table"]] == [("none", 1), ("cs", 0)]
    assert "1 failure" in (result.save(tmp_path) / "compare.html").read_text(encoding="utf-8")


def test_it_fails_when_no_unpenalised_model_trains():
    with pytest.raises(FairtuneError, match="Every trial of the baseline stage failed"):
        quietly(table(600), "cs", splits=1, lambdas=[1], learning_rate=1e30, optimiser="sgd")


def test_regression_on_a_continuous_attribute():
    runs = continuous_regression().runs.set_index("penalty")
    assert runs["accuracy"].isna().all()
    for penalty in ("cvm", "hsic"):
        assert runs.loc[penalty, "cvm"].min() < runs.loc["none", "cvm"] / 2
        assert runs.loc[penalty, "rmse"].max() > runs.loc["none", "rmse"]


def test_each_split_is_prepared_from_its_own_training_rows(tmp_path):
    frame = table(600)
    frame.loc[:159, "sector"] = [f"small {row // 8}" for row in range(160)]
    prepared = PreparedComparison.of(frame, "cs", LENDING | {"split_seed": 5}, splits=2)
    schemas = []
    with Store.open(f"sqlite:///{tmp_path}/s.db") as store:
        store.submit(prepared.job)
        for index in range(2):
            split = StoredDataset(store.job_storage(prepared.job.name), index, 2)
            spec = study_from_keywords(**LENDING, split_seed=5 + index)
            alone = refined(spec, dataset_from_frame(spec, frame, plain=True))
            assert split.problem.schema.categorical == alone.schema.categorical
            np.testing.assert_array_equal(split.holdout.labels, alone.holdout.labels)
            schemas.append(alone.schema.categorical)
    assert schemas[0] != schemas[1]


def test_a_split_fixed_by_a_column_is_repeated_with_other_seeds():
    frame = table(1500).assign(part=np.resize(["train", "train", "validation", "holdout"], 1500))
    result = with_trees(frame, split="part")
    assert result["fixed_split"]
    assert result.runs["auc"].nunique() == 4


def test_looks_add_up_with_a_study_and_a_rerun_is_no_look(storage_url):  # noqa: F811
    first = with_trees(storage=storage_url, vary={"leaves": [4], "kernel": ["laplacian"]})
    again = with_trees(storage=storage_url, vary={"leaves": [4], "kernel": ["laplacian"]})
    other = with_trees(storage=storage_url, splits=1)
    assert again.to_json() == first.to_json()
    assert (first["holdout_looks"], other["holdout_looks"]) == (2, 3)
    study = run_study(table(1500), storage=storage_url, sweep_trials=2, constrained_trials=1)
    assert study["holdout_looks"] == 4
    assert len({first.name, other.name, study.name}) == 3
    with pytest.raises(InputError, match="is a comparison"):
        report(first.name, storage=storage_url)


def test_the_looks_are_counted_before_any_holdout_is_read(monkeypatch):
    events, blob, look = [], DatabaseJobStorage.blob, DatabaseJobStorage.look
    monkeypatch.setattr(
        DatabaseJobStorage, "blob", lambda s, key: events.append(key) or blob(s, key)
    )
    monkeypatch.setattr(
        DatabaseJobStorage, "look", lambda s, count: events.append(count) or look(s, count)
    )
    with_trees()
    assert events.index(2) < events.index("0.holdout") < events.index("1.holdout")


def test_the_holdout_has_no_say_in_lambda():
    frame = table(1500).assign(part=np.resize(["train", "train", "validation", "holdout"], 1500))
    changed = frame.copy()
    held = frame["part"] == "holdout"
    changed.loc[held, ["approved", "sex"]] = frame.loc[held, ["approved", "sex"]].to_numpy()[::-1]
    first, second = (
        with_trees(one, split="part", splits=1, lambdas=None, steps=3).runs
        for one in (frame, changed)
    )
    pd.testing.assert_frame_equal(first[["lambda", "chosen"]], second[["lambda", "chosen"]])
    assert (first["accuracy"] > second["accuracy"] + 0.1).all()


def test_only_save_leaves_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = with_trees()
    assert list(tmp_path.iterdir()) == []
    folder = result.save()
    assert {path.name for path in folder.iterdir()} == {"compare.html", "compare.json", "runs.csv"}
    assert json.loads((folder / "compare.json").read_text()) == result.to_json()
    pd.testing.assert_frame_equal(pd.read_csv(folder / "runs.csv"), result.runs)
