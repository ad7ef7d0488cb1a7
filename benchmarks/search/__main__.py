"""Run default studies on the tasks, and judge each model on rows that its study never had.

Studies are kept in a folder, so the command resumes, and judges the studies of another release if
that release ran them into the folder.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import pandas as pd

import fairtune
from benchmarks.search import judging
from benchmarks.search.ceiling import ceiling
from benchmarks.search.tasks import DEVELOPMENT, HELD_OUT, TASKS
from benchmarks.tables import tune_afresh
from fairtune.spec.study import SearchSection

OTHER_ROWS = 100_000


def _cached(path, compute):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def _study(folder, case, rows, keys):
    if not (folder / "seconds").exists():
        started = time.process_time()
        result = tune_afresh(rows, **case.keys | keys)
        seconds = time.process_time() - started
        (result.save(folder) / "seconds").write_text(str(seconds))
    return json.loads((folder / "result.json").read_text())


def judged(name, seed, runs, keys):
    case, folder = TASKS[name], runs / f"{name}-{seed}"
    rows, other = case.sample(seed, OTHER_ROWS)
    result, model = _study(folder, case, rows, keys), fairtune.load(folder)
    yardsticks = _cached(
        runs.parent / "yardsticks" / f"{folder.name}.json",
        lambda: [ceiling(case, rows, other), judging.plain_effects(case, rows, other)],
    )
    scores, selected = model.scores(other), result["selected"]
    useful, excess = judging.figures(case, rows, other, scores, scores > model.threshold)
    calibrated, own = result["calibration"]["lambda"], selected["lambda"]
    turned = {
        *selected["reversed_effects"],
        *judging.turned_effects(case, model, other, yardsticks[1]),
    }
    return {
        "task": name,
        "seed": seed,
        "family": selected["family"],
        "penalty": selected["penalty"],
        "confirmed": result["verdict"] == "confirmed"
        or (result["verdict"] == "unconfirmed" and bool(selected.get("confirmed_groups"))),
        "utility": 100 * useful,
        "under ceiling": yardsticks[0] and 100 * (yardsticks[0] - useful),
        "over constant": 100 * (useful - judging.constant(case, other)),
        "beyond limit": excess,
        "λ ratio": (own / calibrated if calibrated else 0.0) if own else None,
        "turned": len(turned),
        "seconds": float((folder / "seconds").read_text()),
    }


def summary(studies):
    confirmed, ratios = studies[studies["confirmed"]], studies["λ ratio"].dropna()
    return (
        f"{len(confirmed)} of {len(studies)} confirmed, of which "
        f"{(confirmed['beyond limit'] > 0).sum()} are outside the limit on the other rows and "
        f"{(confirmed['over constant'] <= 0).sum()} no better than a constant; "
        f"{ratios.between(0.5, 2).sum()} of {len(ratios)} λ within a factor of 2; "
        f"{(studies['turned'] > 0).sum()} turn an effect round; "
        f"utility {studies['utility'].mean():.2f}; "
        f"{studies['under ceiling'].mean():.2f} points under the ceiling "
        f"({confirmed['under ceiling'].mean():.2f} if confirmed); "
        f"{studies['seconds'].mean():.1f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--runs", type=Path, default=Path("runs/search/default"))
    parser.add_argument("--samples", type=int, default=3)
    parser.add_argument("--free", action="store_true", help='With monotone = "free".')
    parser.add_argument("--budget", type=int, default=1, help="Times the default number of trials.")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    keys = {k: options.budget * n for k, n in SearchSection() if k.endswith("_trials")}
    keys |= {"monotone": "free"} if options.free else {}
    found = []
    for seed in range(options.samples):
        for name in options.tasks:
            found.append(judged(name, seed, options.runs, keys))
            print(
                *(f"{v:.3f}" if isinstance(v, float) else v for v in found[-1].values()), flush=True
            )
    studies = pd.DataFrame(found)
    studies.to_csv(options.runs / "studies.csv", index=False)
    means = studies.drop(columns=["seed", "family", "penalty"]).groupby("task", sort=False).mean()
    print(means.round(3).to_string())
    for title, tasks in ("Development", DEVELOPMENT), ("Held out", HELD_OUT), ("All", TASKS):
        print(f"{title}: {summary(studies[studies['task'].isin(tasks)])}")


if __name__ == "__main__":
    main()
