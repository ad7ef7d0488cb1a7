"""CPU time and peak memory of the commands that read a million rows.

``python -m benchmarks.audit``
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROWS = 1_000_000
DECISIONS = "--sensitive sex --decision approved --favourable yes --rule four-fifths"
SCORES = "--sensitive sex --sensitive sector --score credit_score --rule nyc-ll144 --limit 0.8"
LABELS = "--target approved --favourable yes"
COMMANDS = {
    "audit of decisions": f"audit all.csv {DECISIONS}",
    "audit of scores, with labels and 12 combinations": f"audit all.csv {SCORES} {LABELS} --out a",
    "the same in 5 categories": f"audit all.csv {SCORES} {LABELS} --by purpose --out a",
    "predict, a quarter of the rows": "predict run quarter.csv -o out.csv",
    "predict": "predict run all.csv -o out.csv",
    "monitor, 5 periods": "monitor run all.csv --period purpose --out m",
    "explain": "explain run all.csv --out e",
}
# In a process of its own: a child's peak memory starts from its parent's.
PREPARE = f"""
import fairtune
from fairtune.data.generated import demo_frame

frame = demo_frame({ROWS})
frame.to_csv("all.csv", index=False)
frame.head({ROWS // 4}).to_csv("quarter.csv", index=False)
budget = dict(baseline_trials=1, sweep_trials=4, constrained_trials=1, family="trees", rounds=100)
study = dict(target="approved", favourable="yes", sensitive="sex", limit=0.1, aside=False)
fairtune.tune(frame.head(12_000), **study, **budget).save("run")
"""


def measured(command: str, folder: Path) -> tuple[float, float]:
    """Return a command's CPU seconds, start-up included, and its peak memory in MB."""
    arguments = [sys.executable, "-m", "fairtune", *command.split()]
    process = subprocess.Popen(
        arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise SystemExit(f"fairtune {command} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-c", PREPARE], cwd=scratch, check=True)
        print(f"| on {ROWS:,} rows of CSV | CPU time | peak memory |\n| --- | ---: | ---: |")
        for name, command in COMMANDS.items():
            seconds, megabytes = measured(command, Path(scratch))
            print(f"| {name} | {seconds:.1f} s | {megabytes:,.0f} MB |", flush=True)
