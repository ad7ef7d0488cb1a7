import json
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

from benchmarks.populations import Estimated
from fairtune.bounds.means import Means
from fairtune.fairness.catalogue import measure
from fairtune.fairness.limit import Limit, cvm
from fairtune.fairness.registry import FAIRNESS_METRICS
from fairtune.inference.assessment import assess
from fairtune.inference.forecasts import forecast
from fairtune.inference.power import size_warnings
from tests.support.outcomes import group_table, scored

RATIO = Limit("impact_ratio", 0.8, trust_probabilities=True)
DOUBTING = Limit("impact_ratio", 0.8)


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
    known, target = scored(6000, weighted=True), Limit(metric, 0.5, trust_probabilities=True)
    known = replace(known, clusters=np.arange(6000) // 2)
    certain = changed(known, probabilities=np.eye(3)[known.sensitive[0].codes])
    first, second = assess(target, known), assess(target, certain)
    assert second.value == pytest.approx(first.value)
    assert second.bound == pytest.approx(first.bound, abs=0.01)
    margins = [forecast(target, one, 0.5).margin for one in (known, certain)]
    assert margins[1] == pytest.approx(margins[0], rel=0.15)


def test_no_figure_rests_on_the_draw():
    outcomes = drawn((800, 200), (0.6, 0.4))
    labels = outcomes.selected[::-1] * 1.0
    outcomes = replace(outcomes, scores=np.exp(outcomes.scores), labels=labels)
    redrawn = changed(outcomes, codes=outcomes.sensitive[0].codes[::-1])
    assert measure(outcomes) == measure(redrawn)
    assert group_table(outcomes) == group_table(redrawn)
    assert cvm(outcomes) is not None
    for kind in FAIRNESS_METRICS.values():
        found = assess(Limit(kind.name, 0.5), outcomes)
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
    assert "vary too little" in size_warnings(RATIO, outcomes, 1)[0]
    json.dumps(measure(outcomes), allow_nan=False)


def test_vague_probabilities_need_more_rows():
    sharp, vague = (drawn((1600, 400), (0.5, 0.5), vagueness) for vagueness in (0.1, 20))
    assert size_warnings(RATIO, sharp, 1) == []
    assert "probabilities" in size_warnings(RATIO, vague, 1)[0]


@pytest.mark.parametrize(("rates", "vouched"), [((0.7, 0.7), "confirmed"), ((0.7, 0.3), "not_met")])
def test_probabilities_alone_settle_nothing_unless_they_are_vouched_for(rates, vouched):
    outcomes = drawn((8000, 2000), rates)
    found = assess(DOUBTING, outcomes)
    assert (found.verdict, found.bound, found.opposite) == ("unconfirmed", None, None)
    assert found.value == assess(RATIO, outcomes).value
    assert "trust_probabilities" in found.reason
    assert "impossible to confirm" in size_warnings(DOUBTING, outcomes, 1)[0]
    assert assess(RATIO, outcomes).verdict == vouched


@pytest.mark.parametrize(
    ("rates", "keys"),
    [((0.7, 0.35), {"lean": 0.9}), ((0.7, 0.55), {"vagueness": 3, "boldness": 3})],
)
def test_recorded_groups_decide_where_the_probabilities_mislead(rates, keys):
    outcomes = drawn((40_000, 10_000), rates, recorded=0.1, **keys)
    assert assess(RATIO, changed(outcomes, recorded=None)).passed
    found, truth = (
        assess(RATIO, outcomes),
        Estimated((4000, 1000), rates, **keys).truth(RATIO.metric),
    )
    assert found == assess(DOUBTING, outcomes)
    assert not found.passed
    assert found.value == pytest.approx(truth, abs=0.04)


def test_the_estimate_is_that_of_a_regression_within_each_decision():
    outcomes = drawn((4000, 1000), (0.7, 0.4), recorded=0.2, boldness=2)
    attribute, expected = outcomes.sensitive[0], []
    for group, row in enumerate(group_table(outcomes)):
        line = sm.add_constant(attribute.probabilities[:, group])
        for rows in (outcomes.selected, ~outcomes.selected):
            known = rows & (attribute.recorded >= 0)
            fit = sm.OLS(1.0 * (attribute.recorded[known] == group), line[known]).fit()
            expected.append(fit.predict(line[rows]).sum())
        assert row["selection_rate"] == pytest.approx(expected[-2] / sum(expected[-2:]))
        assert row["recorded"] == (attribute.recorded == group).sum()


def test_gamed_probabilities_on_the_limit_seldom_pass():
    gamed = Estimated((2400, 600), (0.7, 0.35), recorded=0.1, lean=0.8)
    target, random = Limit("dp_gap", gamed.truth("dp_gap")), np.random.default_rng(0)
    found = [assess(target, gamed.draw(random), planning=False) for _ in range(200)]
    assert np.mean([one.passed for one in found]) <= 0.08
    assert np.mean([one.bound is None for one in found]) <= 0.02


@pytest.mark.parametrize(("vagueness", "most"), [(0.1, 0.6), (1000, 1.02)])
def test_probabilities_narrow_the_bound_as_far_as_they_tell_the_groups(vagueness, most):
    outcomes = drawn((8000, 2000), (0.6, 0.55), vagueness, recorded=0.1)
    alone = replace(outcomes, sensitive=(outcomes.sensitive[0].as_recorded(),))
    both, recorded = (assess(Limit("dp_gap", 0.1), one) for one in (outcomes, alone))
    assert both.bound - both.value < most * (recorded.bound - recorded.value)


def test_with_every_group_recorded_the_probabilities_play_no_part():
    outcomes = drawn((4000, 1000), (0.7, 0.6), recorded=1.0, lean=-1)
    outcomes = replace(outcomes, labels=outcomes.selected[::-1] * 1.0)
    known = changed(
        outcomes, codes=outcomes.sensitive[0].recorded, probabilities=None, recorded=None
    )
    assert assess(DOUBTING, outcomes) == assess(DOUBTING, known)
    assert (group_table(outcomes), measure(outcomes)) == (group_table(known), measure(known))


@pytest.mark.parametrize("metric", ["impact_ratio", "smd"])
def test_recorded_rows_that_were_picked_settle_only_what_the_others_cannot_turn(metric):
    target = Limit(metric, 0.8 if metric == "impact_ratio" else 0.3)

    def judged(rates, unrecorded):
        outcomes = drawn((16_000, 4000), rates, recorded=1.0)
        true = outcomes.sensitive[0].recorded
        hidden = (true == 1) & ~outcomes.selected & (np.arange(20_000) % 100 < unrecorded)
        return assess(target, changed(outcomes, recorded=np.where(hidden, -1, true)))

    turned = judged((0.7, 0.4), 70)
    assert (turned.verdict, turned.bound) == ("unconfirmed", None)
    assert "not a random part" in turned.reason
    assert judged((0.7, 0.7), 5).verdict == "confirmed"
    assert judged((0.7, 0.3), 5).verdict == "not_met"


@pytest.mark.parametrize("filled", [True, False])
def test_recorded_rows_without_estimates_of_their_own_stand_alone(filled):
    outcomes = drawn((16_000, 4000), (0.7, 0.5), recorded=0.2)
    attribute = outcomes.sensitive[0]
    stated = np.eye(2)[attribute.recorded] if filled else np.nan
    stated = np.where(attribute.is_recorded[:, None], stated, attribute.probabilities)
    found = assess(DOUBTING, changed(outcomes, probabilities=stated))
    alone = assess(DOUBTING, replace(outcomes, sensitive=(attribute.as_recorded(),)))
    assert (found.value, found.bound) == pytest.approx((alone.value, alone.bound), abs=0.01)


def test_a_group_that_is_hardly_recorded_has_no_figures_and_no_test():
    outcomes = drawn((4000, 1000), (0.7, 0.7), recorded=0.2)
    recorded = outcomes.sensitive[0].recorded.copy()
    recorded[np.flatnonzero(recorded == 1)[2:]] = -1
    outcomes = changed(outcomes, recorded=recorded)
    assert "Too few rows are recorded as '1'" in assess(RATIO, outcomes).reason
    assert group_table(outcomes)[1]["selection_rate"] is None
