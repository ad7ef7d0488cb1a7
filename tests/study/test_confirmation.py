from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtune.metrics import Target
from fairtune.study.candidates import Candidate
from fairtune.study.confirmation import choose_sequence, confirm
from tests.support.outcomes import counted

TARGET = Target("dp_gap", 0.05)
HOLDOUTS = {
    "passes": counted((2000, 10_000), (2100, 10_000)),
    "open": counted((2000, 10_000), (2480, 10_000)),
    "broken": counted((2000, 10_000), (3000, 10_000)),
    "vacuous": counted((0, 10_000), (0, 10_000)),
}


def keys(*rows, target=TARGET):
    return "".join(
        c.model for c in choose_sequence(target, [Candidate(*row, None) for row in rows])
    )


def test_the_sequence_is_the_frontier_within_the_limit():
    rows = [
        ("c", 0.86, 0.045, 0.2),
        ("x", 0.87, 0.051, 0.1),
        ("a", 0.84, 0.010, 0.99),
        ("y", 0.83, 0.020, 0.9),
        ("b", 0.85, 0.030, 0.7),
    ]
    assert keys(*rows) == "abc"
    ratios = [(key, utility, 1 - value, chance) for key, utility, value, chance in rows]
    assert keys(*ratios, target=Target("impact_ratio", 0.95)) == "abc"


def test_much_utility_is_not_given_away_for_a_sliver_of_chance():
    assert keys(("a", 0.78, 0.0, 0.995), ("b", 0.85, 0.01, 0.99), ("c", 0.86, 0.04, 0.4)) == "bc"


def test_a_real_difference_in_chance_outweighs_utility():
    assert keys(("a", 0.78, 0.0, 0.99), ("b", 0.85, 0.02, 0.9)) == "ab"


def test_with_no_real_chance_only_the_most_useful_is_tested():
    assert keys(("a", 0.60, 0.01, 0.02), ("b", 0.65, 0.04, 0.0), ("x", 0.7, 0.2, 0.0)) == "b"


def test_with_nothing_within_the_limit_the_holdout_is_not_read():
    assert keys(("x", 0.9, 0.06, 0.1)) == ""
    found = confirm(TARGET, [], lambda _: pytest.fail("the holdout was read"))
    assert (found.verdict, found.delivered, found.tested) == ("not_met", None, [])


@given(st.lists(st.integers(0, 60), min_size=1, max_size=40, unique=True), st.randoms())
def test_a_sequence_is_short_ordered_and_blind_to_the_order_given(gaps, random):
    candidates = [Candidate(g, 0.8 + g**0.5 / 100, g / 1000, 1 - (g / 61) ** 2, None) for g in gaps]
    sequence = choose_sequence(TARGET, candidates)
    assert len(sequence) <= 8
    assert bool(sequence) == (min(gaps) <= 50)
    assert all(a.chance > b.chance and a.utility < b.utility for a, b in pairwise(sequence))
    assert choose_sequence(TARGET, random.sample(candidates, len(gaps))) == sequence


@pytest.mark.parametrize(
    ("holdouts", "verdict", "delivered", "read"),
    [
        (["passes", "passes"], "confirmed", 1, 2),
        (["passes", "passes", "open", "passes"], "confirmed", 1, 3),
        (["passes", "broken", "passes"], "confirmed", 0, 2),
        (["open", "passes"], "unconfirmed", 0, 1),
        (["vacuous", "passes"], "unconfirmed", 0, 1),
        (["broken", "passes"], "not_met", 0, 1),
    ],
)
def test_testing_stops_at_the_first_failure(holdouts, verdict, delivered, read):
    sequence, scored = [Candidate(i, 0.8, 0.0, 0.5, None) for i in range(len(holdouts))], []

    def outcomes_of(candidate):
        scored.append(candidate)
        return HOLDOUTS[holdouts[candidate.model]]

    found = confirm(TARGET, sequence, outcomes_of)
    assert (found.verdict, found.delivered.model) == (verdict, delivered)
    assert scored == [candidate for candidate, _ in found.tested] == sequence[:read]
    assert found.assessment is found.tested[delivered][1]
