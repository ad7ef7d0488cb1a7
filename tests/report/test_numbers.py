from decimal import Decimal
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtune.fairness.registry import FAIRNESS_METRICS
from fairtune.report import numbers
from fairtune.report.axes import Axis
from fairtune.report.terms import UTILITY_TERMS, unit_of


def side(a, b):
    return (a > b) - (a < b)


@given(
    metric=st.sampled_from(sorted(FAIRNESS_METRICS)),
    limit=st.integers(1, 9999).map(lambda n: n / 10_000),
    step=st.floats(-1, 1),
    power=st.integers(1, 17),
)
def test_no_figure_is_rounded_onto_or_across_the_limit(metric, limit, step, power):
    unit, value = unit_of(FAIRNESS_METRICS[metric]), limit + step * 10**-power
    shown = Decimal(unit.bare(value, limit).replace("−", "-"))
    assert side(shown, Decimal(unit.tick(limit))) == side(value, limit)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (numbers.POINTS.words(0.05004, 0.05), "5.004 percentage points"),
        (numbers.POINTS.text(0.0321, 0.05), "3.2 pts"),
        (numbers.POINTS.chosen(0.07), "7 pts"),
        (numbers.POINTS.chosen(0.01, long=True), "1 percentage point"),
        (numbers.fixed(0.79996, 2, limit=0.8), "0.79996"),
        (numbers.fixed(-0.0001), "0.000"),
        (numbers.significant(0.0016912), "0.00169"),
        (numbers.significant(12345.6), "12,346"),
        (numbers.percent(0.0002), "<0.1%"),
        (numbers.percent(0.9999), ">99.9%"),
        (numbers.level(1 - 0.975), "2.5%"),
        (numbers.p_value(0.0498), "0.0498"),
        (numbers.listing(list("abcde"), 2), "a, b and 3 more"),
        (numbers.interval([0.1, None]), ""),
    ],
)
def test_examples(text, expected):
    assert text == expected


def test_a_loss_is_shown_as_itself_and_a_larger_one_is_a_cost():
    rmse = UTILITY_TERMS["neg_mse"]
    assert rmse.text(-25.0) == "5.000"
    assert rmse.cost(-25.0, -9.0) == 2
    assert rmse.cost(-9.0, -25.0) == -2
    assert [rmse.cost(stored, -9.0) for stored in (-16.0, -36.0)] == [1, 3]
    assert UTILITY_TERMS["accuracy"].cost(0.5, 0.75) == 0.25


@given(
    make=st.sampled_from([Axis.linear, Axis.logarithmic, Axis.square_root]),
    values=st.lists(st.integers(0, 10**6), max_size=5),
    power=st.integers(-12, 6),
)
def test_an_axis_keeps_order_and_has_ticks(make, values, power):
    values = sorted({value * 10.0**power for value in values})
    axis = make("x", [*values, None])
    shares = [axis.share(value) for value in values]
    assert all(0 < share < 1 for share in shares)
    assert all(a < b for a, b in pairwise(shares))
    assert len({text for _, text in axis.ticks}) == len(axis.ticks) >= 1
