"""A job that is submitted again with larger budgets."""

from dataclasses import replace

import optuna
import pytest

from fairtune.api import pool
from fairtune.errors import FairtuneError, InputError
from fairtune.jobs import Plan, Stage
from tests.support import toy
from tests.support.pool import assert_exact, optuna_study, optuna_trials

pytestmark = pytest.mark.usefixtures("toy_kind")


@pytest.fixture
def steps(monkeypatch):
    """The steps that are taken."""
    taken = []
    monkeypatch.setattr(toy.ToyJob, "_pass", lambda job, step: taken.append(step))
    return taken


def budgets(first, second):
    return toy.submission(stages=(Stage("a", first), Stage("b", second)), sampler="random")


def run(store, first, second):
    store.submit(budgets(first, second))
    pool.finish(store, "toy", workers=1)
    return store.result("toy")


def trained(steps):
    return [step for step in steps if step[:2] in ("a:", "b:")]


def plan_by_the_first_stage(job, stage):
    return Plan({"after": len(job.job_storage.trials("a"))}, "")


def test_a_larger_budget_trains_the_difference_and_takes_another_look(store, steps, caplog):
    assert run(store, 1, 1)["looks"] == run(store, 1, 1)["looks"] == 1
    with optuna_study(store, "toy", "b") as study:
        study.enqueue_trial({f"x{index}": 0.0 for index in range(toy.PARAMS - 1)})
    run(store, 1, 1)
    assert "toy.b has an enqueued trial and no slot. Raise budgets.b" in caplog.text
    assert run(store, 1, 3) == {"study": "toy", "best": 0.0, "looks": 2}
    # The plan of the second stage comes out the same, so its trials stay.
    assert run(store, 2, 3)["looks"] == 3
    assert trained(steps) == ["a:0", "b:0", "b:1", "b:2", "a:1"]
    assert assert_exact(store, "toy") == []
    with pytest.raises(InputError, match=r"b was 3 and is now 2.*can only be raised"):
        store.submit(budgets(4, 2))


def test_the_earlier_result_stands_until_a_later_one_does(store, monkeypatch, caplog):
    monkeypatch.setattr(toy.ToyJob, "open_stage", plan_by_the_first_stage)
    result, before = run(store, 1, 2), store.job_storage("toy")

    def seen(storage):
        trials = [storage.trials(stage) for stage in "ab"]
        best = max((one for stage in trials for one in stage), key=lambda one: one.value)
        model = storage.model(best.stage, best.number)
        return trials, model, storage.plan("b"), storage.settings, storage.look()

    def fail(job):
        job.job_storage.look()
        raise RuntimeError

    earlier = seen(before)
    with monkeypatch.context() as patch, pytest.raises(FairtuneError, match="Concluding"):  # noqa: PT012
        patch.setattr(toy.ToyJob, "finish", fail)
        run(store, 2, 2)
    assert (store.result("toy"), seen(store.job_storage("toy"))) == (result, earlier)
    assert "the earlier result of 'toy', whose continuation has failed" in caplog.text

    monkeypatch.setattr(type(before), "model", lambda *which: b"")  # the toy may want a deleted one
    assert run(store, 2, 2)["looks"] == 2
    assert assert_exact(store, "toy") == []
    assert [one.proposal["after"] for one in store.job_storage("toy").trials("b")] == [2, 2]
    set_aside = optuna_trials(store, "toy", "b.earlier-1")
    assert [one.value for one in set_aside] == [one.value for one in earlier[0][1]]
    storage = store.optuna_storage()
    assert optuna.load_study(study_name="toy.b.earlier-1", storage=storage).user_attrs == {}
    store.delete("toy")
    assert optuna.get_all_study_names(storage) == []
    storage.engine.dispose()


def test_a_job_can_be_continued_while_a_later_stage_trains(store, monkeypatch):
    def step(job, name):
        if name == "b:1":
            assert store.submit(budgets(2, 2)) == (job.settings["budgets"]["a"] == 1)

    monkeypatch.setattr(toy.ToyJob, "open_stage", plan_by_the_first_stage)
    monkeypatch.setattr(toy.ToyJob, "_pass", step)
    assert run(store, 1, 2)["looks"] == 1
    assert assert_exact(store, "toy") == []
    assert [one.proposal["after"] for one in store.job_storage("toy").trials("b")] == [2, 2]


def test_an_obstacle_leaves_the_job_as_it_was(store):
    run(store, 1, 1)
    more = budgets(1, 2)
    growth = replace(more.growth, obstacle=lambda storage, stage: f"Not from {stage}.")
    for refused in (replace(more, growth=growth), replace(more, refusal="Not from b.")):
        with pytest.raises(InputError, match=r"can't be continued. Not from b"):
            store.submit(refused)
    job = store.job_status("toy")
    assert (job.state, job.stages["b"].budget) == ("finished", 1)
