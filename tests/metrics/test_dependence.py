from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chatterjeexi

from fairtune.errors import InputError
from fairtune.fairness.catalogue import measure
from fairtune.fairness.limit import cvm
from fairtune.metrics import Outcomes, chatterjee_xi
from tests.support.outcomes import attribute, scored


@pytest.mark.parametrize("decimals", [0, 1, 12])
def test_it_equals_scipy_when_the_attribute_has_no_ties(decimals):
    random = np.random.default_rng(0)
    values = random.normal(size=501)
    scores = np.round(values**2 + random.normal(size=501), decimals)
    assert chatterjee_xi(values, scores) == pytest.approx(chatterjeexi(values, scores).statistic)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=2, max_size=6))
def test_ties_are_averaged_over_every_order(rows):
    groups, scores = np.array(rows).T
    if np.ptp(scores) == 0:
        assert chatterjee_xi(groups, scores) is None
        return
    blocks = [permutations(scores[groups == group]) for group in np.unique(groups)]
    orders = np.array([np.concatenate(order) for order in product(*blocks)], dtype=float)
    places = np.broadcast_to(np.arange(len(rows), dtype=float), orders.shape)
    expected = chatterjeexi(places, orders, axis=1).statistic.mean()
    assert chatterjee_xi(groups, scores) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    "sensitive",
    [
        ["a", "b", "a", None, "b", "c"],
        pd.Series(["a", "b", "a", None, "b", "c"], dtype="string"),
        pd.Series(["a", "b", "a", None, "b", "c"], dtype="category"),
        pd.Series([1, 2, 1, None, 2, 3], dtype="Int64"),
        np.array([1, "b", 1, np.nan, "b", "c"], dtype=object),
        np.array(["2020", "2021", "2020", "NaT", "2021", "2022"], dtype="datetime64[Y]"),
    ],
)
def test_any_type_of_attribute_works_and_missing_values_take_no_part(sensitive):
    expected = chatterjee_xi([0, 1, 0, 1, 2], [1, 3, 2, 5, 4])
    assert chatterjee_xi(sensitive, [1, 3, 2, 9, 5, 4]) == pytest.approx(expected)


@pytest.mark.parametrize(("scores", "cause"), [([1, 2], "shapes"), ([1, np.nan, 2], "NaN")])
def test_bad_scores_are_refused(scores, cause):
    with pytest.raises(InputError, match=cause):
        chatterjee_xi([0, 1, 1], scores)


def test_cvm_follows_the_groups_names_and_not_their_codes():
    outcomes = scored(200)
    codes, names = outcomes.sensitive[0].codes, ["b", "a", "c"]
    renamed = replace(outcomes, sensitive=(attribute(codes, groups=names),))
    assert cvm(renamed) == pytest.approx(chatterjee_xi(np.array(names)[codes], outcomes.scores))


def test_cvm_is_taken_within_the_labels_that_the_metric_sees():
    outcomes = scored()
    codes = outcomes.sensitive[0].codes
    within = [
        chatterjee_xi(codes[outcomes.labels == label], outcomes.scores[outcomes.labels == label])
        for label in (1, 0)
    ]
    assert cvm(outcomes, "eo_gap") == pytest.approx(within[0])
    assert cvm(outcomes, "eodds_gap") == pytest.approx(max(within))


def test_a_continuous_attribute_is_used_directly():
    values = np.random.default_rng(0).uniform(-1, 1, 500)
    halves = attribute((values > 0) * 1, values=values)
    outcomes = Outcomes(values**2, values**2 > 0.3, (halves,))
    assert cvm(outcomes) == pytest.approx(chatterjeexi(values, values**2).statistic)


@pytest.mark.parametrize("continuous", [False, True])
def test_weights_undo_a_biased_sample(continuous):
    random = np.random.default_rng(0)
    values, noise = random.normal(size=(2, 60_000))
    scores = values + noise
    sensitive = attribute((values > 0) * 1, values=values if continuous else None)
    population = Outcomes(scores, scores > 0, (sensitive,))
    weights = np.where((values > 0) & (scores > 0), 4.0, 1.0)
    sample = replace(population, weights=weights).take(random.random(60_000) < 1 / weights)
    assert cvm(sample) == pytest.approx(cvm(population), abs=0.015)
    assert abs(cvm(replace(sample, weights=None)) - cvm(population)) > 0.04


def test_soft_cvm_is_cvm_when_the_scores_are_their_own_ranks():
    outcomes = scored(300)
    ranks = np.argsort(np.argsort(outcomes.scores)) / 300
    linear, bent = (measure(replace(outcomes, scores=s)) for s in (ranks, ranks**8))
    assert linear["soft_cvm"] == pytest.approx(linear["cvm"])
    assert bent["cvm"] == pytest.approx(linear["cvm"])
    assert bent["soft_cvm"] != pytest.approx(linear["cvm"])
