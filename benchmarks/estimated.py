"""Errors at the limit with a tenth of the groups recorded. ``python -m benchmarks.estimated``"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.populations import Estimated
from fairtune.metrics import Outcomes, Target, assess

#: People who look like the last group are favoured, whichever group they are in.
GAMED = Estimated((3200, 800), (0.7, 0.35), recorded=0.1, lean=0.8)
CASES = [
    ("impact_ratio", "gamed", GAMED),
    ("dp_gap", "gamed", GAMED),
    ("dp_gap", "gamed, 1,500 rows", replace(GAMED, sizes=(1200, 300))),
    ("dp_gap", "gamed, sharp probabilities", replace(GAMED, vagueness=0.1)),
    ("dp_gap", "gamed, three rows a person", replace(GAMED, sizes=(1600, 400), repeats=3)),
    ("impact_ratio", "too bold", Estimated((3200, 800), (0.7, 0.53), 3, 0.1, boldness=3)),
    (
        "impact_ratio",
        "three groups, low rates",
        Estimated((3000, 600, 400), (0.2, 0.2, 0.1), 1, 0.1),
    ),
    ("smd", "calibrated", Estimated((3200, 800), (0.6, 0.48), recorded=0.1)),
    ("dp_gap", "gamed, the selected recorded 1.2 times as often", replace(GAMED, favour=(1.2, 1))),
    ("dp_gap", "gamed, one group recorded 1.25 times as often", replace(GAMED, favour=(1, 1.25))),
    ("dp_gap", "gamed, one group recorded 1.5 times as often", replace(GAMED, favour=(1, 1.5))),
]


def _margin(target: Target, outcomes: Outcomes) -> float:
    found = assess(target, outcomes, planning=False)
    return np.nan if found.bound is None or found.value is None else abs(found.bound - found.value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    print("| metric | case | confirmed | broken | no test | margin | recorded rows alone |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    for seed, (metric, name, population) in enumerate(CASES):
        random, target = np.random.default_rng(seed), Target(metric, population.truth(metric))
        found = [assess(target, population.draw(random), planning=False) for _ in range(runs)]
        shares = np.mean([(one.passed, one.broken, one.bound is None) for one in found], axis=0)
        margins = []
        for sample in (population.draw(random) for _ in range(30)):
            alone = replace(sample, sensitive=(sample.sensitive[0].as_recorded(),))
            margins.append([_margin(target, sample), _margin(target, alone)])
        cells = [f"{one:.1%}" for one in shares] + [f"{x:.3f}" for x in np.nanmedian(margins, 0)]
        print(f"| `{metric}` | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
