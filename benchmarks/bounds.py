"""Do the bounds keep their confidence? ``python -m benchmarks.bounds [--runs N] [--only TEXT]``

Each case sets the limit to the population's true value, so both a pass and a "broken" are errors,
and each should happen in at most 5% of the runs. Exits 1 if one happens significantly more often.
"""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import binom

from benchmarks.populations import Clusters, Continuous, Estimated, Groups, LargeClusters
from fairtune.fairness.limit import Limit
from fairtune.inference.assessment import assess

TWO, FIVE = (1400, 600), (1000, 500, 300, 150, 50)
CLEAR, MANY = (0.35, 0.6), (8000, 2000)

CASES: list[tuple[str, str, Groups | Continuous | Estimated | LargeClusters]] = [
    ("cvm", "two groups, near independence", Groups(TWO, (0.46, 0.54))),
    ("cvm", "two groups", Groups(TWO, CLEAR)),
    ("cvm", "five groups", Groups(FIVE, (0.5, 0.4, 0.6, 0.45, 0.2))),
    ("cvm", "continuous, near independence", Continuous(2000, 0.25)),
    ("cvm", "continuous", Continuous(2000, 0.6)),
    ("cvm", "20 clusters a group", Groups(TWO, (0.25, 0.75), Clusters(20, "nested"))),
    ("cvm", "continuous, 40 shared clusters", Continuous(2000, 0.6, Clusters(40, "shared"))),
    ("ks_gap", "two groups, near independence", Groups(TWO, (0.47, 0.53))),
    ("ks_gap", "two groups", Groups(TWO, CLEAR)),
    ("ks_gap", "five groups", Groups(FIVE, (0.5, 0.4, 0.6, 0.45, 0.2))),
    ("ks_gap", "continuous, near independence", Continuous(2000, 0.08)),
    ("ks_gap", "continuous", Continuous(2000, 0.6)),
    ("ks_gap", "20 clusters a group", Groups(TWO, (0.25, 0.75), Clusters(20, "nested"))),
    ("ks_gap", "informative weights", Groups(TWO, CLEAR, weights="informative")),
    ("dp_gap", "log-normal weights", Groups(TWO, (0.2, 0.3), weights="random")),
    ("dp_gap", "informative weights", Groups(TWO, (0.2, 0.1), weights="informative")),
    ("impact_ratio", "informative weights", Groups(TWO, (0.2, 0.16), weights="informative")),
    ("dp_gap", "4 clusters a group", Groups(TWO, (0.2, 0.6), Clusters(4, "nested"))),
    ("dp_gap", "50 clusters a group", Groups(TWO, (0.1, 0.3), Clusters(50, "nested"))),
    ("dp_gap", "50 shared clusters", Groups(TWO, (0.2, 0.3), Clusters(50, "shared"))),
    ("dp_gap", "50 opposed clusters", Groups(TWO, (0.3, 0.5), Clusters(50, "opposed"))),
    ("impact_ratio", "50 shared clusters", Groups(TWO, (0.24, 0.3), Clusters(50, "shared"))),
    ("cvm", "rare decisions", Groups((1960, 40), (0.01, 0.3), scores="decisions")),
    ("dp_gap", "5,000 clusters, 0.2% of them large", LargeClusters(5000)),
    ("smd", "two groups", Groups(TWO, CLEAR)),
    ("smd", "five groups", Groups(FIVE, (0.5, 0.4, 0.6, 0.45, 0.2))),
    ("smd", "skewed scores, a 50-row group", Groups((1950, 50), (0.6, 0.45), scores="skewed")),
    ("smd", "informative weights", Groups(TWO, CLEAR, weights="informative")),
    ("smd", "50 opposed clusters", Groups(TWO, CLEAR, Clusters(50, "opposed"))),
    ("impact_ratio", "a reference that does worse", Groups(TWO, (0.3, 0.36), reference=0)),
    ("impact_ratio", "estimated groups", Estimated(MANY, (0.8, 0.64))),
    (
        "dp_gap",
        "three estimated groups, low rates",
        Estimated((1500, 300, 200), (0.15, 0.15, 0.05)),
    ),
    ("smd", "estimated groups", Estimated(MANY, (0.6, 0.48))),
]


def simulate(cases: Sequence[tuple[str, str, Any]], description: str | None, runs: int) -> int:
    """Print each case's error rates. Its population has a ``truth`` and can ``draw`` a sample."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runs", type=int, default=runs)
    parser.add_argument("--only", default="", help="run the cases whose line holds this text")
    options = parser.parse_args()
    # The most errors that a true rate of 5% explains, over all the cases together.
    most = binom.ppf(1 - 0.05 / (2 * len(cases)), options.runs, 0.05)
    print("| metric | case | truth | median bound | false passes | falsely broken |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    failed = False
    for seed, (metric, name, population) in enumerate(cases):
        if options.only not in f"{metric} {name}":
            continue
        random = np.random.default_rng(seed)
        target = Limit(metric, population.truth(metric), trust_probabilities=True)
        samples = (population.draw(random) for _ in range(options.runs))
        found = [assess(target, sample, planning=False) for sample in samples]
        passed, broken = sum(a.passed for a in found), sum(a.broken for a in found)
        bound = np.median([a.bound for a in found if a.bound is not None])
        print(
            f"| `{metric}` | {name} | {target.limit:.4f} | {bound:.4f} "
            f"| {passed / options.runs:.1%} | {broken / options.runs:.1%} |",
            flush=True,
        )
        failed |= max(passed, broken) > most
    return int(failed)


if __name__ == "__main__":
    sys.exit(simulate(CASES, __doc__, runs=300))
