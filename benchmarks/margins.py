"""What the planned shares, the strata and unlabelled rows take off the margin of the test.

Each table gets one set of decisions, made by trees that never saw the row, with each group's
threshold set so that the table is at its limit. The margin is the distance from the worst pair's
figure to the bound, on the real holdout, averaged over splits. It is set against plain 60/20/20
parts of the labelled rows. Run with FAIRTUNE_DATA set.
"""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.model_selection import cross_val_predict

from benchmarks.tables import STUDIES, spec_of
from fairtune.data.locating import locate
from fairtune.data.prepare import dataset_from_frame
from fairtune.inference.assessment import assess
from fairtune.spec import study_from_keywords

SPLITS = 20
RACES = {1: "White", 2: "Black", 6: "Asian", 9: "two or more"}


def adult():
    data = spec_of("adult").data
    read = {"names": data.columns, "skipinitialspace": True, "comment": "|"}
    frame = pd.concat(
        [pd.read_csv(path, **read) for path in locate(data, STUDIES)], ignore_index=True
    )
    frame = frame.assign(y=frame["income"].str.startswith(">") * 1.0, group=frame["sex"])
    return frame.drop(columns=["income", "sex", "fnlwgt"])


def five_races():
    (path,) = locate(spec_of("acs-us").data, STUDIES)
    frame = pd.read_csv(path).sample(60_000, random_state=0, ignore_index=True)
    frame = frame.assign(y=frame["PINCP"] * 1.0, group=frame["RAC1P"].map(RACES).fillna("other"))
    return frame.drop(columns=["PINCP", "RAC1P"])


def decisions(frame, floor):
    """Select each group at its rate of favourable labels, raised to ``floor(highest rate)``."""
    features = frame.drop(columns=["y", "group"])
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    trees = LGBMClassifier(n_estimators=60, n_jobs=1, verbose=-1)
    scores = cross_val_predict(trees, features, frame["y"], cv=2, method="predict_proba")[:, 1]
    rates = frame.groupby("group")["y"].mean()
    rates = rates.clip(upper=frame["y"].mean())
    rates = rates.clip(lower=floor(rates.max()))
    ranks = pd.Series(-scores).groupby(frame["group"]).rank(pct=True, method="first")
    return (ranks <= frame["group"].map(rates)).to_numpy() * 1.0


def margin(frame, selected, keys, *, plain):
    """Return the mean margin, and the share of the labelled rows that train."""
    margins = []
    for seed in range(SPLITS):
        spec = study_from_keywords(
            target="y", favourable=1, sensitive="group", split_seed=seed, **keys
        )
        dataset = dataset_from_frame(spec, frame, plain=plain)
        outcomes = dataset.holdout.outcomes(selected[dataset.positions["holdout"]], 0.5)
        found = assess(spec.limit, outcomes)
        margins.append(abs(found.bound - found.value))
    return np.mean(margins), np.isfinite(dataset.train.labels).sum() / frame["y"].count()


def compare(name, frame, selected, **keys):
    before, after = (margin(frame, selected, keys, plain=plain) for plain in (True, False))
    figures = f"{before[0]:.4f} | {after[0]:.4f} | {after[0] / before[0]:.2f} | {after[1]:.0%}"
    print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    print("| table | margin at 60/20/20 | planned | ratio | labelled rows that train |")
    print("| --- | --- | --- | --- | --- |")
    table = five_races()
    chosen = decisions(table, lambda highest: 0.7 * highest)
    compare("ACS income, five races", table, chosen, metric="impact_ratio", limit=0.7)
    table = adult()
    chosen = decisions(table, lambda highest: highest - 0.05)
    compare("Adult by sex", table, chosen, limit=0.05)
    table["y"] = table["y"].sample(5000, random_state=0)
    compare("Adult with 5,000 labels", table, chosen, limit=0.05)
