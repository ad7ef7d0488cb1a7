"""Default studies on the hard cases, each judged on other rows of the same source.

A case without other rows is judged on its holdout. The tables are in $FAIRTUNE_DATA.
"""

import argparse
import io
import os
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tables import run, spec_of, tune_afresh

OTHER_ROWS = 150_000
RACES = {1: "White", 2: "Black", 6: "Asian", 9: "Two or more"}
ACS = {
    "target": "PINCP",
    "favourable": 1,
    "categorical": ["COW", "MAR", "OCCP", "POBP", "RELP"],
}
DEBT = "debt_to_income_ratio_std"


def _read(name):
    return pd.read_csv(Path(os.environ["FAIRTUNE_DATA"], name))


@cache
def census(area):
    table = _read(f"acs_income/acs_income_{area}_2018_subset.csv.gz")
    return table.assign(RAC1P=table.RAC1P.map(RACES).fillna("Other"))


@cache
def mortgages():
    table = _read("hmda/hmda_train_preprocessed.csv.gz")
    race = pd.Series(np.select([table.black == 1, table.white == 1], ["Black", "White"], None))
    sex = table.female.map({1: "Female", 0: "Male"})
    return table.loc[:, "term_360":].assign(race=race, sex=sex)


@dataclass(frozen=True)
class Case:
    source: Callable[[], pd.DataFrame]
    rows: int
    keys: dict

    def sample(self, seed, other_rows=OTHER_ROWS):
        """Return the study's rows, and others that it never has."""
        table = self.source().sample(frac=1, random_state=seed)
        return table[: self.rows], table[self.rows : self.rows + other_rows]


CASES = {
    "five-races": Case(
        lambda: census("us"),
        60_000,
        ACS | {"sensitive": ["RAC1P"], "metric": "impact_ratio", "limit": 0.7},
    ),
    "mortgages": Case(
        mortgages,
        50_000,
        {
            "target": "high_priced",
            "favourable": 0,
            "sensitive": ["race", "sex"],
            "metric": "impact_ratio",
            "limit": 0.9,
            "utility": "auc",
            "selection_rate": 0.8,
        },
    ),
    "sex-and-race": Case(
        lambda: census("ca"), 40_000, ACS | {"sensitive": ["SEX", "RAC1P"], "rule": "nyc-ll144"}
    ),
}
WHOLE_TABLES = {
    "compas": {"limit": 0.1},
    "compas-six": {"metric": "impact_ratio", "limit": 0.8},
    "adult": {},
}


def worst_figure(result, selected, other):
    """Return the target's metric on other rows, over the groups that the study's target covers."""
    ratio, figures = result["target"]["metric"] == "impact_ratio", []
    for name in result["data"]["targeted"]:
        first, *more = (other[column].astype("string") for column in name.split(" & "))
        groups = first.str.cat(more, sep=" & ") if more else first
        rates = pd.Series(selected, other.index).groupby(groups).mean()
        rates = rates.drop(result["data"]["left_out"].get(name, []), errors="ignore")
        figures.append(rates.min() / rates.max() if ratio else rates.max() - rates.min())
    return min(figures) if ratio else max(figures)


def misses(result, truths, other_rows):
    """Return how many standard errors each holdout figure lies from that of other rows."""
    weights = pd.read_csv(io.BytesIO(result._split_csv)).query("part == 'holdout'").weight
    spread = (weights**2).sum() / weights.sum() ** 2 + 1 / other_rows
    held = result["selected"]["holdout"]
    return {f"z of {k}": (held[k] - p) / np.sqrt(p * (1 - p) * spread) for k, p in truths.items()}


def on_other_rows(case, result, other):
    model, good = result.model, other[case.keys["target"]] == case.keys["favourable"]
    selected = model.scores(other) > model.threshold
    figures = {
        "accuracy": np.mean(selected == good),
        "metric": worst_figure(result, selected, other),
    }
    truths = {"accuracy": figures["accuracy"], "selection_rate": selected.mean()}
    figures |= misses(result, truths, len(other))
    if DEBT in other:
        some, (low, high) = other[:5000], other[DEBT].quantile([0.1, 0.9])
        risks = [1 - model.scores(some.assign(**{DEBT: debt})).mean() for debt in (low, high)]
        figures |= {
            "profit": np.mean(selected * np.where(good, 1, -5)),
            "debt": risks[1] - risks[0],
        }
    return figures


def study(name, seed, **keys):
    """Return a case's result, and its figures."""
    if name in WHOLE_TABLES:
        started = time.process_time()
        result = run(spec_of(name, **WHOLE_TABLES[name] | keys, split_seed=seed))
        held = result["selected"]["holdout"]
        figures = {"accuracy": held["accuracy"], "metric": held[result["target"]["metric"]]}
        return result, figures | {"seconds": time.process_time() - started}
    case = CASES[name]
    table, other = case.sample(seed)
    started = time.process_time()
    result = tune_afresh(table, **case.keys | keys)
    seconds = time.process_time() - started
    return result, on_other_rows(case, result, other) | {"seconds": seconds}


def _line(figures):
    return ", ".join(f"{key} {value:.5g}" for key, value in figures.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES, *WHOLE_TABLES])
    parser.add_argument("--samples", type=int, default=5)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.cases:
        rows, confirmed = [], 0
        for seed in range(options.samples):
            result, figures = study(name, seed)
            rows.append(figures)
            confirmed += result.verdict != "not_met" and bool(
                result["selected"]["confirmed_groups"]
            )
            family = result["selected"]["family"]
            among = result["selected"]["confirmed_groups"]
            print(
                f"{name} {seed}: {result.verdict} among {among}, {family}, {_line(figures)}",
                flush=True,
            )
        print(f"{name}: {confirmed} of {len(rows)} confirmed; {_line(pd.DataFrame(rows).mean())}\n")


if __name__ == "__main__":
    main()
