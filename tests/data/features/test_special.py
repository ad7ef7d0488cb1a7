import numpy as np
import pytest

from fairtune.data.features.special import special_codes

ROWS = 3000
random = np.random.default_rng(0)
COUNT = random.poisson(3, ROWS)
MONTHS = random.integers(0, 90, ROWS)
AMOUNT = random.lognormal(8, 1.5, ROWS).round(2)
BALANCE = random.normal(0, 4000, ROWS).round()


def coded(values, *codes, rows=60):
    return np.concatenate([values, np.repeat(codes, rows), [np.nan]])


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (COUNT, [-9, -8, -7]),
        (MONTHS, [-4]),
        (MONTHS * 100, [-7]),
        (AMOUNT, [-1]),
        (AMOUNT, [-9999]),
        (BALANCE, [-999]),
        (-MONTHS * 150, [365243]),
        (COUNT, [96, 98]),
        (COUNT, [-8, 999]),
        (COUNT > 2, [-9]),
        (MONTHS + 18, [-1, 777]),
    ],
)
def test_codes_are_known_by_their_shape(values, codes):
    assert special_codes(coded(values, *codes)) == codes


def test_a_spike_just_below_a_count_is_a_code():
    assert special_codes(coded(MONTHS, -1, rows=2000)) == [-1]


def test_one_row_is_enough_for_far_nines_and_not_for_another_outlier():
    assert special_codes(coded(MONTHS, -9999, rows=1)) == [-9999]
    assert special_codes(coded(MONTHS, 1048, rows=1)) == []


@pytest.mark.parametrize(
    "values",
    [
        COUNT - 2,
        (COUNT - 2) * 5,
        BALANCE,
        AMOUNT,
        coded(MONTHS + 600, 0),
        np.minimum(AMOUNT, 9999),
        np.maximum(random.normal(0, 1, ROWS), -2),
        random.choice([12, 24, 360], ROWS),
        random.choice([-1, 0, 1], ROWS),
        random.choice([-1, 1], ROWS),
        np.array([]),
    ],
)
def test_real_values_are_no_codes(values):
    assert special_codes(values.astype(float)) == []
