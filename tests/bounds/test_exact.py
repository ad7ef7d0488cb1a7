from itertools import product

import numpy as np
import pytest
from scipy import stats

from fairtune.bounds import exact
from fairtune.bounds.effective_size import Rates
from fairtune.fairness.limit import Limit
from fairtune.inference.assessment import assess
from tests.support.outcomes import counted, group_table

COUNTS = [(0, 3), (1, 2), (2, 2), (3, 12), (9, 10), (0, 40), (14, 30), (300, 1000)]


def test_the_p_value_is_fishers():
    chosen, sizes = np.array(COUNTS, dtype=float).T
    low, high = np.array(list(product(range(len(COUNTS) - 1), range(len(COUNTS))))).T
    found = exact.equality_p_values(Rates(chosen / sizes, sizes).pairs(low, high))
    for p, first, second in zip(found, low, high, strict=True):
        table = [[x, n - x] for x, n in (COUNTS[first], COUNTS[second])]
        sides = [stats.fisher_exact(table, alternative=side).pvalue for side in ("less", "greater")]
        assert p == pytest.approx(min(2 * min(sides), 1), abs=1e-3)


def test_a_ratio_to_two_people_is_at_least_the_groups_own_rate():
    outcomes = counted((300, 1000), (2, 2))
    row = group_table(outcomes)[0]
    least = stats.binomtest(300, 1000).proportion_ci(method="wilson").low
    assert row["impact_ratio_interval"][0] == pytest.approx(least)
    assert row["selection_rate_interval"][0] == pytest.approx(least)
    assert row["impact_ratio_interval"][1] > 1
    assert row["p_value"] > 0.05
    assert least < assess(Limit("impact_ratio", 0.8), outcomes).bound < 0.3


@pytest.mark.parametrize("rows", [8, 40])
def test_the_interval_and_the_p_value_agree(rows):
    groups = [(chosen, rows) for chosen in range(rows + 1)]
    for row in group_table(counted((60, 100), *groups, in_target=[True] + [False] * len(groups)))[
        1:
    ]:
        low, high = row["impact_ratio_interval"]
        assert low <= row["impact_ratio"] <= high
        assert (row["p_value"] < 0.05) == (not low <= 1 <= high)


def test_a_ratio_from_one_selected_row_does_not_borrow_a_rough_interval():
    row = group_table(counted((1, 100), (2, 2)))[0]
    assert row["impact_ratio_interval"][0] < row["selection_rate_interval"][0] / 2
