"""Two forms of a lender's review on the mortgages, each judged on rows that it never had."""

import argparse
import warnings

import numpy as np
from lightgbm import LGBMClassifier
from scipy.special import expit, logit

import fairtune
from benchmarks.cases import mortgages

ROWS, EARLIER_ROWS, LIMIT = 60_000, 40_000, 0.85
REVIEW = {
    "target": "high_priced",
    "favourable": 0,
    "sensitive": ["race", "sex"],
    "reference": {"race": "White", "sex": "Male"},
    "metric": "impact_ratio",
    "limit": LIMIT,
    "selection_rate": 0.8,
    "utility": "profit",
    "payoff": {"good": 1, "bad": -5},
}
#: How many standard deviations apart the two races lie on the sign that estimates them.
SEPARATION = 2.5


def judged(result, other):
    selected = other.assign(chosen=result.model.scores(other) > result.model.threshold).chosen
    rates = selected.groupby(other.race).mean()
    profit = np.mean(selected * np.where(other.high_priced, -5, 1))
    return f"{result.verdict}, ratio {rates.Black / rates.White:.3f}, profit {profit:.4f}"


def incumbent(seed):
    """Correct a LightGBM model that was trained on other rows, and train one afresh."""
    table = mortgages().sample(frac=1, random_state=seed)
    earlier, table = table[:EARLIER_ROWS], table[EARLIER_ROWS:]
    features = table.columns.difference(["high_priced", "race", "sex"])
    model = LGBMClassifier(n_estimators=200, learning_rate=0.05, n_jobs=1, verbosity=-1)
    model.fit(earlier[features], 1 - earlier.high_priced)
    table = table.assign(today=model.predict_proba(table[features])[:, 1])
    for name, keys in (("corrected", {"start_from": "incumbent"}), ("afresh", {})):
        result = fairtune.tune(table[:ROWS], **REVIEW, incumbent="today", **keys)
        print(f"incumbent {seed}, {name}: {judged(result, table[ROWS:])}", flush=True)


def probabilities(seed):
    """Train on calibrated probabilities of race, and judge by the recorded race."""
    table = mortgages().dropna(subset="race").sample(frac=1, random_state=seed)
    is_black = table.race == "Black"
    sign = np.random.default_rng(seed).normal(SEPARATION * (is_black - 0.5))
    chance = expit(logit(is_black.mean()) + SEPARATION * sign)
    table = table.assign(p_black=chance, p_white=1 - chance)
    estimated = {"race": {"Black": "p_black", "White": "p_white"}}
    own = table[:ROWS].drop(columns="race")
    result = fairtune.tune(own, **REVIEW, group_probabilities=estimated, trust_probabilities=True)
    print(f"probabilities {seed}: {judged(result, table[ROWS:])}", flush=True)


def main():
    parts = {part.__name__: part for part in (incumbent, probabilities)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--samples", type=int, default=5)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for seed in range(options.samples):
        parts[options.part](seed)


if __name__ == "__main__":
    main()
