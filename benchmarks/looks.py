"""How often do ten tries confirm a model that is on the limit? ``python -m benchmarks.looks``

Each draw is a table. One kind of try splits it with another seed. The other tests a new model on
the same holdout, whose errors owe nothing to those of the last. Exits 1 above 9%.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from benchmarks.confirmation import PLAIN, Splitter
from fairtune.fairness.limit import Limit
from fairtune.inference.assessment import assess
from fairtune.metrics import Outcomes
from fairtune.study.looks import confidence_at

TRIES, MOST = 10, 0.09
TARGET = Limit("dp_gap", PLAIN.truth("dp_gap"))


def new_seeds(splitter: Splitter, random: np.random.Generator) -> Iterator[Outcomes]:
    table = PLAIN.draw(random)
    return (splitter.holdout(table, seed) for seed in range(TRIES))


def new_models(splitter: Splitter, random: np.random.Generator) -> Iterator[Outcomes]:
    holdout = splitter.holdout(PLAIN.draw(random))
    means = ndtri(PLAIN.groups.rates)[holdout.sensitive[0].codes]
    for _ in range(TRIES):
        scores = random.normal(means)
        yield replace(holdout, scores=scores, selected=scores > 0)


def passes(holdout: Outcomes, look: int) -> bool:
    target = replace(TARGET, confidence=confidence_at(look, TARGET.confidence))
    return assess(target, holdout, planning=False).passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs, worst = parser.parse_args().runs, 0.0
    print("| each try has | the first | any of ten | any, if all were tested at 95% |")
    print("| --- | ---: | ---: | ---: |")
    for name, tries in (("another `split_seed`", new_seeds), ("an unrelated model", new_models)):
        random, splitter, counts = np.random.default_rng(0), Splitter(TARGET), np.zeros(3)
        for _ in range(runs):
            # What fails at 95% fails a stricter test too.
            lucky = {k: one for k, one in enumerate(tries(splitter, random), 1) if passes(one, 1)}
            counts += [1 in lucky, any(passes(one, k) for k, one in lucky.items()), bool(lucky)]
        print(f"| {name} | {' | '.join(f'{one:.1%}' for one in counts / runs)} |", flush=True)
        worst = max(worst, counts[1] / runs)
    return int(worst > MOST)


if __name__ == "__main__":
    sys.exit(main())
