"""An insurer's two studies on the motor tables, each judged on rows that it never had."""

import argparse
import os
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor, early_stopping
from sklearn.compose import make_column_transformer
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import auc, d2_tweedie_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

import fairtune

BUDGET = {"baseline_trials": 2, "sweep_trials": 2, "constrained_trials": 1}
PRICES = {"metric": "mean_ratio", "lower_is_favourable": True}


def _read(name, seed):
    table = pd.read_csv(Path(os.environ["FAIRTUNE_DATA"], "motor", f"{name}.csv.gz"))
    words = table.select_dtypes(exclude="number").columns
    table = table.astype(dict.fromkeys(words, "category"))
    return table.sample(frac=1, random_state=seed, ignore_index=True)


def _parts(result, rows):
    with tempfile.TemporaryDirectory() as folder:
        result.save(folder)
        split = pd.read_csv(Path(folder, "split.csv"))
    return {
        part: rows.iloc[own.row].assign(weight=own.weight.to_numpy())
        for part, own in split.groupby("part")
    }


def gini(totals, predicted, exposure):
    ordered = pd.DataFrame({"x": exposure, "y": totals}).groupby(predicted).sum().cumsum()
    return 1 - 2 * auc(*(np.r_[0, ordered[one] / ordered[one].iloc[-1]] for one in "xy"))


def ratio(predicted, exposure, groups):
    means = (predicted * exposure).groupby(groups).sum() / exposure.groupby(groups).sum()
    return means.min() / means.max()


def _explained(model, features, rows, weights):
    rates = rows.Numtppd / rows.years
    return d2_tweedie_score(rates, model.predict(features), sample_weight=weights, power=1)


def frequency(seed, keys):
    """Claims a year, with drivers under 30 against the rest. Age is no feature."""
    table = _read("pg15training", seed)
    table = table.assign(young=table.Age < 30, years=table.Exppdays / 365)
    unused = ["PolNum", "Gender", "Age", "Exppdays", "Numtpbi", "Indtppd", "Indtpbi"]
    rows, other = table[:50_000].drop(columns=unused), table[50_000:]
    keys = PRICES | keys | {"target": "Numtppd", "exposure": "years", "sensitive": "young"}
    result = fairtune.tune(rows, loss="poisson", limit=0.8, **keys)
    features, parts = result.model.features, _parts(result, rows)
    train, validation, holdout = (parts[name] for name in ("train", "validation", "holdout"))
    peer = LGBMRegressor(objective="poisson", n_estimators=1000, n_jobs=1, verbosity=-1).fit(
        train[features],
        train.Numtppd / train.years,
        sample_weight=train.years,
        eval_set=[(validation[features], validation.Numtppd / validation.years)],
        eval_sample_weight=[validation.years],
        callbacks=[early_stopping(20, verbose=False)],
    )
    ours = _explained(result.model, other[features], other, other.years)
    theirs = _explained(peer, holdout[features], holdout, holdout.weight)
    plain = result["baseline"]["holdout"]["deviance_explained"]
    predicted = result.model.predict(other)
    return (
        f"{result.verdict}, ratio {ratio(predicted, other.years, other.young):.3f}, deviance "
        f"explained {ours:.4f}, balance {predicted @ other.years / other.Numtppd.sum():.3f}; on "
        f"the holdout the baseline explains {plain:.4f} and LightGBM {theirs:.4f}"
    )


def premium(seed, keys):
    """The cost a year, by sex, against a Tweedie GLM on each number's deciles."""
    table = _read("beMTPL97", seed).drop(columns=["id", "claim", "nclaims", "average"])
    rows, other = table[:100_000], table[100_000:]
    keys = PRICES | keys | {"target": "amount", "exposure": "expo", "sensitive": "sex"}
    result = fairtune.tune(rows, loss="tweedie", limit=0.9, **keys)
    features, train = result.model.features, _parts(result, rows)["train"]
    numbers = [name for name in features if train[name].nunique() > 10]
    encoder = make_column_transformer(
        (KBinsDiscretizer(10), numbers), remainder=OneHotEncoder(handle_unknown="ignore")
    )
    glm = make_pipeline(encoder, TweedieRegressor(power=1.5, alpha=0.5, max_iter=1000))
    glm.fit(train[features], train.amount / train.expo, tweedieregressor__sample_weight=train.expo)
    predicted = result.model.predict(other)
    ours, theirs = (
        gini(other.amount, one, other.expo) for one in (predicted, glm.predict(other[features]))
    )
    return (
        f"{result.verdict}, ratio {ratio(predicted, other.expo, other.sex):.3f}, least premium "
        f"{predicted.min():.0f}, Gini {ours:.3f} (GLM {theirs:.3f}), balance on the training rows "
        f"{result.model.predict(train) @ train.expo / train.amount.sum():.3f}"
    )


def main():
    studies = {"frequency": frequency, "premium": premium}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", nargs="+", choices=studies, default=list(studies))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--family", default="auto")
    parser.add_argument("--small", action="store_true", help=f"use the budget {BUDGET}")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    keys = {"family": arguments.family} | (BUDGET if arguments.small else {})
    for name in arguments.studies:
        for seed in arguments.seeds:
            print(f"{name} {seed}: {studies[name](seed, keys)}", flush=True)


if __name__ == "__main__":
    main()
