"""How often is a model confirmed, rightly and wrongly? ``python -m benchmarks.confirmation``

Each draw is a whole table from a known population, split as a study splits it and tested as a study
tests it. On the limit, no setting may be confirmed more often than a true rate of 5% explains.
Three standard errors inside it, 85% of the draws must be. Exits 1 otherwise.
"""

import argparse
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import binom

from benchmarks.populations import Applicants, Groups
from fairtune.data.dataset import Features, Rows
from fairtune.data.split.dealing import split_rows
from fairtune.data.split.lots import draw_lots
from fairtune.data.split.parts import cut, strata_of
from fairtune.data.split.shares import plan_shares
from fairtune.fairness.limit import Limit
from fairtune.inference.assessment import assess
from fairtune.metrics import Outcomes
from fairtune.metrics.strata import Strata
from fairtune.results.study import ModelOrigin
from fairtune.spec import StudySpec
from fairtune.study.candidates import Candidate
from fairtune.study.confirmation import confirm
from fairtune.study.sequence import select
from fairtune.tables.reading import table_from_frame

TWO, SMALL, FIVE = (3000, 1500), (3000, 300), (3000, 1000, 600, 400, 300)
PLAIN = Applicants(Groups(TWO, (0.3, 0.2)))
ON_THE_LIMIT: list[tuple[str, str, Applicants]] = [
    ("dp_gap", "two groups", PLAIN),
    ("impact_ratio", "five groups", Applicants(Groups(FIVE, (0.5, 0.47, 0.47, 0.47, 0.35)))),
    ("impact_ratio", "a 300-row group", Applicants(Groups(SMALL, (0.3, 0.2)), noise=0.2)),
    ("dp_gap", "a 300-row group, rare labels", Applicants(Groups(SMALL, (0.06, 0.16)), 1.5)),
    ("impact_ratio", "80% unlabelled", Applicants(Groups(TWO, (0.5, 0.4)), unlabelled=0.8)),
    (
        "impact_ratio",
        "no labels for low scores",
        Applicants(Groups(TWO, (0.5, 0.4)), refused_under=0),
    ),
    ("dp_gap", "informative weights", Applicants(Groups(TWO, (0.4, 0.3), weights="informative"))),
    ("eo_gap", "a 300-row group", Applicants(Groups(SMALL, (0.5, 0.25)))),
    ("ks_gap", "a 300-row group", Applicants(Groups(SMALL, (0.65, 0.35)))),
    (
        "smd",
        "a 300-row group, half unlabelled",
        Applicants(Groups(SMALL, (0.5, 0.38)), unlabelled=0.5),
    ),
]
#: The standard error of ``PLAIN``'s gap in its holdout, and a sequence's steps in such errors.
ERROR, STEPS = 0.022, np.linspace(-3, 1.35, 30)


class Splitter:
    """Splits tables as a study with this target does by default."""

    def __init__(self, target: Limit) -> None:
        data = {"target": "y", "favourable": 1, "sensitive": ["group"]}
        fairness = {"metric": target.metric, "limit": target.limit}
        self.spec = StudySpec.model_validate({"name": "b", "data": data, "fairness": fairness})

    def holdout(self, table: Outcomes, seed: int = 0) -> Outcomes:
        assert table.labels is not None
        count, task = len(table.scores), table.task
        features = Features(
            table.scores[:, None].astype(np.float32), np.empty((count, 0), np.int32)
        )
        rows = Rows(task, features, table.labels, table.sensitive, table.weights)
        plan = plan_shares(self.spec, rows.sensitive, rows.labels, rows.weights)
        strata = Strata.of(rows.sensitive, rows.labels, task, rows.weights).codes
        cells = table_from_frame(pd.DataFrame({"score": table.scores}), self.spec.data)
        lots = draw_lots(cells, "y", rows.labels, seed, (), None)
        split = split_rows(cells, self.spec.data, strata, plan=plan, lots=lots)
        holdout = cut(rows, split, strata_of(rows, split))["holdout"]
        return holdout.outcomes(holdout.features.numbers[:, 0], 0.0)


def confirmed(target: Limit, population: Applicants, runs: int, seed: int) -> tuple[int, float]:
    """Return how many tables confirm ``target``, and the median margin of their tests."""
    random, splitter, count, margins = np.random.default_rng(seed), Splitter(target), 0, []
    for _ in range(runs):
        found = assess(target, splitter.holdout(population.draw(random)), planning=False)
        count += found.passed
        margins += [] if found.bound is None else [abs(found.bound - found.value)]
    return count, float(np.median(margins))


def path_of(target: Limit, luck: float) -> list[Candidate]:
    """Return a baseline and its path as validation sees them, ``luck`` standard errors too fair."""
    named = {"stage": "constrained", "trial": 0, "family": "trees", "penalty": "cs", "params": {}}
    return [
        Candidate(
            ModelOrigin(**named, strength=len(STEPS) - step, step=step),
            utility=seen,
            value=target.limit + ERROR * seen,
            chance=float(ndtr((-seen - ndtri(0.95)) / np.sqrt(2))),
        )
        for step, seen in reversed(list(enumerate(STEPS - luck)))
    ]


def wrongly_delivered(runs: int) -> int:
    """Walk ever closer to the limit and past it, by lifting the second group's scores less.

    Validation flatters every path, so that each sequence reaches a model on the limit.
    """
    target = Limit("dp_gap", PLAIN.truth("dp_gap"))
    lower = PLAIN.groups.rates[1]
    lifts = ndtri(lower - ERROR * STEPS) - ndtri(lower)
    random, splitter, count = np.random.default_rng(0), Splitter(target), 0
    for _ in range(runs):
        holdout = splitter.holdout(PLAIN.draw(random))

        def outcomes_of(candidate: Candidate, rows: Outcomes = holdout) -> Outcomes:
            scores = rows.scores + lifts[candidate.origin.step] * rows.sensitive[0].codes
            return replace(rows, scores=scores, selected=scores > 0)

        baseline, *path = path_of(target, luck=abs(random.normal()) + 1e-6)
        at_aim = next(one for one in path if one.chance >= 0.5)
        tests = confirm(target, select(target, baseline, path, at_aim), outcomes_of)
        count += any(t.found.passed and STEPS[t.candidate.origin.step] > -1e-9 for t in tests)
    return count


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    runs = parser.parse_args().runs
    # The most passes that a true rate of 5% explains, over all the settings together.
    most = binom.ppf(1 - 0.05 / (len(ON_THE_LIMIT) + 1), runs, 0.05)
    print("| metric | setting | truth | median margin | confirmed |")
    print("| --- | --- | ---: | ---: | ---: |")
    counts = []
    for seed, (metric, name, population) in enumerate(ON_THE_LIMIT):
        target = Limit(metric, population.truth(metric))
        count, margin = confirmed(target, population, runs, seed)
        counts.append(count)
        cells = f"{target.limit:.3f} | {margin:.3f} | {count / runs:.1%}"
        print(f"| `{metric}` | {name} | {cells} |", flush=True)
    counts.append(wrongly_delivered(runs))
    print(f"| `dp_gap` | {len(STEPS)} candidates across the limit | | | {counts[-1] / runs:.1%} |")
    truth, fewer = PLAIN.truth("dp_gap"), runs // 4
    count, margin = confirmed(Limit("dp_gap", truth + 3 * ERROR), PLAIN, fewer, seed=0)
    cells = f"{truth:.3f} | {margin:.3f} | {count / fewer:.1%}"
    print(f"| `dp_gap` | two groups, 3 standard errors inside the limit | {cells} |")
    return int(max(counts) > most or count < 0.85 * fewer)


if __name__ == "__main__":
    sys.exit(main())
