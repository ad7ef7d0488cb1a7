"""Delivered models without a study, and the command line without a process of its own."""

import sys
from dataclasses import asdict, replace
from functools import cache
from types import SimpleNamespace

import pytest

from fairtune.cli import main
from fairtune.folders import write_folder
from fairtune.models.saved import Provenance
from fairtune.study.profiling import profile_of
from tests.support import fairtune
from tests.support.studies import MLP, TREES, Bench, table


def train(frame=None, verdict="confirmed", *, model=TREES, **keys):
    bench = Bench(table(1500) if frame is None else frame, **model | keys)
    saved = bench.train()
    return replace(
        saved,
        provenance=Provenance(study="loans", target=asdict(bench.spec.limit), verdict=verdict),
        profile=profile_of(bench.spec, bench.problem, saved),
    )


@cache
def lending(family="trees"):
    return train(model=TREES if family == "trees" else MLP | {"epochs": 25})


def write_model(saved, folder):
    write_folder(folder, saved.files())
    return folder


@pytest.fixture
def cli(monkeypatch, capfd):
    """Run the command line in this process, which saves a second of imports each time."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fairtune", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        stdout, stderr = capfd.readouterr()
        return SimpleNamespace(returncode=ended.value.code or 0, stdout=stdout, stderr=stderr)

    return run


def imported_by(*arguments):
    """Return the packages that a command imports, having checked that it finishes."""
    done = fairtune(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode in (0, 3), done.stderr
    lines = (line for line in done.stderr.splitlines() if line.startswith("import time:"))
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
