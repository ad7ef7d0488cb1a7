"""The names, commands and flags that the manual of release 0.2 shows must keep working."""

import pkgutil

import pytest
import typer

from fairtune.cli import app

NAMES = {
    "fairtune": "tune load audit compare calibrate explain monitor FairClassifier FairRegressor "
    "TorchFamily Setting InputError FairtuneError",
    "fairtune:Result": "verdict model cautions alternatives save to_json",
    "fairtune:Model": "predict scores predict_proba classes predict_frame verdict target threshold "
    "features task save export",
    "fairtune:Audit": "verdict metrics groups save to_json",
    "fairtune.api": "init check report",
    "fairtune.api.pool": "worker status cancel delete",
    "fairtune.data.generated": "demo_frame",
    "fairtune.metrics": "chatterjee_xi",
    "fairtune.penalties": "cs_divergence cvm_dependence soft_rank Batch PenaltyKind Traits",
    "fairtune.report": "render_report",
}
READING = "columns comment delimiter decimal encoding header-row sheet date-order json"
RUNNING = "storage out workers device json"
FLAGS = {
    "init": f"{READING} target sensitive favourable force metric limit rule missing reference "
    "protected min-group-share selection-rate utility payoff",
    "check": "json",
    "demo": RUNNING,
    "run": f"{RUNNING} strict",
    "report": "storage out json strict choose",
    "calibrate": "limit rule storage json",
    "predict": f"{READING} keep id reasons reason-values reason-texts refused-only",
    "export": "format json",
    "explain": f"{READING} sensitive target baseline incumbent incumbent-lower-is-favourable out",
    "monitor": f"{READING} period earlier-periods sensitive target out strict",
    "audit": f"{READING} sensitive decision favourable score threshold lower-is-favourable target "
    "target-favourable rule metric limit confidence intersect min-group-share reference protected "
    "group-columns group-probabilities payoff by weight continuous bins missing recode keep study "
    "source period out strict",
    "compare": f"{RUNNING} penalties splits lambdas steps vary tsne landscape",
    "worker": "study device threads exit-when-idle storage",
    "dashboard": "port host edit-notes storage",
    **dict.fromkeys(["submit", "alternatives", "status", "cancel", "delete"], "storage json"),
}


@pytest.mark.parametrize("home", NAMES)
def test_the_python_names_are_there(home):
    found = pkgutil.resolve_name(home)
    assert [name for name in NAMES[home].split() if not hasattr(found, name)] == []


def test_the_commands_take_their_flags():
    commands = typer.main.get_command(app).commands
    for name, flags in FLAGS.items():
        taken = {flag for one in commands[name].params for flag in one.opts + one.secondary_opts}
        assert {f"--{flag}" for flag in flags.split()} <= taken, name
        assert "-o" in taken or name not in ("init", "predict", "export")
