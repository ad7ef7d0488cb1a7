"""Start-up time, and how a default study's time and memory grow with its rows and its groups."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tables import spec_of
from fairtune.spec import to_toml

FAIRTUNE = [sys.executable, "-m", "fairtune"]


def cost(command, folder=None):
    """Return a command's wall seconds, CPU seconds and peak memory in GB."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, **quiet).pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def studied(rows, **keys):
    """Run a study on some rows of ACS income, and return its CPU seconds."""
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(Path(folder, "acs.csv"), index=False)
        Path(folder, "acs.toml").write_text(to_toml(spec_of("acs-us", path="acs.csv", **keys)))
        _, cpu, memory = cost(
            [*FAIRTUNE, "run", "acs.toml", "--workers", "1", "--device", "cpu"], folder
        )
    print(f"{len(rows):,} rows: {cpu:.0f} s of CPU, {memory:.2f} GB at the peak", flush=True)
    return cpu


def main():
    ours, torch = (
        min(cost(command)[0] for _ in range(5))
        for command in ([*FAIRTUNE, "--help"], [sys.executable, "-c", "import torch"])
    )
    print(f"--help {ours:.2f} s, import torch {torch:.2f} s: {torch / ours:.1f} times as fast")
    table = pd.read_csv(Path(os.environ["FAIRTUNE_DATA"], spec_of("acs-us").data.path[0]))
    small, large = (studied(rows) for rows in (table.sample(frac=0.1, random_state=0), table))
    print(f"Ten times the rows take {large / small:.1f} times as long")
    some = table.sample(60_000, random_state=0)
    age = (some.AGEP + np.random.default_rng(0).normal(0, 30, len(some))).rank()
    few, many = (
        studied(
            some.assign(band=pd.qcut(age, groups, labels=False)), sensitive=["band"], limit=0.15
        )
        for groups in (4, 40)
    )
    print(f"40 groups take {many / few:.1f} times as long as 4")


if __name__ == "__main__":
    main()
