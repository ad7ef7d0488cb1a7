"""Start-up time, and the time and memory of a small study on 765,670 rows and on a tenth."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.tables import spec_of
from fairtune.spec import to_toml

FAIRTUNE = [sys.executable, "-m", "fairtune"]
#: Both families, with the same work for each row at either size.
BUDGET = {"baseline_trials": 2, "sweep_trials": 4, "constrained_trials": 2}
MODEL = {"rounds": 100, "leaves": 31, "epochs": 3, "patience": 0, "aside": False}


def cost(command, folder=None):
    """Return a command's wall seconds, CPU seconds and peak memory in GB."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, **quiet).pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def main():
    ours, torch = (
        min(cost(command)[0] for _ in range(5))
        for command in ([*FAIRTUNE, "--help"], [sys.executable, "-c", "import torch"])
    )
    print(f"--help {ours:.2f} s, import torch {torch:.2f} s: {torch / ours:.1f} times as fast")
    table = pd.read_csv(Path(os.environ["FAIRTUNE_DATA"], spec_of("acs-us").data.path[0]))
    seconds = []
    for rows in (table.sample(frac=0.1, random_state=0), table):
        with tempfile.TemporaryDirectory() as folder:
            rows.to_csv(Path(folder, "acs.csv"), index=False)
            spec = spec_of("acs-us", path="acs.csv", **BUDGET, **MODEL)
            Path(folder, "acs.toml").write_text(to_toml(spec))
            run = [*FAIRTUNE, "run", "acs.toml", "--workers", "1", "--device", "cpu"]
            _, cpu, memory = cost(run, folder)
        seconds.append(cpu)
        print(f"{len(rows):,} rows: {cpu:.0f} s of CPU, {memory:.2f} GB at the peak")
    print(f"Ten times the rows take {seconds[1] / seconds[0]:.1f} times as long")


if __name__ == "__main__":
    main()
