import os
import pty
import resource
import subprocess

import pytest

from tests.support import FAIRTUNE
from tests.support.delivered import cli, lending, write_model  # noqa: F401
from tests.support.studies import table

# ruff: noqa: F811

CODED = "\x1b[2J\x1b]0;title\x07A1"


@pytest.fixture
def predict(tmp_path):
    table(200).assign(id=CODED).to_csv(tmp_path / "new.csv", index=False)
    return ["predict", write_model(lending(), tmp_path / "model"), tmp_path / "new.csv"]


def run(arguments, unbuffered="1", **options):
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    options = {"stderr": subprocess.PIPE, "text": True, "env": environment} | options
    return subprocess.run([*FAIRTUNE, *arguments], check=False, **options)


def assert_failed(done):
    assert done.returncode == 1
    assert done.stderr.startswith("Error: Can't write to standard output")
    assert len(done.stderr.splitlines()) == 1


def test_a_disk_that_fills_within_one_write_is_an_error(predict, tmp_path):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    with (tmp_path / "out.csv").open("wb") as file:
        assert_failed(run(predict, stdout=file, preexec_fn=little_room))


@pytest.mark.parametrize("unbuffered", ["1", ""])
@pytest.mark.parametrize("arguments", [["--version"], ["run", "--help"]])
def test_any_command_says_that_its_output_was_lost(arguments, unbuffered):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        assert_failed(run(arguments, unbuffered, stdout=full))
        assert run(arguments, unbuffered, stdout=full, stderr=full).returncode == 1


def test_a_closed_output_is_an_error():
    assert_failed(run(["--version"], preexec_fn=lambda: os.close(1)))


def test_a_full_disk_under_any_other_file_is_explained(cli, monkeypatch):
    def fill(**_):
        with open("/dev/full", "wb", buffering=0) as full:  # noqa: PTH123
            full.write(b"x")

    monkeypatch.setattr("fairtune.cli.app", fill)
    done = cli()
    assert (done.returncode, "No space left" in done.stderr) == (1, True)


def test_escape_codes_are_spelt_out_for_a_terminal_and_kept_for_a_file(cli, predict, tmp_path):
    table(200).head(2).assign(id=CODED).to_csv(predict[-1], index=False)
    screen, terminal = pty.openpty()
    assert run([*predict, "--id", "id"], stdout=terminal).returncode == 0
    os.close(terminal)
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    assert "\\x1b[2J\\x1b]0;title\\x07A1" in shown
    assert "\x1b" not in shown
    assert CODED in cli(*predict, "--id", "id").stdout
