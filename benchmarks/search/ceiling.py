"""The best rule that does not read the group, set exactly at the limit on the other rows.

It pays for no test, keeps no direction and is built on a guess of the group, so no study should
reach it. It is a yardstick for the tasks that limit a classification's rates.
"""

from itertools import permutations

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, early_stopping

from benchmarks.search.judging import attributes_of, features_of, labels_of
from fairtune.fairness.limit import Limit

ROUNDS = 1500


def _probabilities(features, classes, others):
    """Fit LightGBM to all the rows that have a class, for as long as a trial fit gains."""
    known = np.flatnonzero(classes >= 0)
    fitted, checked = known[len(known) // 6 :], known[: len(known) // 6]
    options = {"num_leaves": max(4, int(len(known) ** 0.5 / 10)), "verbose": -1, "n_jobs": 1}
    options |= {"learning_rate": 0.07, "colsample_bytree": 0.6, "reg_lambda": 3, "cat_smooth": 20}
    trial = LGBMClassifier(n_estimators=500, **options).fit(
        features.iloc[fitted],
        classes[fitted],
        eval_set=[(features.iloc[checked], classes[checked])],
        callbacks=[early_stopping(15, verbose=False)],
    )
    model = LGBMClassifier(n_estimators=trial.best_iteration_, **options)
    return model.fit(features.iloc[known], classes[known]).predict_proba(others)


def ceiling(case, rows, other):
    """Return that rule's accuracy, or None if the task has no such rule."""
    keys, target = case.keys, Limit(case.keys["metric"], case.keys["limit"])
    if "favourable" not in keys or not target.kind.of_decisions:
        return None
    features = features_of(case, pd.concat([rows, other]))
    features, others = features[: len(rows)], features[len(rows) :]
    labels, truth = labels_of(case, rows).astype(int), labels_of(case, other)
    chance = _probabilities(features, labels, others)[:, 1]
    # Each constraint is linear in the decisions: exact @ selected ≤ room. ``guessed`` estimates it.
    exact, guessed = [], []
    factor, room = (target.limit, 0.0) if target.kind.floor else (1.0, target.limit)
    for own, theirs in zip(
        attributes_of(case, rows, rows), attributes_of(case, rows, other), strict=True
    ):
        for label in target.kind.labels:
            codes = own.codes if label is None else np.where(labels == label, own.codes, -1)
            guess = _probabilities(features, codes, others)
            members = np.eye(len(own.groups) + 1)[theirs.codes, :-1]
            if label is not None:
                guess = guess * (chance if label else 1 - chance)[:, None]
                members = members * (truth == label)[:, None]
            guess, members = guess / guess.mean(axis=0), members / members.sum(axis=0)
            for low, high in permutations(range(len(own.groups)), 2):
                exact.append(factor * members[:, high] - members[:, low])
                guessed.append(factor * guess[:, high] - guess[:, low])
    exact, guessed = np.array(exact, np.float32), np.array(guessed, np.float32)
    prices, best = np.zeros(len(exact), np.float32), None
    steps = 0.3 / guessed.var(axis=1).clip(1)
    for _ in range(ROUNDS):
        scores = 2 * chance - 1 - prices @ guessed
        cut = np.quantile(scores, 1 - keys["selection_rate"]) if "selection_rate" in keys else 0
        excess = exact @ (selected := scores > cut).astype(np.float32) - room
        if excess.max() <= 5e-4:
            best = max(best or 0.0, float(np.mean(selected == truth)))
        prices = np.maximum(prices + steps * excess, 0)
    return best
