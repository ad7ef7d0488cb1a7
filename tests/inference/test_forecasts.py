from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.populations import Groups
from fairtune.fairness.limit import Limit
from fairtune.inference.assessment import assess
from fairtune.inference.forecasts import forecast
from fairtune.inference.power import size_warnings
from fairtune.metrics import Outcomes
from tests.support import SHARED_DATA, needs_shared
from tests.support.outcomes import attribute, counted, scored


@pytest.mark.parametrize("metric", ["dp_gap", "impact_ratio", "ks_gap", "cvm"])
def test_the_margin_is_the_one_that_the_test_will_need(metric):
    validation, target = scored(3000, (0.6, 0.4), shift=0.8), Limit(metric, 0.5)
    found, same = assess(target, validation), forecast(target, validation, 1.0)
    assert same.value == found.value
    assert same.margin == pytest.approx(abs(found.bound - found.value), rel=0.02)
    assert forecast(target, validation, 4.0).margin == pytest.approx(same.margin / 2, rel=0.1)
    assert forecast(target, validation, 1.0) == same


@pytest.mark.parametrize("target", [Limit("dp_gap", 0.1), Limit("impact_ratio", 0.75)])
def test_chances_and_spreads_match_what_then_happens(target):
    random, forecasts, passes, errors = np.random.default_rng(0), [], [], []
    for gap in random.uniform(0.02, 0.16, 200):
        population = Groups((1200, 800), (0.4, 0.4 - gap))
        forecasts.append(forecast(target, population.draw(random), 1.0))
        passes.append(assess(target, population.draw(random)).passed)
        errors.append(
            (forecasts[-1].value - population.truth(target.metric)) / forecasts[-1].spread
        )
    chances, passes = np.array([one.chance for one in forecasts]), np.array(passes)
    for part in (chances < 0.3, chances >= 0.3):
        assert passes[part].mean() == pytest.approx(chances[part].mean(), abs=0.1)
    assert np.std(errors) == pytest.approx(1, abs=0.15)


def test_a_smaller_holdout_inflates_the_worst_of_many_pairs():
    target, equal = Limit("dp_gap", 0.1), (600, 2000)
    two, ten = (forecast(target, counted(*[equal] * count), 0.25) for count in (2, 10))
    assert ten.margin > two.margin + 0.015
    assert ten.chance < two.chance


def test_a_large_holdout_needs_no_warning():
    for metric, limit in {"dp_gap": 0.05, "impact_ratio": 0.8, "ks_gap": 0.05, "cvm": 0.01}.items():
        assert size_warnings(Limit(metric, limit), scored(30_000, (0.7, 0.3)), 1 / 3) == []


@pytest.mark.parametrize("metric", ["dp_gap", "impact_ratio"])
def test_the_tightest_limit_that_it_names_is_the_one_that_parity_reaches(metric):
    parity = counted((15_000, 30_000), (5000, 10_000), (20, 40))
    target = Limit(metric, Limit(metric, 0).gap(0.05))
    (warning,) = size_warnings(target, parity, 1.0, 0.5)
    assert "impossible to confirm" in warning
    assert ": 'g002' has only about 40 rows" in warning
    assert "data.recode" in warning
    named = float(warning.split("could be confirmed is ")[1].split(",")[0])
    assert assess(replace(target, limit=named), parity).passed
    assert not assess(replace(target, limit=target.gap(target.gap(named) - 0.011)), parity).passed


def test_it_tells_unlikely_from_impossible_and_skips_excluded_groups():
    target, groups = Limit("dp_gap", 0.1), [(0, 3000), (0, 3000), (0, 110)]
    (warning,) = size_warnings(target, counted(*groups), 1.0)
    assert "unlikely" in warning
    assert "impossible" not in warning
    assert size_warnings(target, counted(*groups, in_target=[True, True, False]), 1.0) == []


def test_it_counts_only_the_labels_that_the_metric_sees():
    outcomes = scored(20_000, shift=0)
    rare = (outcomes.sensitive[0].codes < 2) | (np.arange(20_000) % 100 == 0)
    outcomes = replace(outcomes, labels=outcomes.labels * rare)
    assert size_warnings(Limit("dp_gap", 0.05), outcomes, 1.0) == []
    assert "true label is favourable" in size_warnings(Limit("eo_gap", 0.05), outcomes, 1.0)[0]


def test_it_warns_of_few_clusters():
    outcomes = replace(scored(20_000), clusters=np.arange(20_000) % 9)
    assert "data.split_by" in size_warnings(Limit("dp_gap", 0.05), outcomes, 1.0)[0]


@needs_shared
def test_the_smallest_groups_of_compas_make_the_limit_impossible():
    table = pd.read_csv(SHARED_DATA / "compas" / "compas-scores-two-years.csv")
    codes, names = pd.factorize(table["race"])
    blank, race = np.zeros(len(table)), attribute(codes, "race", list(names))
    rows = Outcomes(blank, blank > 0, (race,), 1.0 - table["two_year_recid"].to_numpy())
    (warning,) = size_warnings(Limit("dp_gap", 0.05), rows, 0.2)
    assert "impossible to confirm" in warning
    assert "'Native American', 'Asian'" in warning
    assert "African-American" not in warning
