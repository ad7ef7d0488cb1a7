"""A pass may not rest on leaving out the rows whose group is unknown."""

from dataclasses import replace

import numpy as np
import pytest

from fairtune.fairness.limit import Limit
from fairtune.inference.assessment import assess
from fairtune.metrics import Outcomes, Sensitive
from fairtune.monitoring.alarm import hold

FOUR_FIFTHS = Limit("impact_ratio", 0.8)


def decided(*groups):
    """Each group is its rows and its selection rate. The last holds the unknown rows."""
    codes = np.repeat([*range(len(groups) - 1), -1], [rows for rows, _ in groups])
    selected = np.concatenate([np.arange(rows) < rate * rows for rows, rate in groups])
    names = tuple("abc"[: len(groups) - 1])
    return Outcomes(selected * 1.0, selected, (Sensitive("g", names, codes, (True,) * len(names)),))


@pytest.mark.parametrize(
    "target", [FOUR_FIFTHS, Limit("dp_gap", 0.1), Limit("ks_gap", 0.12), Limit("smd", 0.2)]
)
def test_refusals_without_a_group_bar_a_pass(target):
    assert assess(target, decided((6000, 0.46), (9000, 0.5), (0, 0))).passed
    found = assess(target, decided((6000, 0.46), (9000, 0.5), (1800, 0.0)))
    assert found.verdict == "unconfirmed"
    assert "1,800 rows whose 'g' is unknown" in found.reason
    assert "if they are 'a'" in found.reason


def test_selections_without_a_group_bar_it_too():
    assert not assess(FOUR_FIFTHS, decided((6000, 0.46), (6000, 0.5), (2000, 1.0))).passed


@pytest.mark.parametrize(
    "unknown", [(40, 0.0), (50_000, 0.48), (3000, 0.45)], ids=["few", "alike", "nearly alike"]
)
def test_unknown_rows_that_are_few_or_alike_leave_it(unknown):
    assert assess(FOUR_FIFTHS, decided((6000, 0.46), (9000, 0.5), unknown)).passed


@pytest.mark.parametrize("target", [FOUR_FIFTHS, Limit("dp_gap", 0.1), Limit("smd", 0.2)])
def test_refusals_hidden_among_rows_unknown_at_random_bar_a_pass(target):
    """The rates are 0.37 and 0.5. A fifth of the refused in 'a' are unknown, and 15% of all."""
    known = (14_858, 0.4233), (25_500, 0.5)
    assert assess(target, decided(*known, (7124, 0.472))).passed
    found = assess(target, decided(*known, (9642, 0.3485)))
    assert found.verdict == "unconfirmed"
    assert "of them are 'a'" in found.reason


def test_an_excess_of_selections_is_placed_in_the_best_treated_group():
    found = assess(Limit("dp_gap", 0.02), decided((40_000, 0.7), (40_000, 0.705), (60_000, 0.78)))
    assert "of them are 'b'" in found.reason


def test_unknown_rows_whose_labels_differ_too_get_the_benefit_of_the_doubt():
    def passes(unknown_rate, *, labelled):
        rows = decided((3000, 0.42), (9000, 0.5), (3000, unknown_rate))
        labels = rows.selected * 1.0 if labelled else None
        return assess(Limit("impact_ratio", 0.795), replace(rows, labels=labels)).passed

    assert passes(0.52, labelled=True)
    assert not passes(0.52, labelled=False)
    assert not passes(0.38, labelled=True)


def test_rare_selections_are_compared_by_their_odds():
    assert not assess(FOUR_FIFTHS, decided((40_000, 0.046), (40_000, 0.05), (9000, 0.002))).passed


def test_low_scores_without_a_group_bar_a_pass_whoever_is_selected():
    rows = decided((6000, 0.5), (9000, 0.5), (3000, 0.5))
    noise = np.random.default_rng(0).normal(size=len(rows.scores))
    assert assess(Limit("smd", 0.2), replace(rows, scores=noise)).passed
    lowered = noise - (rows.sensitive[0].codes < 0)
    assert not assess(Limit("smd", 0.2), replace(rows, scores=lowered)).passed


def test_a_period_is_untested_if_its_unknown_rows_may_hide_an_alarm():
    def untested(unknown):
        return hold(FOUR_FIFTHS, decided((3000, 0.41), (4000, 0.5), unknown), 1).untested

    assert "plainly differently" in untested((1000, 0.0))[0]
    assert untested((50, 0.0)) == untested((1000, 0.46)) == []


def test_a_breach_among_the_known_rows_stands():
    assert assess(FOUR_FIFTHS, decided((6000, 0.3), (9000, 0.5), (5000, 1.0))).broken
