import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtune.training.lambda_search import next_strengths, rounds


def grid_for(share_at, scale, order, steps=8):
    grid = {}
    for count in rounds(steps):
        grid |= {
            strength: share_at(strength) for strength in next_strengths(grid, scale, order, count)
        }
    return grid


@pytest.mark.parametrize("error", [1 / 30, 1 / 5, 1, 5, 30])
@pytest.mark.parametrize("order", [1, 2, 4])
def test_the_grid_spans_the_trade_off_when_the_first_guess_is_off(order, error):
    grid = grid_for(lambda strength: 1 / (1 + strength ** (1.5 / order)), error, order)
    shares = sorted(grid.values())
    assert shares[0] < 0.15
    assert shares[-1] > 0.5
    assert sum(0.02 < share < 0.9 for share in shares) >= 4


def test_it_retreats_from_collapse():
    grid = grid_for(lambda strength: 0.0 if strength > 5 else 1 / (1 + strength), 300, 2)
    assert sum(strength <= 5 for strength in grid) >= 4


def test_few_trials_are_spent_on_a_plateau():
    grid = grid_for(lambda strength: max(1 / (1 + strength), 0.3), 1, 2)
    assert max(grid) < 1000
    assert sum(share > 0.3 for share in grid.values()) >= 4


@given(
    st.lists(st.floats(0, 3), min_size=40, max_size=40),
    st.floats(1e-4, 1e6),
    st.sampled_from([1, 2, 4]),
    st.integers(1, 40),
)
def test_whatever_is_measured_the_strengths_are_distinct_and_positive(shares, scale, order, steps):
    grid = grid_for(lambda strength: shares.pop(), scale, order, steps)
    assert len(grid) == steps
    assert all(0 < strength < float("inf") for strength in grid)
