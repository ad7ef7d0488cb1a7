import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtune.comparison.lambda_grid import next_rungs, rounds


def climb(share_at, scale, order, steps=8):
    rungs = {}
    for count in rounds(steps):
        rungs |= {rung: share_at(rung) for rung in next_rungs(rungs, scale, order, count)}
    return rungs


@pytest.mark.parametrize("error", [1 / 30, 1 / 5, 1, 5, 30])
@pytest.mark.parametrize("order", [1, 2, 4])
def test_the_rungs_span_the_trade_off_when_the_first_guess_is_off(order, error):
    rungs = climb(lambda strength: 1 / (1 + strength ** (1.5 / order)), error, order)
    shares = sorted(rungs.values())
    assert shares[0] < 0.15
    assert shares[-1] > 0.5
    assert sum(0.02 < share < 0.9 for share in shares) >= 4


def test_it_retreats_from_collapse():
    rungs = climb(lambda strength: 0.0 if strength > 5 else 1 / (1 + strength), 300, 2)
    assert sum(strength <= 5 for strength in rungs) >= 4


def test_few_rungs_are_spent_on_a_plateau():
    rungs = climb(lambda strength: max(1 / (1 + strength), 0.3), 1, 2)
    assert max(rungs) < 1000
    assert sum(share > 0.3 for share in rungs.values()) >= 4


@given(
    st.lists(st.floats(0, 3), min_size=40, max_size=40),
    st.floats(1e-4, 1e6),
    st.sampled_from([1, 2, 4]),
    st.integers(1, 40),
)
def test_whatever_is_measured_the_rungs_are_distinct_and_positive(shares, scale, order, steps):
    rungs = climb(lambda strength: shares.pop(), scale, order, steps)
    assert len(rungs) == steps
    assert all(0 < strength < float("inf") for strength in rungs)
