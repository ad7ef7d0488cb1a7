"""Peak memory and CPU time of check, run, audit and monitor on generated Parquet folders.

python -m benchmarks.large FOLDER [--millions 5 15 50] [--family scorecard] [--trials 2]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

PART = 1_000_000
RACES = {"White": 0.6, "Black": 0.2, "Hispanic": 0.15, "Asian": 0.0496, "Pacific": 0.0004}
STUDY = """name = "large"
[data]
path = "parts"
target = "repaid"
favourable = 1
sensitive = ["sex", "race"]
drop = ["score"]
[fairness]
metric = "dp_gap"
limit = 0.05
"""
TRIALS = "[search]\nbaseline_trials = 1\nsweep_trials = {0}\nconstrained_trials = 1\n"
COMMANDS = {
    "check": "check large.toml",
    "run": "run large.toml --device cpu --out out",
    "audit": "audit parts --sensitive sex --sensitive race --score score --target repaid "
    "--favourable 1 --limit 0.2",
    "monitor": "monitor out parts --no-record",
}


def part(number):
    """Return a million applicants in 20 columns, whose income depends on their groups."""
    random = np.random.default_rng(number)
    sex, race = random.integers(0, 2, PART), random.choice(len(RACES), PART, p=[*RACES.values()])
    numbers = random.normal(size=(10, PART))
    numbers[0] += 0.4 * sex - 0.2 * (race > 0)
    job, age = random.integers(0, 30, PART), random.integers(18, 80, PART)
    margin = numbers[:5].T @ [1, 0.7, -0.5, 0.3, 0.2] + numbers[5] * numbers[6] / 2 + job % 3 / 3

    def words(codes, names):
        return pa.array(list(names)).take(codes)

    return pa.table(
        {
            "id": number * PART + np.arange(PART),
            "sex": words(sex, "FM"),
            "race": words(race, RACES),
            "job": words(job, (f"job {one}" for one in range(30))),
            "region": words(random.integers(0, 4, PART), "NESW"),
            "age": age,
            "children": random.poisson(1, PART),
            "owner": random.random(PART) < 0.4,
            **{f"x{index}": column.round(3) for index, column in enumerate(numbers)},
            "score": 1 / (1 + np.exp(-margin)),
            "repaid": (margin + random.logistic(size=PART) > 0).astype(np.int8),
        }
    )


def cost(arguments, folder):
    """Return a command's JSON, its CPU seconds, and the peak GB of all its processes together."""
    command = [sys.executable, "-m", "fairtune", *arguments.split(), "--json"]
    with (folder / "output.json").open("w+") as output:
        process, peak = psutil.Popen(command, cwd=folder, stdout=output), 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(one.memory_info().rss for one in family))
            except psutil.Error:
                pass
            time.sleep(0.1)
        if os.waitstatus_to_exitcode(ended[1]) not in (0, 3):
            raise subprocess.CalledProcessError(ended[1], command)
        output.seek(0)
        usage = ended[2]
        return (
            json.load(output),
            usage.ru_utime + usage.ru_stime,
            max(peak, usage.ru_maxrss * 1024) / 1e9,
        )


def agrees_with_pandas(audit, folder):
    rows = pyarrow.dataset.dataset(folder / "parts").to_table(["race", "score"])
    rows = rows.to_pandas(strings_to_categorical=True)
    theirs = (rows.score > rows.score.median()).groupby(rows.race).agg(["size", "sum", "mean"])
    ours = {row["group"]: row for row in audit["groups"] if row["attribute"] == "race"}
    ours = [
        [ours[name][key] for key in ("rows", "selected", "selection_rate")] for name in theirs.index
    ]
    return np.allclose(ours, theirs, rtol=0, atol=1e-9)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="an empty folder; 50 million rows take 1.5 GB")
    parser.add_argument("--millions", type=int, nargs="+", default=[5, 15, 50])
    parser.add_argument("--trials", type=int, help="of the sweep, with 1 for the other stages")
    parser.add_argument("--family", help="of the model; by default the study chooses")
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    options = parser.parse_args()
    folder = options.folder
    (folder / "parts").mkdir(parents=True, exist_ok=True)
    search = TRIALS.format(options.trials) * bool(options.trials)
    model = f'[model]\nfamily = "{options.family}"\n' * bool(options.family)
    (folder / "large.toml").write_text(STUDY + model + search)
    for millions in sorted(options.millions):
        for number in range(millions):
            if not (path := folder / "parts" / f"part-{number}.parquet").exists():
                pyarrow.parquet.write_table(part(number), path)
        for name in options.commands:
            if name == "run":
                shutil.rmtree(folder / "out", ignore_errors=True)
                for stored in folder.glob("fairtune.db*"):
                    stored.unlink()
            found, cpu, peak = cost(COMMANDS[name], folder)
            said = found.get("verdict") if name in ("run", "audit") else ""
            if name == "audit":
                said += f", counts and rates equal pandas: {agrees_with_pandas(found, folder)}"
            print(
                f"{millions} million rows, {name}: {cpu:.0f} s of CPU, {peak:.2f} GB. {said}",
                flush=True,
            )


if __name__ == "__main__":
    main()
