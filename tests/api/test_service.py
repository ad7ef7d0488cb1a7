"""Submitting a real study, continuing it, and keeping it to a timeout."""

import json

import pytest

import fairtune
from fairtune.api import pool, report
from fairtune.pool.store import Store
from fairtune.pool.store.schema import tasks
from tests.support.studies import LENDING, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FRAME = table(1500)


@pytest.fixture
def keys(tmp_path):
    budgets = {"baseline_trials": 2, "sweep_trials": 1, "constrained_trials": 1}
    model = {"family": "auto", "rounds": 10}
    return LENDING | budgets | model | {"name": "loans", "storage": f"sqlite:///{tmp_path}/a.db"}


def finished(result):
    return [stage["finished"] for stage in result["stages"].values()]


def test_a_submitted_study_is_waited_for_and_then_continued(keys, tmp_path):
    keys |= {"limit": 0.3}
    storage, submitted = keys["storage"], fairtune.submit(FRAME, **keys)
    assert (submitted.status().state, submitted.done()) == ("queued", False)
    with pytest.raises(TimeoutError, match="No worker is running"):
        submitted.result(timeout=0)
    pool.worker(storage, exit_when_idle=True, device="cpu")
    first = submitted.result()

    keys |= {"constrained_trials": 2}
    cancelled = fairtune.submit(FRAME, **keys)
    assert cancelled.cancel()
    with pytest.raises(fairtune.FairtuneError, match="cancelled"):
        cancelled.result()
    assert report("loans", storage=storage).to_json() == first.to_json()
    chosen = report("loans", storage=storage, choose=first.alternatives[0]["id"])
    assert chosen["holdout_looks"] == 1

    second = fairtune.submit(FRAME, workers=1, **keys).result()
    assert (finished(second), second["holdout_looks"]) == ([2, 1, 2], 2)
    assert second["trials"][:-1] == first["trials"]
    assert second["target"]["confidence"] > first["target"]["confidence"]

    for result in (first, first, second, second):
        folder = result.save(tmp_path / "out")
    assert [one.name for one in folder.glob("look-*")] == ["look-1"]
    for result, place in ((first, folder / "look-1"), (second, folder)):
        assert json.loads((place / "result.json").read_text()) == result.to_json()
        assert (fairtune.load(place / "model").predict(FRAME) == result.model.predict(FRAME)).all()

    third = fairtune.tune(FRAME, **keys | {"baseline_trials": 3, "sweep_trials": 2})
    assert (finished(third), third["holdout_looks"]) == ([3, 2, 2], 3)

    keys |= {"baseline_trials": 3, "sweep_trials": 2, "constrained_trials": 3}
    last = fairtune.tune(FRAME, test=False, **keys)
    passed = [one for one in (first, second, third) if one.verdict == "confirmed"]
    best = max(one["selected"]["holdout"]["accuracy"] for one in passed)
    assert last["confirmed_earlier"]["utility"] == best
    assert f"confirmed a model with accuracy {best:.1%}" in last.summary()
    assert (last.save(folder) / "look-2/model/model.json").exists()

    with Store.open(storage) as store:  # as an earlier release may have left it
        deleted = tasks.update().filter_by(stage="baseline").values(artifact=None)
        store._database.write(lambda connection: connection.execute(deleted))
    with pytest.raises(fairtune.InputError, match=r"can't be continued.*model of baseline trial"):
        fairtune.tune(FRAME, **keys | {"baseline_trials": 4})
    assert report("loans", storage=storage).to_json() == last.to_json()


def test_a_study_that_is_out_of_time_delivers_a_model_and_says_so(keys):
    result = fairtune.tune(FRAME, timeout=0.001, **keys | {"constrained_trials": 50})
    assert finished(result) == [1, 1, 1]
    assert [stage["cut_short"] for stage in result["stages"].values()] == [True, False, True]
    assert len(result.model.predict(FRAME)) == len(FRAME)
    (caution,) = (one for one in result["cautions"] if one["kind"] == "cut_short")
    assert "1 of 2 baseline trials and 1 of 50 constrained trials" in caution["message"]
    assert "cut short" in result.summary()
