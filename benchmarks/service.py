"""What a pruner, ``reuse`` and ``warm_start`` save, in CPU seconds and in utility.

    python -m benchmarks.service [pruner] [reuse] [warm_start] [half]

Each figure is taken on three samples of the Adult table, with one worker in this process, after a
small study has paid for the imports. Next month's table is another sample, with other people.
"""

import os
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

import fairtune
from benchmarks.tables import spec_of
from fairtune.api.studies import storage_or_scratch

#: A sample is half of the table, and less for the networks, which are slow.
ROWS, NETWORK_ROWS = 24_000, 8_000
#: The pruner's settings were chosen on the samples 0 to 2.
SAMPLES = (3, 4, 5)
KEYS = {"target": "income", "favourable": ">50K", "sensitive": "sex", "limit": 0.05}
HALF = {"baseline_trials": 3, "sweep_trials": 4, "constrained_trials": 2}
#: The keys of the plain study, and what is added to them. Some build on a study "first".
CASES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "pruner": ({"family": "mlp"}, {"pruner": "median"}),
    "reuse": ({"limit": 0.08}, {"reuse": "first"}),
    "warm_start": ({}, {"warm_start": "first", **HALF}),
    "half": ({}, HALF),  # what the warm start's budget gives without it
}


def study(frame: pd.DataFrame, storage: str, name: str, **keys: Any) -> dict[str, float]:
    """Return a study's CPU seconds, and what its calibration and its test come to."""
    started = time.process_time()
    result = fairtune.tune(frame, storage=storage, name=name, **KEYS | keys)
    seconds, calibration = time.process_time() - started, result["calibration"]
    return {
        "seconds": seconds,
        "aim": calibration["aim"],
        "lambda": calibration["lambda"],
        "accuracy at the aim": calibration["predicted"]["utility"],
        "holdout accuracy": result["selected"]["holdout"]["accuracy"],
        "holdout gap": result["selected"]["holdout"]["dp_gap"],
        "pruned": sum(stage["pruned"] for stage in result["stages"].values()),
    }


def main(cases: list[str]) -> None:
    warnings.simplefilter("ignore")
    spec, rows = spec_of("adult"), []
    files = [Path(os.environ["FAIRTUNE_DATA"], name) for name in spec.data.path]
    read = {"names": spec.data.columns, "comment": "|", "na_values": "?", "skipinitialspace": True}
    table = pd.concat([pd.read_csv(path, **read) for path in files], ignore_index=True)
    table = table.assign(income=table["income"].str.rstrip(".")).drop(columns="fnlwgt")
    with storage_or_scratch(None) as storage:
        study(table[:3000], storage, "imports", **HALF | {"sweep_trials": 1})
    for sample in SAMPLES:
        shuffled = table.sample(frac=1, random_state=sample)
        now, later = shuffled[:ROWS], shuffled[ROWS : 2 * ROWS]
        with storage_or_scratch(None) as storage:
            if cases != ["pruner"]:
                study(now, storage, "first")
            for case in cases:
                frame = {"pruner": now[:NETWORK_ROWS], "reuse": now}.get(case, later)
                plain, added = CASES[case]
                # The plain study has a storage of its own, so it is always the first look.
                with storage_or_scratch(None) as own:
                    rows.append({"case": case, "with": False, **study(frame, own, case, **plain)})
                with storage_or_scratch(None if case in ("pruner", "half") else storage) as own:
                    figures = study(frame, own, case, **plain | added)
                rows.append({"case": case, "with": True, **figures})
                print(pd.DataFrame(rows[-2:]).round(4).to_string(), flush=True)
    print(pd.DataFrame(rows).groupby(["case", "with"]).mean().round(4).to_string())


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
