"""Whole studies of each kind of model that a user can bring."""

import json
import pickle
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from optuna.distributions import CategoricalDistribution, FloatDistribution
from xgboost import XGBClassifier

import fairtune
from fairtune import InputError
from fairtune.models import saved
from fairtune.pool.store import Store
from tests.support import ROOT, own_models
from tests.support import fairtune as command
from tests.support.delivered import cli  # noqa: F401
from tests.support.pool import IMPATIENT, assert_exact, spawn, until  # noqa: F401
from tests.support.postgres import postgres_url  # noqa: F401
from tests.support.studies import run_study, table, write_study

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LEAST = {"baseline_trials": 1, "sweep_trials": 1, "constrained_trials": 1, "limit": 0.15}
SPACE = {
    "logisticregression__C": FloatDistribution(0.01, 0.5, log=True),
    "logisticregression__class_weight": CategoricalDistribution([None, "balanced"]),
}
MODELS = {
    "xgboost": {"family": XGBClassifier(max_depth=3, n_estimators=30, learning_rate=0.2)},
    "logistic": {"family": own_models.logistic, "space": SPACE, "baseline_trials": 2},
    "embedded": {"family": own_models.embedded},
    "looped": {"family": own_models.looped, "constrained_trials": 2},
}


@cache
def studied(kind):
    return run_study(table(4000), model={}, **LEAST | MODELS[kind])


@pytest.mark.parametrize("kind", MODELS)
def test_it_is_made_fair_and_serves_after_a_save(kind, tmp_path, cli):
    result, frame = studied(kind), table(1500)
    assert {trial["state"] for trial in result["trials"]} == {"COMPLETE"}
    assert result.verdict == "confirmed"
    assert result["selected"]["lambda"] > 0
    assert result["selected"]["holdout"]["accuracy"] > 0.68

    folder, needs_code = result.save(tmp_path / "out"), kind in ("embedded", "looped")
    model = fairtune.load(folder, family=MODELS[kind]["family"] if needs_code else None)
    assert np.array_equal(model.scores(frame), result.model.scores(frame))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).scores(frame), model.scores(frame))
    reasons = model.predict_frame(frame[:200], reasons=1, reason_values=True)
    assert "low" in set(reasons["reason_1_direction"][reasons["reason_1"] == "credit_score"])

    frame[:300].to_csv(rows := tmp_path / "new.csv", index=False)
    option = ["--family", f"tests.support.own_models:{kind}"] * needs_code
    for name, *more in (["predict"], ["explain"], ["monitor", "--no-record"]):
        assert cli(name, folder, rows, *more, *option).returncode == 0
    if needs_code:
        assert "--family MODULE:NAME" in cli("predict", folder, rows).stderr
    if kind == "xgboost":
        assert model.export(tmp_path / "model.onnx").exists()
    else:
        with pytest.raises(InputError, match="can't be exported"):
            model.export(tmp_path / "model.onnx")


def test_settings_are_kept_or_searched():
    assert studied("xgboost")["selected"]["params"]["max_depth"] == 3
    first, second = (t["params"] for t in studied("logistic")["trials"] if t["stage"] == "baseline")
    tried = [value for one in (first, second) for key, value in one.items() if key.endswith("__C")]
    assert tried[0] == 0.5 > tried[1]
    rates = [t["params"].get("rate") for t in studied("looped")["trials"]]
    assert rates[0] != rates[-1]
    assert 0.3 <= rates[-1] <= 0.6
    assert not hasattr(own_models.logistic[-1], "coef_")


def test_a_model_is_not_served_by_other_code_in_silence(tmp_path, monkeypatch):
    folder = studied("embedded").model.save(tmp_path / "embedded")
    changed = replace(own_models.embedded, build=lambda *given: own_models.Embedded(*given))
    with pytest.warns(UserWarning, match="changed since"):
        fairtune.load(folder, family=changed)
    folder = studied("looped").model.save(tmp_path / "looped")
    monkeypatch.setattr(own_models, "NUMBERS", own_models.NUMBERS[::-1])
    with pytest.raises(InputError, match="scores otherwise than in its study"):
        fairtune.load(folder, family=own_models.looped)


def test_a_loop_learns_counts_from_vectors_and_stays_in_balance():
    random = np.random.default_rng(0)
    male = random.random(2000) < 0.5
    vectors = random.normal(size=(2000, 2)) + np.outer(male, [1, 0])
    counts = random.poisson(np.exp(0.4 * vectors.sum(axis=1)))
    frame = pd.DataFrame({"profile": list(vectors), "male": male, "claims": counts})

    def means(module, given):
        return module(torch.tensor(np.stack(given["profile"])))[:, 0].exp()

    def fit(module, trial, given, y, penalty):
        optimiser = torch.optim.Adam(module.parameters(), 0.1)
        for rows in torch.randperm(len(given)).repeat(3).split(200):
            own = means(module, given.iloc[rows.numpy()])
            optimiser.zero_grad()
            ((own - torch.tensor(y)[rows] * own.log()).mean() + penalty(own, rows)).backward()
            optimiser.step()

    family = fairtune.TorchModel(lambda trial: torch.nn.Linear(2, 1), fit, means)
    keys = {"target": "claims", "sensitive": "male", "loss": "poisson", "metric": "mean_ratio"}
    keys |= LEAST | {"limit": 0.8, "lower_is_favourable": True}
    result = fairtune.tune(frame, **keys, family=family)
    assert {trial["state"] for trial in result["trials"]} == {"COMPLETE"}
    assert result["selected"]["lambda"] > 0
    assert result.model.predict(frame).mean() == pytest.approx(counts.mean(), rel=0.05)


def test_a_name_in_a_folder_imports_nothing(tmp_path, monkeypatch):
    folder = studied("looped").model.save(tmp_path / "model")
    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("planted:model", "planted:model#0"):
        manifest = json.loads((folder / "model.json").read_text()) | {"family": name}
        manifest["fingerprint"] = saved._seal(manifest)
        (folder / "model.json").write_text(json.dumps(manifest))
        with pytest.raises(InputError, match="planted:model"):
            fairtune.load(folder)
    assert "planted" not in sys.modules


@pytest.mark.postgres
def test_a_pool_survives_a_kill_and_only_workers_with_the_family_serve(
    tmp_path, postgres_url, spawn, cli
):
    name, storage = "tests.support.own_models:looped", ["--storage", postgres_url]
    study = write_study(tmp_path, table(4000), model={"family": name}, **LEAST)
    assert cli("submit", study, *storage).returncode == 0
    assert f"fairtune worker --family {name}" in cli("status", *storage).stdout
    lacking = spawn("fairtune", "worker", *storage, env=IMPATIENT)
    lacking.says(f"left to other workers.*--family {name}")
    until(lambda: "No live worker can take it" in cli("status", *storage).stdout)

    able, stalled = ["fairtune", "worker", *storage, "--family", name], tmp_path / "stalled"
    doomed = spawn(*able, env=IMPATIENT | {"STALLED": str(stalled)})
    until(stalled.exists)
    doomed.kill()
    spawn(*able, "--exit-when-idle", env=IMPATIENT).ends()
    with Store.open(postgres_url) as store:
        assert len(assert_exact(store, "loans")) == 1

    cli("report", "loans", *storage, "--out", out := tmp_path / "out")
    arguments = "predict", out, tmp_path / "table.csv", "--family", name, "-o", out / "new.csv"
    assert command(*arguments, env={"PYTHONPATH": str(ROOT)}).returncode == 0
    expected = fairtune.load(out, family=own_models.looped).scores(table(4000))
    assert pd.read_csv(out / "new.csv")["score"].to_numpy() == pytest.approx(expected, abs=1e-5)
