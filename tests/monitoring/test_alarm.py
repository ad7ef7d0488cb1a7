import numpy as np
import pytest

from fairtune.fairness.limit import Limit
from fairtune.metrics import Outcomes, Sensitive
from fairtune.monitoring.alarm import hold, level_of, level_together

TARGET = Limit("dp_gap", 0.1)


def outcomes(rates, rows, random, groups="ab"):
    codes = np.repeat(np.arange(len(rates)), rows)
    selected = random.random(len(codes)) < np.array(rates)[codes]
    attribute = Sensitive("group", tuple(groups), codes, (True,) * len(groups))
    return Outcomes(selected.astype(float), selected, (attribute,))


@pytest.mark.parametrize("confidence", [0.6, 0.95, 0.999])
@pytest.mark.parametrize("compared", [1, 2, 6, 20, 5000])
def test_all_periods_together_spend_the_whole_chance_and_no_more(compared, confidence):
    levels = [level_of(period, compared, confidence) for period in range(1, 50_000)]
    levels += [level_together(period, confidence) for period in range(2, 50_000)]
    assert min(levels) > 0
    assert 0.99 * (1 - confidence) < sum(levels) < 1 - confidence


def test_a_model_at_its_limit_seldom_rings():
    random = np.random.default_rng(0)
    runs = [
        any(hold(TARGET, outcomes([0.45, 0.55], 400, random), k).alarm for k in range(1, 13))
        for _ in range(60)
    ]
    assert np.mean(runs) <= 0.05


@pytest.mark.parametrize("period", [1, 12])
def test_a_gap_of_four_standard_errors_rings_at_once(period):
    random, half = np.random.default_rng(0), (0.1 + 4 * np.sqrt(0.5 / 1000)) / 2
    rates = [0.5 - half, 0.5 + half]
    rung = [hold(TARGET, outcomes(rates, 1000, random), period).alarm for _ in range(200)]
    assert np.mean(rung) >= 0.8


def test_a_group_without_rows_hides_no_breach_by_the_others():
    test = hold(TARGET, outcomes([0.2, 0.7], 400, np.random.default_rng(0), "abc"), 1)
    assert test.alarm
    assert test.untested == ["There are no rows for 'c' in 'group'."]
