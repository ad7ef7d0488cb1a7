import json
import shlex
import signal

import pytest
from typer.testing import CliRunner

from fairtune.api.comparing import compare
from fairtune.cli import app
from fairtune.comparison.preparing import PreparedComparison
from fairtune.errors import InputError
from fairtune.pool.store import Store
from tests.support import FAIRTUNE
from tests.support.pool import assert_exact, spawn, until  # noqa: F401
from tests.support.studies import table, write_study


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_study(tmp_path, table(1500))


def invoke(*arguments):
    words = [*map(str, arguments), "--workers", "1", "--device", "cpu"]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def test_json_has_exactly_what_was_asked_and_the_recorded_command_resumes_it(study):
    options = "--penalties cs,dp --splits 2 --lambdas .5,2 --vary bandwidth=0.2,median"
    result = json.loads(invoke("compare", study, *options.split(), "--json").stdout)
    assert [(r["penalty"], r["bandwidth"], r["lambda"], r["split"]) for r in result["runs"]] == [
        *(("none", None, 0, split) for split in (0, 1)),
        *(
            (penalty, bandwidth, strength, split)
            for penalty in ("cs", "dp")
            for bandwidth in (0.2, "median")
            for strength in (0.5, 2)
            for split in (0, 1)
        ),
    ]
    again = invoke(*shlex.split(result["record"]["command"])[1:], "--out", "there").stdout
    assert json.loads((study.parent / "there" / "compare.json").read_text()) == result
    line = next(line for line in again.splitlines() if line.startswith("none"))
    accuracy = result["table"][0]["figures"]["accuracy"]
    assert f"{accuracy['mean']:.3f}±{accuracy['sd']:.3f}" in line
    assert "compare.html" in again


def test_lambdas_may_be_listed_with_commas_spaces_or_repeats(study):
    for written in ("1,10", "1 10", "1, 10", "1 --lambdas 10"):
        options = f"--penalties cs --lambdas {written} --splits 1 --json"
        result = json.loads(invoke("compare", study, *options.split()).stdout)
        assert [run["lambda"] for run in result["runs"]] == [0, 1, 10]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--vary=kernel", "Write KEY=A,B"),
        ("--vary=kernel=", "needs a list"),
        ("--vary=leaves=[4,8],4", r"model.leaves can't be \[4, 8\]"),
        ("--lambdas=1,x", "λ can't be 'x'"),
        ("--penalties=,", "--penalties is empty"),
        ("--penalties=mmd_hidden", "'mmd_hidden' is set on the hidden layer"),
        ("--out=table.csv", "not a folder"),
    ],
)
def test_bad_input_is_refused_before_anything_is_stored(study, option, message):
    with pytest.raises(InputError, match=message):
        invoke("compare", study, option)
    assert not (study.parent / "fairtune.db").exists()


def test_stopped_on_two_workers_and_resumed_it_gives_the_same_runs(study, spawn):  # noqa: F811
    asked = {"penalties": "cs,dp", "splits": 2, "steps": 4}
    storage, name = f"sqlite:///{study.parent}/s.db", PreparedComparison.of(study, **asked).job.name
    command = [*FAIRTUNE, "compare", study, *(f"--{key}={value}" for key, value in asked.items())]
    command += ["--storage", storage, "--workers=2", "--device=cpu"]
    with Store.open(storage) as store:
        first = spawn(*command)
        until(lambda: any(job.stages["range-1"].finished for job in store.status().studies))
        first.send_signal(signal.SIGTERM)
        first.wait(timeout=120)
        assert not store.job_status(name).ended
        resumed = compare(study, **asked, storage=storage, device="cpu")
        assert_exact(store, name)
    assert resumed["runs"] == compare(study, **asked, device="cpu")["runs"]
    assert resumed["holdout_looks"] == 2
