import json
from dataclasses import replace
from functools import cache

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import fairtune
from fairtune import FairtuneError, InputError, Model
from fairtune.models.incumbent import Corrected
from fairtune.models.problem import Link
from fairtune.models.start import IncumbentStart
from fairtune.models.trees import exporting as trees
from tests.support import ROOT
from tests.support.delivered import cli, lending, train, write_model  # noqa: F401
from tests.support.studies import MLP, TREES, table

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FAMILIES = {"trees": TREES, "mlp": MLP, "scorecard": {"family": "scorecard"}}
FIRST_RELEASE = ROOT / "tests/compatibility/format-1"
READING = {"missing": {"age": [-999], "home": ["Declined"]}, "recode": {"purpose": {"auto": "car"}}}


def people(rows):
    """The table with a column of many categories that matters, and a probability."""
    frame, random = table(rows), np.random.default_rng(0)
    branch = random.integers(0, 30, rows) + 40 * (frame["approved"] == "yes") * (frame["age"] % 2)
    return frame.assign(branch=[f"b{one}" for one in branch], score=random.random(rows))


def awkward(frame):
    frame, random = frame.copy(), np.random.default_rng(1)
    odd = {"age": -999, "income": np.inf, "home": "Declined", "purpose": "auto", "sector": "CARE"}
    for name in frame:
        unseen = 0 if pd.api.types.is_numeric_dtype(frame[name]) else "unseen"
        for value in (np.nan, odd.get(name, unseen), unseen):
            frame[name] = frame[name].mask(random.random(len(frame)) < 0.05, value)
    return frame


@cache
def trained(family, task="classification"):
    keys = {"target": "income", "favourable": None} if task == "regression" else {}
    return train(people(3000), model=FAMILIES[family], **READING, **keys)


def started(saved, *, is_probability):
    column = saved.schema.numeric.index("score")
    start = IncumbentStart(
        column=column, is_probability=is_probability, slope=0.7, intercept=-0.1, typical=0.4
    )
    return replace(saved, scorer=Corrected(start, saved.scorer))


def run(path, frame):
    session, inputs = onnxruntime.InferenceSession(path), {}
    for one in session.get_inputs():
        cells = frame[[one.name.removeprefix("input_")]]
        is_text = one.type == "tensor(string)"
        inputs[one.name] = cells.fillna("").to_numpy(object) if is_text else cells.to_numpy(float)
    return session.run(["score", "selected"], inputs)


def assert_agrees(model, frame, path):
    scores, selected = run(model.export(path), frame)
    assert np.abs(scores - model.scores(frame)).max() < 1e-6
    assert np.array_equal(selected, model.scores(frame) > model.threshold)
    assert 0 < selected.mean() < 1


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_graph_scores_raw_rows_as_predict_does(family, task, tmp_path):
    assert_agrees(Model(trained(family, task)), awkward(people(3000)), tmp_path / "m.onnx")


@pytest.mark.parametrize("is_probability", [True, False])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_graph_holds_the_incumbent_and_the_recalibration(family, is_probability, tmp_path):
    saved = started(trained(family), is_probability=is_probability)
    model = Model(replace(saved, link=Link(saved.schema.task, 0.3, 0.8), threshold=0.6))
    assert_agrees(model, awkward(people(3000)), tmp_path / "m.onnx")


@pytest.mark.parametrize("features", [["age", "income"], ["branch", "home"]])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_may_have_one_kind_of_column(family, features, tmp_path):
    model = Model(train(people(3000), model=FAMILIES[family], features=features))
    assert_agrees(model, awkward(people(3000)), tmp_path / "m.onnx")


@pytest.mark.parametrize("family", ["trees", "mlp"])
def test_a_model_of_the_first_format_keeps_its_scores_and_fingerprint(family, tmp_path):
    folder = FIRST_RELEASE / family / "model"
    assert_agrees(fairtune.load(folder), awkward(table(1500)), tmp_path / "m.onnx")
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").get_modelmeta().custom_metadata_map
    manifest = json.loads((folder / "model.json").read_text())
    assert found["fingerprint"] == manifest["fingerprint"]
    assert found["verdict"] == manifest["provenance"]["verdict"]
    assert json.loads(found["target"]) == manifest["provenance"]["target"]


def test_trees_that_split_beside_zero_are_exported(tmp_path):
    frame = table(1500).assign(credit_score=lambda t: ((t.credit_score - 680) / 60).round())
    saved = train(frame)
    assert b"-1.0000000180025095e-35" in saved.files()["trees-0.txt"]
    tiny = np.resize([-2e-35, -1e-35, -1e-40, -0.0, 0, 1e-35, 2e-35], len(frame))
    rows = pd.concat([frame, frame.assign(credit_score=tiny)])
    assert_agrees(Model(saved), rows, tmp_path / "m.onnx")


def test_dates_are_given_as_days(tmp_path):
    days = 44_000 + table(1500)["credit_score"]
    frame = table(1500).assign(credit_score=pd.Timestamp("1899-12-30") + pd.to_timedelta(days, "D"))
    model = Model(train(frame))
    with pytest.warns(UserWarning, match="'credit_score' as days since 1899-12-30"):
        path = model.export(tmp_path / "m.onnx")
    assert run(path, frame.assign(credit_score=days))[0] == pytest.approx(model.scores(frame))


def test_a_graph_that_differs_is_not_kept(tmp_path, monkeypatch):
    (path := tmp_path / "m.onnx").write_text("earlier")
    monkeypatch.setattr(trees, "_rounded_down", lambda threshold: min(threshold, 1e30) * 1.000001)
    with pytest.raises(FairtuneError, match="differs from the model"):
        Model(lending()).export(path)
    assert path.read_text() == "earlier"


def points_of(card, frame):
    """Score rows from the table alone, as the manual describes it."""
    total = np.full(len(frame), card.loc[card["kind"] == "base", "points"].item())
    for name, rows in card.groupby("feature"):
        kinds, cells = dict(list(rows.groupby("kind"))), frame[name]
        if "category" in kinds:
            points = cells.map(kinds["category"].set_index("value")["points"])
        else:
            knots = kinds["number"]
            points = pd.Series(np.interp(cells, knots["value"].astype(float), knots["points"]))
        if "per log-odds" in kinds:
            points += kinds["per log-odds"]["points"].item() * np.log(cells / (1 - cells))
        total += points.fillna(kinds["missing"]["points"].item())
    return np.asarray(total)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_points_alone_give_the_scores_and_decisions(task, tmp_path):
    model, frame = Model(started(trained("scorecard", task), is_probability=True)), people(3000)
    frame.loc[:9, ["score", "age"]], frame.loc[5:19, "sector"] = np.nan, "unseen"
    card = pd.read_csv(model.export(tmp_path / "card.csv", "points"))
    points, scores = points_of(card, frame), model.scores(frame)
    expected = scores if task == "regression" else 600 + 20 * np.log2(scores / (1 - scores))
    assert points == pytest.approx(expected, rel=1e-5, abs=0.1 * (task == "regression"))
    assert np.array_equal(points > card["points"].iloc[-1], scores > model.threshold)


def test_what_has_no_export_is_refused(tmp_path):
    with pytest.raises(InputError, match="Only a scorecard"):
        Model(lending()).export(tmp_path / "card.csv", "points")
    with pytest.raises(InputError, match="resnet18 model can't be exported"):
        Model(replace(lending(), family="resnet18")).export(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_the_command(cli, tmp_path):
    folder = write_model(trained("trees"), tmp_path / "model")
    done = cli("export", folder, "--format", "onnx", "-o", tmp_path / "m.onnx", "--json")
    assert json.loads(done.stdout)["fingerprint"] == trained("trees").fingerprint
    assert "named 'input_score'" in done.stderr
    assert cli("export", folder, "-o", folder / "model.json").returncode == 2
    assert "Did you mean 'onnx'" in cli("export", folder, "--format", "onx", "-o", "m").stderr
