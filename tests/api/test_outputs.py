import json
from pathlib import Path

import pytest

import fairtune
from fairtune import InputError, Model
from fairtune.api.studies import write_demo
from tests.support.delivered import cli, lending, train  # noqa: F401
from tests.support.studies import CARD, run_study, table

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('storage')}/f.db"


@pytest.fixture(scope="module")
def result(storage):
    budget = {"baseline_trials": 1, "sweep_trials": 3, "constrained_trials": 1}
    return run_study(table(3000), storage=storage, model=CARD, name="loans", **budget)


@pytest.mark.parametrize(
    "name",
    ["trials.csv", "report.html", "result.json", "model/model.json", "model/weights.safetensors"],
)
def test_a_users_file_of_the_same_name_is_not_replaced(result, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(InputError, match="did not write"):
        result.save(tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ['{"mine": 1}']


def test_a_damaged_model_can_be_written_anew(result, tmp_path):
    (result.save(tmp_path) / "model/model.json").write_text("{")
    assert fairtune.load(result.save(tmp_path)).verdict == result.verdict


def test_a_saved_model_replaces_the_earlier_one_and_nothing_else(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    Model(lending()).save(tmp_path)
    card = train(model=CARD)
    Model(card).save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {*card.files(), "notes.txt"}


def test_the_demo_replaces_no_table_of_the_users(tmp_path):
    (tmp_path / "applicants.csv").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        write_demo(tmp_path)
    assert write_demo(tmp_path / "demo") == write_demo(tmp_path / "demo")


def test_a_chosen_model_gets_a_folder_of_its_own(result, storage, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = (result.save() / "result.json").read_text()
    other = next(one["id"] for one in result.alternatives if not one["delivered"])
    done = cli("report", "loans", "--storage", storage, "--choose", other)
    assert f"runs/loans-{other}/report.html" in done.stdout
    assert json.loads(Path(f"runs/loans-{other}/result.json").read_text())["chosen_by_user"]
    assert Path("runs/loans/result.json").read_text() == before
