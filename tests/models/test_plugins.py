"""An outside package offers a model and a penalty."""

import json
import subprocess
import sys

import pytest

from tests.support import FAIRTUNE, fairtune
from tests.support.delivered import cli  # noqa: F401
from tests.support.pool import until
from tests.support.postgres import postgres_url  # noqa: F401
from tests.support.studies import write_study

PYPROJECT = """
[project]
name = "outside"
version = "1"

[project.entry-points."fairtune.families"]
gated = "outside:gated"

[project.entry-points."fairtune.penalties"]
means = "outside:means"
"""
MODULE = """
from torch import nn

from fairtune import Setting, TorchFamily
from fairtune.penalties import PenaltyKind


def build(params, inputs):
    width = params["width"]
    return nn.Sequential(nn.Linear(inputs, 2 * width), nn.GLU(), nn.Linear(width, 1))


def mean_gap(batch):
    first, second = (batch.scores[batch.sensitive == group].mean() for group in (0, 1))
    return (first - second) ** 2


gated = TorchFamily(build, {"width": Setting(8, between=(4, 16))})
means = PenaltyKind("Squared gap of means", lambda options: mean_gap)
"""


@pytest.mark.postgres
def test_a_plug_in_runs_on_a_pool_beside_a_worker_that_lacks_it(tmp_path, postgres_url, cli):  # noqa: F811
    package, site = tmp_path / "package", tmp_path / "site"
    package.mkdir()
    (package / "pyproject.toml").write_text(PYPROJECT)
    (package / "outside.py").write_text(MODULE)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, package], check=True, capture_output=True)
    storage, installed = ["--storage", postgres_url], {"PYTHONPATH": str(site)}
    model = {"family": "gated", "epochs": 6, "learning_rate": 0.01, "aside": False}
    study = write_study(tmp_path, model=model, penalty="means")

    refused = cli("submit", study, *storage)
    assert (refused.returncode, "install its package" in refused.stderr) == (2, True)
    assert fairtune("submit", study, *storage, env=installed).returncode == 0
    with subprocess.Popen([*FAIRTUNE, "worker", *storage], stderr=subprocess.DEVNULL) as lacking:
        try:
            until(lambda: "gated" in cli("status", *storage).stdout)
            assert fairtune("worker", "--exit-when-idle", *storage, env=installed).returncode == 0
            assert lacking.poll() is None
        finally:
            lacking.terminate()

    result = json.loads(
        cli("report", "loans", "--json", *storage, "--out", tmp_path / "runs/loans").stdout
    )
    assert (result["verdict"], result["selected"]["family"]) == ("confirmed", "gated")
    assert {trial["state"] for trial in result["trials"]} == {"COMPLETE"}
    predict = ("predict", tmp_path / "runs/loans/model", tmp_path / "table.csv")
    assert len(fairtune(*predict, env=installed).stdout.splitlines()) == 8001
    assert cli(*predict).returncode == 2
