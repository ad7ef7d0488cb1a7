"""``status``, ``cancel``, ``delete`` and the progress display."""

import io
import json
import sys

import pytest
from typer.testing import CliRunner

from fairtune.api import pool
from fairtune.cli import app
from fairtune.cli.progress import watching
from fairtune.errors import InputError
from fairtune.pool.store import Store
from tests.support import toy

NAME = "[red]toy"


@pytest.fixture
def store(tmp_path, monkeypatch, toy_kind):
    monkeypatch.chdir(tmp_path)
    with Store.open() as store:
        store.submit(toy.submission(NAME, raises=["sweep:1"]))
        yield store


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_status_cancel_and_delete(store):
    assert "No worker is running. Start one" in run("status")
    assert "Cancelled [red]toy" in run("cancel", NAME)
    assert json.loads(run("cancel", NAME, "--json")) == {"name": NAME, "state": "cancelled"}
    store.submit(toy.submission(NAME, raises=["sweep:1"]))
    pool.finish(store, NAME, workers=1)
    store.join(["cuda:3"])

    text = run("status", NAME)
    assert "[red]toy: finished, verdict confirmed" in text
    assert "Last error of a trial: RuntimeError: no luck at sweep:1" in text
    assert "cuda:3" in text
    document = json.loads(run("status", "--json"))
    assert document["studies"][0].keys() >= {"name", "state", "stages", "verdict"}
    assert [member["device"] for member in document["workers"]] == ["cuda:3"]

    with pytest.raises(InputError, match="Did you mean"):
        run("delete", "[red]tyo")
    run("delete", NAME)
    assert "holds no study" in run("status")


def test_progress_is_plain_lines_on_standard_error(store, capsys):
    with watching() as show:
        pool.finish(store, NAME, workers=1, on_progress=show)
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "\x1b" not in printed.err
    assert printed.err.count("[red]toy sweep: 4/4 trials, 1 failed, best utility -") == 1


def test_progress_is_bars_on_a_terminal(store, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with watching() as show:
        pool.finish(store, NAME, workers=1, on_progress=show)
    assert "━" * 20 in terminal.getvalue()
    assert "4/4 trials, 1 failed, best utility -" in terminal.getvalue()
