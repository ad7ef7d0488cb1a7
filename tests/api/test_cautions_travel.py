import json
import pickle
import shutil

import onnxruntime
import pandas as pd
import pytest

import fairtune
from fairtune import InputError
from fairtune.models.saved import SavedModel, with_cautions
from tests.support import ROOT
from tests.support.delivered import cli, lending  # noqa: F401
from tests.support.studies import CARD, run_study, table

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def result():
    frame = table(3000)
    frame["sex"] = frame["sex"].mask(frame.index % 6 == 0)
    budget = {"baseline_trials": 1, "sweep_trials": 3, "constrained_trials": 1}
    result = run_study(frame, model=CARD, limit=0.3, **budget)
    assert "unknown_group" in [caution["kind"] for caution in result.cautions]
    return result


def assert_told(text, cautions):
    assert all(caution["message"] in text for caution in cautions)


def test_cautions_reach_python_in_every_copy_of_the_model(result, tmp_path):
    saved = fairtune.load(result.model.save(tmp_path))
    for model in (result.model, saved, pickle.loads(pickle.dumps(saved))):
        assert model.cautions == result.cautions
        assert model.fingerprint == result["selected"]["fingerprint"]
        with pytest.warns(UserWarning, match="A caution") as caught:
            model.predict(table(200))
        assert_told(" ".join(str(one.message) for one in caught), result.cautions)
    for use in (fairtune.explain, fairtune.monitor):
        assert_told(" ".join(use(saved, table(200))["warnings"]), result.cautions)


def test_cautions_reach_predict_and_both_exports(result, cli, tmp_path):
    folder = shutil.copytree(result.save(tmp_path / "out") / "model", tmp_path / "alone")
    table(200).to_csv(data := tmp_path / "new.csv", index=False)
    for command in (
        ["predict", folder, data, "-o", tmp_path / "scored.csv"],
        ["export", folder, "-o", tmp_path / "m.onnx"],
        ["export", folder, "--format", "points", "-o", tmp_path / "points.csv"],
    ):
        done = cli(*command, "--json")
        assert json.loads(done.stdout)["cautions"] == result.cautions
        assert_told(done.stderr, result.cautions)
    about = onnxruntime.InferenceSession(tmp_path / "m.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(about["cautions"]) == result.cautions
    notes = " ".join(pd.read_csv(tmp_path / "points.csv")["note"].dropna())
    assert_told(notes, result.cautions)
    assert result.model.fingerprint in notes


def test_a_kind_that_this_release_does_not_know_travels_too():
    files = with_cautions(lending().files(), [{"kind": "later", "message": "Mind the step."}])
    assert "Mind the step." in SavedModel.from_files(files).doubts[0]


def test_cautions_can_not_be_lost_unnoticed(result, tmp_path):
    path = result.model.save(tmp_path) / "cautions.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"cautions": []}))
    with pytest.raises(InputError, match=r"cautions\.json was changed"):
        fairtune.load(tmp_path)
    path.unlink()
    with pytest.raises(InputError, match=r"damaged.*cautions\.json"):
        fairtune.load(tmp_path)


def test_an_earlier_model_takes_the_cautions_of_its_own_result(result, tmp_path):
    shutil.copytree(ROOT / "tests/compatibility/format-2/trees/model", tmp_path / "model")
    fingerprint = json.loads((tmp_path / "model/model.json").read_text())["fingerprint"]
    (tmp_path / "result.json").write_text(json.dumps(result.to_json()))
    assert fairtune.load(tmp_path).cautions == []
    own = result.to_json() | {"selected": {"fingerprint": fingerprint}}
    (tmp_path / "result.json").write_text(json.dumps(own))
    copy = fairtune.load(fairtune.load(tmp_path).save(tmp_path / "elsewhere/copy"))
    assert (copy.cautions, copy.fingerprint) == (result.cautions, fingerprint)
