import numpy as np
import pytest
from scipy.stats import binom
from statsmodels.stats import proportion

from fairtune.bounds import proportions
from fairtune.bounds.proportions import Pairs

COUNTS = [(56, 70, 48, 80), (7, 100, 240, 2000), (1, 12, 9, 10), (1500, 3250, 3200, 6500)]


def pairs(low, low_rows, high, high_rows):
    columns = np.broadcast_arrays(low / low_rows, low_rows, high / high_rows, high_rows, 0.0)
    return Pairs(*(np.ravel(column).astype(float) for column in columns))


def difference_interval(counts, alpha):
    upper = proportions.difference_upper(pairs(*counts), alpha / 2, corrected=False)
    lower = proportions.difference_upper(pairs(*counts).swapped(), alpha / 2, corrected=False)
    return -lower[0], upper[0]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ((48, 80, 56, 70), (0.0528, 0.3382)),
        ((3, 10, 9, 10), (0.1700, 0.8406)),
        ((0, 20, 10, 10), (0.7156, 1.0)),
        ((0, 10, 0, 10), (-0.2879, 0.2879)),
    ],
)
def test_uncorrected_differences_equal_the_standard_reference_values(counts, expected):
    assert difference_interval(counts, 0.05) == pytest.approx(expected, abs=1e-4)


def test_uncorrected_differences_equal_statsmodels_on_large_groups():
    # Only there: the constrained estimate of statsmodels 0.15 has a count where its cubic needs
    # a group's size, so on small groups it departs from the reference values above.
    expected = proportion.confint_proportions_2indep(3200, 6500, 1500, 3250, method="score")
    assert difference_interval((1500, 3250, 3200, 6500), 0.05) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("counts", COUNTS)
def test_uncorrected_ratios_equal_statsmodels(counts):
    lower = proportions.ratio_lower(pairs(*counts), 0.05, corrected=False)[0]
    upper = proportions.ratio_upper(pairs(*counts), 0.05, corrected=False)[0]
    expected = proportion.confint_proportions_2indep(
        *counts, method="score", compare="ratio", alpha=0.1
    )
    assert (lower, upper) == pytest.approx(expected, abs=1e-5)


def false_passes(test, sizes, rates, limit, **options):
    """Return the exact probability of a pass, by summing over both binomials."""
    counts = [
        np.arange(binom.ppf(1e-9, n, p), binom.isf(1e-9, n, p) + 1)
        for n, p in zip(sizes, rates, strict=True)
    ]
    low, high = np.meshgrid(*counts)
    chances = binom.pmf(low, sizes[0], rates[0]) * binom.pmf(high, sizes[1], rates[1])
    passes = test(pairs(low, sizes[0], high, sizes[1]), np.array([limit]), 0.05, **options)
    return chances.ravel() @ passes


@pytest.mark.parametrize("sizes", [(100, 2000), (2000, 100), (30, 30), (400, 600)])
def test_by_exact_enumeration_no_more_than_one_in_twenty_falsely_passes(sizes):
    rates = [0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7]
    errors = [
        false_passes(proportions.difference_below, sizes, (low, low + limit), limit)
        for low in rates
        for limit in (0.05, 0.2)
    ] + [
        false_passes(proportions.ratio_above, sizes, (low, low / limit), limit)
        for low in rates
        for limit in (0.8, 0.5)
        if low < limit
    ]
    assert 0.025 < max(errors) <= 0.05


def test_the_correction_is_needed():
    rates = [(low, low + 0.05) for low in np.arange(0.01, 0.1, 0.01)]
    test = proportions.difference_below
    assert max(false_passes(test, (100, 2000), r, 0.05, corrected=False) for r in rates) > 0.055


@pytest.mark.parametrize("sizes", [(1, 1), (3, 7), (20, 11)])
def test_every_possible_count_has_a_bound_that_its_own_test_agrees_with(sizes):
    low, high = np.meshgrid(*(np.arange(size + 1) for size in sizes))
    every = pairs(low, sizes[0], high, sizes[1])
    upper, lower = proportions.difference_upper(every, 0.05), proportions.ratio_lower(every, 0.05)
    assert np.all((every.high - every.low <= upper) & (upper <= 1))
    assert np.all((lower >= 0) & (lower * every.high <= every.low))
    for limit in np.array([[0.21], [0.53], [0.87]]):
        assert np.array_equal(upper < limit, proportions.difference_below(every, limit, 0.05))
        assert np.array_equal(lower > limit, proportions.ratio_above(every, limit, 0.05))
