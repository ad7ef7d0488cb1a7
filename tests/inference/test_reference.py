from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.populations import Groups
from fairtune.fairness.catalogue import measure
from fairtune.fairness.limit import Limit
from fairtune.fairness.registry import FAIRNESS_METRICS
from fairtune.inference.assessment import assess
from fairtune.inference.forecasts import forecast
from fairtune.inference.power import size_warnings
from tests.support.outcomes import counted, group_table, scored

ONE_SIDED = [kind for kind in FAIRNESS_METRICS.values() if kind.takes_reference]


def against(outcomes, reference):
    return replace(outcomes, sensitive=(replace(outcomes.sensitive[0], reference=reference),))


def test_only_pairs_with_the_reference_count():
    outcomes = against(counted((500, 1000), (450, 1000), (900, 1000)), 0)
    found = assess(Limit("impact_ratio", 0.8), outcomes)
    assert (found.value, found.verdict) == (pytest.approx(0.9), "confirmed")
    assert found.by_attribute["group"]["worst_pair"] == ["g001", "g000"]
    table = group_table(outcomes)
    assert [row["impact_ratio"] for row in table] == pytest.approx([1, 0.9, 1.8])
    assert {(row["reference"], row["named_reference"]) for row in table} == {("g000", True)}


@pytest.mark.parametrize("kind", ONE_SIDED, ids=lambda kind: kind.name)
def test_doing_better_than_the_reference_is_no_breach(kind):
    outcomes, target = scored(9000, shift=0.7), Limit(kind.name, kind.gap(0.1))
    lowest, highest = against(outcomes, 0), against(outcomes, 2)
    found = assess(target, lowest)
    assert found.passed
    assert kind.gap(found.opposite) <= kind.gap(found.value) < min(kind.gap(found.bound), 0.01)
    assert measure(lowest)[kind.name] == pytest.approx(found.value)
    assert forecast(target, lowest, 1).chance > 0.9 > 0.1 > forecast(target, highest, 1).chance
    assert assess(target, highest).broken
    assert len(kind.cohorts(lowest)[0].pairs) == 2
    assert "only about" in size_warnings(target, lowest, 0.004)[0]


@pytest.mark.parametrize(("rows", "reason"), [((0, 50), "no ratio"), ((0, 0), "no rows")])
def test_there_is_no_ratio_to_nothing(rows, reason):
    outcomes = against(counted(rows, (40, 100), (40, 100)), 0)
    found = assess(Limit("impact_ratio", 0.5), outcomes)
    assert (found.value, found.passed) == (None, False)
    assert reason in found.reason
    assert {row["impact_ratio"] for row in group_table(outcomes)} == {None}


def test_the_worst_of_hundreds_of_better_groups_is_found():
    random = np.random.default_rng(0)
    sizes = random.integers(30, 300, 200)
    groups = [(100, 1000), *zip(random.binomial(sizes, 0.7), sizes, strict=True)]
    target = Limit("dp_gap", 0.05)
    bounds = target.kind.bounds(target.kind.cohorts(against(counted(*groups), 0))[0], 0.05)
    every = bounds.pair_bounds(bounds.rates.pairs(*bounds.compared.ordered()))
    assert bounds.upper()[0] == pytest.approx(every.max())


def test_smd_equals_pandas_and_its_test_is_near_welchs():
    outcomes = scored(6000, shift=0.05)
    attribute = replace(outcomes.sensitive[0], reference=1, in_target=(True, True, False))
    outcomes = replace(outcomes, sensitive=(attribute,))
    scores = pd.Series(outcomes.scores)
    groups = scores.groupby(attribute.codes)
    expected = (groups.mean()[1] - groups.mean()) / scores.std(ddof=0)
    table = group_table(outcomes)
    assert [row["smd"] for row in table] == pytest.approx(list(expected))
    assert measure(outcomes)["smd"] == pytest.approx(expected[0])
    welch = stats.ttest_ind(groups.get_group(1), groups.get_group(0), equal_var=False)
    assert table[0]["smd_p_value"] == pytest.approx(welch.pvalue, rel=0.05)
    ends = np.array(welch.confidence_interval()) / scores.std()
    assert table[0]["smd_interval"] == pytest.approx(ends, abs=0.001)


def test_the_smd_bound_allows_for_skew_in_a_small_group():
    population = Groups((970, 30), (0.8, 0.7), scores="skewed")
    kind, random = FAIRNESS_METRICS["smd"], np.random.default_rng(0)
    samples = (against(population.draw(random), 0) for _ in range(300))
    bounds = [kind.bounds(kind.cohorts(sample)[0], 0.05).upper()[0] for sample in samples]
    assert np.mean(np.array(bounds) <= population.truth("smd")) <= 0.05
