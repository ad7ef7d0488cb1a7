import json
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

from benchmarks.populations import Estimated
from fairtune.metrics import Target, assess, cvm, forecast, group_table, measure, reachable
from fairtune.metrics.fairness.registry import FAIRNESS_METRICS
from fairtune.metrics.means import Means
from tests.support.outcomes import scored

RATIO = Target("impact_ratio", 0.8)


def drawn(*arguments, seed=0, **keys):
    return Estimated(*arguments, **keys).draw(np.random.default_rng(seed))


def changed(outcomes, **keys):
    return replace(outcomes, sensitive=(replace(outcomes.sensitive[0], **keys),))


def test_both_estimates_and_the_errors_equal_a_regression():
    outcomes = drawn((3000, 1000, 1000), (0.6, 0.4, 0.5))
    b, hits = outcomes.sensitive[0].probabilities, outcomes.selected * 1.0
    # The third group is only implied.
    two = changed(outcomes, groups=("0", "1"), in_target=(True, True), probabilities=b[:, :2])
    weighted, linear = Means.of(RATIO.kind.cohorts(two)[0], hits)
    fit = sm.OLS(hits, b).fit(cov_type="HC0")
    assert weighted.means == pytest.approx((hits @ b / b.sum(axis=0))[:2])
    assert linear.means == pytest.approx(fit.params[:2])
    assert linear.covariances == pytest.approx(fit.cov_params()[:2, :2], rel=0.01)
    worse = fit.params[1] / fit.params[0]
    assert assess(RATIO, two).value == pytest.approx(worse)
    assert group_table(two)[1]["impact_ratio"] == pytest.approx(worse)


@pytest.mark.parametrize("metric", ["dp_gap", "impact_ratio", "smd"])
def test_certain_probabilities_are_recorded_groups(metric):
    known, target = scored(6000, weighted=True), Target(metric, 0.5)
    known = replace(known, clusters=np.arange(6000) // 2)
    certain = changed(known, probabilities=np.eye(3)[known.sensitive[0].codes])
    first, second = assess(target, known), assess(target, certain)
    assert second.value == pytest.approx(first.value)
    assert second.bound == pytest.approx(first.bound, abs=0.01)
    margins = [forecast(target, one, 0.5).margin for one in (known, certain)]
    assert margins[1] == pytest.approx(margins[0], rel=0.15)


def test_no_figure_rests_on_the_draw():
    outcomes = drawn((800, 200), (0.6, 0.4))
    outcomes = replace(outcomes, labels=outcomes.selected[::-1] * 1.0)
    redrawn = changed(outcomes, codes=outcomes.sensitive[0].codes[::-1])
    assert measure(outcomes) == measure(redrawn)
    assert group_table(outcomes) == group_table(redrawn)
    assert cvm(outcomes) is not None
    for kind in FAIRNESS_METRICS.values():
        found = assess(Target(kind.name, 0.5), outcomes)
        assert (found.value is not None) == kind.takes_probabilities
        assert kind.takes_probabilities or "needs recorded groups" in found.reason


def test_a_population_on_the_limit_seldom_passes():
    samples = (drawn((1600, 400), (0.8, 0.64), seed=seed) for seed in range(200))
    passes = [assess(RATIO, sample, planning=False).passed for sample in samples]
    assert np.mean(passes) <= 0.08


def test_a_gap_that_the_linear_estimate_misses_must_pass_the_weighted_one_too():
    outcomes = drawn((800, 200), (0.5, 0.7))
    cohort = RATIO.kind.cohorts(outcomes)[0]
    weighted, linear = (rates[1] / rates[0] for rates in cohort.rate_estimates)
    assert assess(RATIO, outcomes).value == pytest.approx(weighted)
    assert 1 < weighted < linear


def test_probabilities_that_never_vary_give_no_test():
    outcomes = changed(scored(shares=(0.5, 0.5)), probabilities=np.full((2000, 2), [0.7, 0.3]))
    assert "vary too little" in assess(RATIO, outcomes).reason
    assert "vary too little" in group_table(outcomes)[0]["reason"]
    assert forecast(RATIO, outcomes, 1).chance == 0
    assert "vary too little" in reachable(RATIO, outcomes, 1)[0]
    json.dumps(measure(outcomes), allow_nan=False)


def test_vague_probabilities_need_more_rows():
    sharp, vague = (drawn((1600, 400), (0.5, 0.5), vagueness) for vagueness in (0.1, 20))
    assert reachable(RATIO, sharp, 1) == []
    assert "probabilities" in reachable(RATIO, vague, 1)[0]


@pytest.mark.parametrize(
    ("rates", "keys", "reason"),
    [
        ((0.7, 0.35), {"lean": 0.9}, "recorded"),
        ((0.7, 0.55), {"vagueness": 3, "boldness": 3}, "not calibrated"),
        ((0.7, 0.49), {"lean": 0.5}, "recorded"),
    ],
)
def test_recorded_groups_bar_a_misled_pass(rates, keys, reason):
    outcomes = drawn((40_000, 10_000), rates, recorded=0.1, **keys)
    assert assess(RATIO, changed(outcomes, recorded=None)).passed
    found = assess(RATIO, outcomes)
    assert found.verdict == "unconfirmed"
    assert reason in found.reason


def test_recorded_groups_seldom_bar_a_sound_pass():
    samples = (drawn((4000, 1000), (0.7, 0.65), recorded=0.1, seed=s) for s in range(40))
    assert sum(assess(RATIO, sample).reason is not None for sample in samples) <= 6


def test_a_table_of_groups_is_spread_by_the_probabilities():
    outcomes = drawn((8, 2), (0.5, 0.5))
    b = outcomes.sensitive[0].probabilities.copy()
    b[3] = np.nan
    cohort, table = (
        RATIO.kind.cohorts(changed(outcomes, probabilities=b))[0],
        np.array([[1.0, 2], [10, 20]]),
    )
    spread = cohort.spread(table, np.array([1, 0, 0]), np.array([0, 3, 4]))
    assert spread == pytest.approx([b[0] @ [2, 20], 0, b[4] @ [1, 10]])
