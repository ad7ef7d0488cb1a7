from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import make_lsq_spline
from sklearn.linear_model import LogisticRegression

from tests.support.studies import CARD, Bench, table


def test_categories_get_the_weights_of_a_weighted_ridge_logistic_regression():
    frame = table()[["sector", "purpose", "sex", "approved"]].assign(w=lambda t: 1 + t.index % 3)
    bench = Bench(frame, **CARD, ridge=5.0, weight="w")
    train = bench.data.train
    design = pd.get_dummies(pd.DataFrame(train.features.codes).astype(str))
    reference = LogisticRegression(C=1 / 5, tol=1e-10, max_iter=1000)
    reference.fit(design, train.labels, sample_weight=train.weights / train.weights.mean())
    expected = reference.predict_proba(design)[:, 1]
    assert bench.train().scores(train.features) == pytest.approx(expected, abs=3e-3)


def test_a_number_gets_the_least_squares_broken_line_in_a_regression():
    random = np.random.default_rng(0)
    x = random.uniform(-3, 3, 4000).round(1)
    frame = pd.DataFrame({"x": x, "sex": random.choice(["f", "m"], 4000)})
    frame["y"] = 100 + 10 * np.sin(x) + random.normal(size=4000)
    keys = {"target": "y", "favourable": None, "split_shares": [0.6, 0.2, 0.2]}
    bench = Bench(frame, **CARD, **keys, ridge=1e-6, pieces=6)
    model, train = bench.train(), bench.data.train
    knots, order = model.scorer.knots[0], train.features.numbers[:, 0].argsort()
    x = train.features.numbers[order, 0].astype(float).clip(knots[0], knots[-1])
    line = make_lsq_spline(x, train.labels[order], np.r_[knots[0], knots, knots[-1]], k=1)
    assert model.scores(train.features)[order] == pytest.approx(line(x), abs=0.02)


@pytest.mark.parametrize("strength", [0, 5])
def test_monotone_holds_against_the_data_and_under_the_penalty(strength):
    def steps(**keys):
        bench = Bench(**CARD, **keys)
        column = bench.data.schema.numeric.index("credit_score")
        return np.diff(bench.train("cs", strength).scorer.points[column][:-1])

    assert steps().sum() > 1
    assert steps(monotone={"credit_score": 1}).min() >= -1e-12
    assert steps(monotone={"credit_score": -1}).max() <= 1e-12


def test_the_points_are_the_exact_reasons_and_average_nothing():
    bench = Bench(**CARD)
    card, train = bench.train("cs", 2.0).scorer, bench.data.train
    points = card.contributions(train.features)
    assert card.offset + points.sum(axis=1) == pytest.approx(card.margins(train.features))
    assert np.average(points, axis=0, weights=train.weights) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("family", ["scorecard", "trees"])
def test_a_blank_that_training_never_saw_is_a_typical_value(family):
    bench = Bench(family=family)
    model, rows = bench.train(), bench.data.holdout.features.take(slice(50))
    column = bench.data.schema.numeric.index("credit_score")

    def scored(value):
        numbers = rows.numbers.copy()
        numbers[:, column] = value
        return model.scores(replace(rows, numbers=numbers))

    median = np.median(bench.data.train.features.numbers[:, column])
    assert scored(np.nan) == pytest.approx(scored(median))
    assert np.abs(scored(np.nan) - scored(0)).mean() > 0.1
