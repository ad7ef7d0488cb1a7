"""What earlier releases stored must open whole. The files beside this are never written again."""

import gzip
import shutil
from pathlib import Path

import pandas as pd
import pytest

import fairtune
from fairtune.api import pool, report
from fairtune.api.studies import Study

RELEASES = sorted(Path(__file__).parent.glob("format-*"))
FAMILIES = pytest.mark.parametrize("name", ["trees", "mlp"])

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name, autouse=True)
def _in_a_copy(request, tmp_path, monkeypatch):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("fairtune.db").write_bytes(gzip.decompress(Path("fairtune.db.gz").read_bytes()))


def assert_predicts_as_before(model, name):
    expected = pd.read_csv(f"{name}/predictions.csv")
    found = model.predict_frame(pd.read_csv("table.csv").head(len(expected)))
    assert list(found["prediction"]) == list(expected["prediction"])
    assert list(found["score"]) == pytest.approx(list(expected["score"]), abs=1e-6)


@FAMILIES
def test_a_model_folder_predicts_as_before(name):
    assert_predicts_as_before(fairtune.load(f"{name}/model"), name)


@FAMILIES
def test_a_finished_study_is_reported_and_calibrated(name):
    result = report(name)
    assert "<h1" in (result.save("out") / "report.html").read_text("utf-8")
    assert_predicts_as_before(fairtune.load("out"), name)
    answer = fairtune.calibrate(name, limit=0.3)
    assert answer["lambda"] == pytest.approx(result["calibration"]["lambda"])


def test_running_a_stored_study_again_is_no_new_look():
    result = Study.from_file("trees.toml").run(workers=1, device="cpu")
    assert result.to_json() == report("trees").to_json()
    assert result["holdout_looks"] == 1


def test_an_unfinished_study_resumes_and_earlier_looks_still_count():
    assert pool.status("unfinished").studies[0].stages["sweep"].finished == 1
    result = Study.from_file("unfinished.toml").run(workers=1, device="cpu")
    assert [stage["finished"] for stage in result["stages"].values()] == [1, 3, 1]
    assert result["holdout_looks"] == 4


def test_a_stored_comparison_is_written_again():
    comparison = fairtune.compare(
        "trees.toml", ["cs"], splits=1, lambdas=[1], storage="sqlite:///fairtune.db"
    )
    assert comparison["holdout_looks"] == 3
    assert (comparison.save("out") / "compare.html").is_file()
