"""Run fairtune beside its peers on the same splits, print the table and draw the frontiers.

Finished runs are kept in --out, so the command resumes. It needs the ``peers`` extra.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.peers.methods import LIMIT, METHODS, Split
from fairtune.files import to_json

TABLES = {"adult": "Adult, sex", "compas": "COMPAS, race", "acs": "ACS income (California), sex"}
OURS, FREE = "fairtune", "LightGBM, no limit"


def measured(out, table, seed, methods):
    split, runs = None, {}
    for name in methods:
        path = out / f"{table}-{seed}-{METHODS[name].__name__}.json"
        if not path.exists():
            split = split or Split(table, seed)
            path.write_text(to_json(METHODS[name](split)))
        runs[name] = json.loads(path.read_text())
    return runs


def frontier(runs, name):
    """Return the gaps and accuracies of a peer's undominated points, the unconstrained one too."""
    points = runs[name]["frontier"] + ([] if name == "fairret" else [runs[FREE]["answer"]])
    gaps, accuracy = np.array(sorted((p["gap"], p["accuracy"]) for p in points)).T
    kept = accuracy >= np.maximum.accumulate(accuracy)
    return gaps[kept], accuracy[kept]


def lead(splits, name):
    """Return our lead over a peer's frontier at our own holdout gap, in points.

    A peer that never gets as fair as we are is credited with its fairest model's accuracy.
    """
    leads, short = [], 0
    for runs in splits:
        ours, (gaps, accuracy) = runs[OURS]["answer"], frontier(runs, name)
        leads.append(100 * (ours["accuracy"] - np.interp(ours["gap"], gaps, accuracy)))
        short += ours["gap"] < gaps[0]
    error = np.std(leads, ddof=1) / np.sqrt(len(leads)) if len(leads) > 1 else np.nan
    return f"{np.mean(leads):+.2f} ± {error:.2f}" + (f" (less fair on {short})" if short else "")


def print_table(title, splits):
    print(f"\n### {title}\n")
    print("| method | accuracy | gap | limit held | CPU seconds | fairtune's lead, points |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in splits[0]:
        accuracy, gaps = np.array([list(runs[name]["answer"].values()) for runs in splits]).T
        seconds = np.mean([runs[name]["seconds"] for runs in splits])
        ahead = lead(splits, name) if OURS in splits[0] and name not in (OURS, FREE) else ""
        print(
            f"| {name} | {accuracy.mean():.4f} | {gaps.mean():.3f} | "
            f"{(gaps <= LIMIT).sum()} of {len(gaps)} | {seconds:.1f} | {ahead} |"
        )
    for key in ("verdict", "family") if OURS in splits[0] else ():
        print(f"{key}: {[runs[OURS][key] for runs in splits]}")


def draw(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.2 * len(results), 4.2), layout="constrained")
    for axes, (table, splits) in zip(
        figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True
    ):
        peers = [name for name in splits[0] if name not in (OURS, FREE)]
        for name, style in zip(peers, ("-", ":", "--", "-."), strict=False):
            lines = [frontier(runs, name) for runs in splits]
            grid = np.linspace(*np.mean([(gaps[0], gaps[-1]) for gaps, _ in lines], axis=0))
            mean = np.mean([np.interp(grid, *line) for line in lines], axis=0)
            axes.plot(grid, mean, style, label=name)
        ours = np.array([list(runs[OURS]["answer"].values()) for runs in splits])
        axes.plot(*ours.T[::-1], "k.", alpha=0.4, label="fairtune, each split")
        axes.plot(*ours.mean(axis=0)[::-1], "k*", markersize=13, label="fairtune, mean")
        axes.axvline(LIMIT, color="grey", linewidth=0.8, label="limit")
        axes.set(title=TABLES[table], xlabel="holdout dp_gap", ylabel="holdout accuracy")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=7)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path("runs/peers"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    methods, results = list(dict.fromkeys([FREE, *options.methods])), {}
    for table in options.tables:
        results[table] = [measured(options.out, table, i, methods) for i in range(options.splits)]
        print_table(TABLES[table], results[table])
    if OURS in methods:
        draw(results, options.out / "frontiers.png")


if __name__ == "__main__":
    main()
