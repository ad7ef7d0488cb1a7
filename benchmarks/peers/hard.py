"""The five races and the mortgages, for fairtune and two peers, all judged on other rows.

A peer gets every row of the sample, since it keeps no holdout. On the mortgages it is given the
payoffs and race alone, because neither takes a selection rate or two attributes.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from benchmarks.cases import CASES, study

PAYOFFS = {"five-races": None, "mortgages": (1, -5)}


class Sample:
    def __init__(self, name, seed):
        case = CASES[name]
        self.limit, self.payoff, keys = case.keys["limit"], PAYOFFS[name], case.keys
        own, other = case.sample(seed)
        table = pd.concat([own, other], ignore_index=True)
        self.y = (table[keys["target"]] == keys["favourable"]).to_numpy(int)
        self.s = pd.factorize(table[keys["sensitive"][0]])[0]
        self.x = table.drop(columns=[keys["target"], *keys["sensitive"]])
        self.x = self.x.astype(dict.fromkeys(keys.get("categorical", ()), "category"))
        self.own = np.flatnonzero(self.s[: len(own)] >= 0)
        self.other = np.arange(len(own), len(table))

    def figures(self, selected):
        y, s = self.y[self.other], self.s[self.other]
        rates = pd.Series(selected[s >= 0]).groupby(s[s >= 0]).mean()
        useful = selected * np.where(y, *self.payoff) if self.payoff else selected == y
        return {"utility": useful.mean(), "ratio": rates.min() / rates.max()}


def booster():
    return LGBMClassifier(
        n_estimators=200, learning_rate=0.05, num_leaves=15, n_jobs=1, verbosity=-1
    )


def unconstrained(sample):
    model = booster().fit(sample.x.iloc[sample.own], sample.y[sample.own])
    good, bad = sample.payoff or (1, -1)
    return model.predict_proba(sample.x.iloc[sample.other])[:, 1] > -bad / (good - bad)


def exponentiated_gradient(sample):
    from fairlearn.reductions import DemographicParity, ErrorRate, ExponentiatedGradient

    # It bounds each group against the overall rate both ways, so a pair is within the square.
    parity = DemographicParity(ratio_bound=sample.limit**0.5, ratio_bound_slack=0.0)
    good, bad = sample.payoff or (1, -1)
    costs = ErrorRate(costs={"fp": -bad / max(good, -bad), "fn": good / max(good, -bad)})
    model, rows = ExponentiatedGradient(booster(), parity, objective=costs), sample.own
    model.fit(sample.x.iloc[rows], sample.y[rows], sensitive_features=sample.s[rows])
    return model.predict(sample.x.iloc[sample.other], random_state=0)


def oxonfair(sample):
    from oxonfair import DataDict, FairPredictor, group_metrics

    train, validation = np.split(sample.own, [len(sample.own) * 3 // 4])
    label, group = (booster().fit(sample.x.iloc[train], y[train]) for y in (sample.y, sample.s))
    rows = DataDict(sample.y[validation], sample.x.iloc[validation], sample.s[validation])
    model = FairPredictor(label, rows, inferred_groups=group, use_fast=False)
    useful = group_metrics.accuracy
    if sample.payoff:
        useful = group_metrics.Utility([*sample.payoff, 0, 0], "profit", greater_is_better=True)
    model.fit(useful, group_metrics.disparate_impact, sample.limit)
    return np.asarray(model.predict({"data": sample.x.iloc[sample.other]}))


def _peer(method, name, seed):
    sample, started = Sample(name, seed), time.process_time()
    selected = method(sample).astype(bool)
    return {"seconds": time.process_time() - started} | sample.figures(selected)


def _ours(name, seed):
    figures = study(name, seed)[1]
    useful = figures["profit" if PAYOFFS[name] else "accuracy"]
    return {"seconds": figures["seconds"], "utility": useful, "ratio": figures["metric"]}


METHODS = {
    "LightGBM": unconstrained,
    "ExponentiatedGradient": exponentiated_gradient,
    "OxonFair": oxonfair,
    "fairtune": None,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=PAYOFFS, default=list(PAYOFFS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--samples", type=int, default=5)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.cases:
        for title in options.methods:
            if (name, title) == ("five-races", "OxonFair"):
                print("OxonFair is left out: with five groups it takes over 20 GB or ten minutes.")
                continue
            method, seeds = METHODS[title], range(options.samples)
            runs = pd.DataFrame(_peer(method, name, i) if method else _ours(name, i) for i in seeds)
            held, mean = (runs.ratio >= CASES[name].keys["limit"]).sum(), runs.mean()
            print(
                f"| {name} | {title} | {mean.utility:.4f} | {mean.ratio:.3f} | "
                f"{held} of {len(runs)} | {mean.seconds:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
