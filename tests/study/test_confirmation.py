"""The rule that chooses the delivered model, and the test of its sequence."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtune.fairness.limit import Limit
from fairtune.results.study import ModelOrigin
from fairtune.study.candidates import Candidate
from fairtune.study.confirmation import confirm
from fairtune.study.sequence import Selection, select
from tests.support.outcomes import counted

TARGET = Limit("dp_gap", 0.05)
HOLDOUTS = {
    "passes": counted((2000, 10_000), (2100, 10_000)),
    "barely": counted((2000, 10_000), (2380, 10_000)),
    "open": counted((2000, 10_000), (2480, 10_000)),
    "broken": counted((2000, 10_000), (3000, 10_000)),
    "vacuous": counted((0, 10_000), (0, 10_000)),
}
#: Utility, gap and chance of passing, from the baseline by rising λ.
LINE = [
    (0.87, 0.12, 0.0),
    (0.865, 0.07, 0.0),
    (0.86, 0.045, 0.2),
    (0.855, 0.035, 0.6),
    (0.85, 0.02, 0.95),
    (0.84, 0.01, 0.99),
    (0.78, 0.002, 0.995),
]


def line_of(rows):
    def origin(step):
        named = {"stage": "constrained", "trial": 0, "family": "trees", "penalty": "cs"}
        return ModelOrigin(**named, strength=step, params={}, step=step)

    return [Candidate(origin(step), *row) for step, row in enumerate(rows)]


def selected(rows, best, target=TARGET):
    line = line_of(rows)
    return select(target, line[0], line[1:], line[best])


def steps(candidates):
    return [one.origin.step for one in candidates]


def delivered(selection, fails=()):
    def outcomes_of(one):
        return HOLDOUTS["open" if one.origin.step in fails else "passes"]

    passed = [
        test.candidate for test in confirm(TARGET, selection, outcomes_of) if test.found.passed
    ]
    return passed[-1].origin.step if passed else None


def test_the_sequence_walks_the_models_within_the_limit_from_the_safest():
    ratios = [(utility, 1 - gap, chance) for utility, gap, chance in LINE]
    for selection in (selected(LINE, 3), selected(ratios, 3, Limit("impact_ratio", 0.95))):
        assert steps(selection.sequence)[-4:] == [5, 4, 3, 2]


def test_the_most_useful_model_that_passes_is_delivered():
    assert delivered(selected(LINE, 3)) == 2
    assert delivered(selected(LINE, 3), fails={2, 3}) == 4


@pytest.mark.parametrize("unlucky", [{6}, {5}, {5, 6}])
def test_an_unlucky_start_does_not_end_the_test(unlucky):
    assert delivered(selected(LINE, 3), fails=unlucky) == 2


@pytest.mark.parametrize("fails", [set(), {1}, {1, 2}])
def test_a_baseline_that_passes_is_delivered_whatever_the_others_do(fails):
    assert (
        delivered(selected([(0.87, 0.04, 0.5), (0.86, 0.02, 0.9), (0.85, 0.01, 0.99)], 1), fails)
        == 0
    )


def test_a_model_that_is_less_useful_and_less_fair_than_the_baseline_is_never_delivered():
    within = selected([(0.87, 0.03, 0.6), (0.86, 0.04, 0.99), (0.85, 0.02, 0.8)], 1)
    assert steps(within.sequence) == [2, 0]
    outside = selected([(0.87, 0.1, 0.0), (0.86, 0.11, 0.0)], 1)
    assert steps([within.fallback, outside.fallback]) == [0, 0]


def test_with_no_real_chance_no_utility_is_given_up_for_a_margin():
    assert steps([selected([(u, gap, chance / 50) for u, gap, chance in LINE], 5).fallback]) == [2]


def test_with_nothing_within_the_limit_the_holdout_is_not_read():
    selection = selected(LINE[:2], 1)
    assert confirm(TARGET, selection, lambda _: pytest.fail("the holdout was read")) == []
    assert steps([selection.fallback]) == [1]


@given(
    st.lists(st.tuples(st.floats(0.5, 1), st.floats(0, 0.1), st.floats(0, 1)), min_size=1),
    st.integers(0, 100),
)
def test_the_starts_share_one_risk_and_do_no_harm(rows, best):
    selection, (utility, gap, _) = selected(rows, best % len(rows)), rows[0]
    assert sum(selection.risks) == pytest.approx(1 if selection.sequence else 0)
    assert min(selection.risks, default=0) >= 0
    assert len(set(selection.sequence)) == len(selection.sequence)
    assert all(TARGET.allows(one.value) for one in selection.sequence)
    for one in (*selection.sequence, selection.fallback):
        assert one.origin.step == 0 or one.utility > utility or one.value < gap


@pytest.mark.parametrize(
    ("holdouts", "risks", "confidences", "passed"),
    [
        ("passes passes", [1, 0], [0.95, 0.95], [0, 1]),
        ("passes open passes", [1, 0, 0], [0.95, 0.95], [0]),
        ("vacuous passes", [1, 0], [0.95], []),
        ("passes passes passes", [0.1, 0.8, 0.1], [0.995, 0.955, 0.95], [0, 1, 2]),
        ("broken passes passes", [0.1, 0.8, 0.1], [0.995, 0.96, 0.955], [1, 2]),
        ("open passes passes passes", [0.9, 0, 0.1, 0], [0.955, 0.995, 0.995], [2, 3]),
        ("passes barely", [0.99, 0.01], [0.9505, 0.95], [0, 1]),
        ("open barely", [0.99, 0.01], [0.9505, 0.9995], []),
    ],
)
def test_a_pass_hands_its_risk_on_and_a_failure_loses_it(holdouts, risks, confidences, passed):
    sequence, names = line_of([(0.8, 0.0, 0.5)] * len(risks)), holdouts.split()
    selection = Selection(sequence, risks, sequence[0])
    tests = confirm(TARGET, selection, lambda one: HOLDOUTS[names[one.origin.step]])
    assert [test.confidence for test in tests] == pytest.approx(confidences)
    assert steps(test.candidate for test in tests if test.found.passed) == passed
