"""Helpers that tests in several folders share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED_DATA = ROOT.parent / "shared" / "data"
FAIRTUNE = [sys.executable, "-m", "fairtune"]

needs_shared = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="needs ../shared/data")


def fairtune(*arguments, cwd=None, env=None, timeout=600):
    """Run the command line in a process of its own, as a user would."""
    done = subprocess.run(
        [*FAIRTUNE, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done
