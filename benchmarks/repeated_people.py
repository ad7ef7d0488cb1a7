"""How often is a model on the limit confirmed where people have several rows?

Run it with ``python -m benchmarks.repeated_people``. Each draw is a whole table with an identifier
that nobody has pointed out. It is read, split and tested as a study or an audit would. Exits 1 if
any setting is confirmed more often than a true rate of 5% explains.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from scipy.stats import binom

from fairtune.auditing.result import audit_table
from fairtune.data.prepare import dataset_from_frame
from fairtune.inference.assessment import assess
from fairtune.spec import study_from_keywords
from fairtune.types import Ints, Json

#: The groups' true selection rates, which put both metrics exactly on their limits.
RATES = np.array([0.6, 0.3])
LIMITS = {"dp_gap": 0.3, "impact_ratio": 0.5}


@dataclass(frozen=True)
class People:
    count: int
    #: Draws the number of rows of so many people.
    rows: Callable[[np.random.Generator, int], Ints]
    #: The share of the scores' variance that lies between people.
    correlation: float
    #: The second group's share of the people.
    minority: float = 0.4

    def draw(self, random: np.random.Generator) -> pd.DataFrame:
        person = np.arange(self.count).repeat(self.rows(random, self.count))
        group = (random.random(self.count) < self.minority).astype(int)[person]
        common, own = random.standard_normal(self.count)[person], random.normal(size=len(person))
        noise = np.sqrt(self.correlation) * common + np.sqrt(1 - self.correlation) * own
        score = ndtri(RATES)[group] + noise
        label = random.random(self.count)[person] < expit(2 * score)
        return pd.DataFrame({"patient_nbr": person, "group": group, "score": score, "y": label * 1})


def study_confirms(frame: pd.DataFrame, keys: Json) -> bool:
    spec = study_from_keywords(target="y", favourable=1, drop=["patient_nbr"], **keys)
    holdout = dataset_from_frame(spec, frame).holdout
    outcomes = holdout.outcomes(holdout.features.numbers[:, 0], 0.0)
    return assess(spec.limit, outcomes, planning=False).passed


def audit_confirms(frame: pd.DataFrame, keys: Json) -> bool:
    found = audit_table(frame, None, keys | {"score": "score", "threshold": 0.0})
    return found.verdict == "confirmed"


EIGHT = People(700, lambda _, count: np.full(count, 8), 0.9)
UNEVEN = People(3000, lambda random, count: random.zipf(2.5, count).clip(max=30), 0.8, 0.25)
#: About as many repeats as a study ignores, and each is as like the first row as can be.
FEW = People(4000, lambda random, count: 1 + (random.random(count) < 0.006), 1.0)
SETTINGS = [
    (study_confirms, "dp_gap", "700 people with 8 rows each", EIGHT),
    (study_confirms, "impact_ratio", "3,000 people with 1 to 30 rows", UNEVEN),
    (study_confirms, "dp_gap", "4,000 people, 0.6% of them twice", FEW),
    (audit_confirms, "impact_ratio", "700 people with 8 rows each", EIGHT),
    (audit_confirms, "dp_gap", "3,000 people with 1 to 30 rows", UNEVEN),
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--independent", action="store_true", help="Set split_by to false.")
    options = parser.parse_args()
    most, counts = binom.ppf(1 - 0.05 / len(SETTINGS), options.runs, 0.05), []
    print("| test | metric | table | confirmed |\n| --- | --- | --- | ---: |")
    for seed, (confirms, metric, name, people) in enumerate(SETTINGS):
        random = np.random.default_rng(seed)
        keys: Json = {"sensitive": ["group"], "metric": metric, "limit": LIMITS[metric]}
        keys |= {"split_by": False} if options.independent else {}
        counts.append(sum(confirms(people.draw(random), keys) for _ in range(options.runs)))
        test = confirms.__name__.removesuffix("_confirms")
        print(f"| {test} | `{metric}` | {name} | {counts[-1] / options.runs:.1%} |", flush=True)
    return int(max(counts) > most)


if __name__ == "__main__":
    sys.exit(main())
