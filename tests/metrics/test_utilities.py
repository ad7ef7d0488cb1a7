from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from fairtune.fairness.catalogue import measure
from fairtune.inference.paired import against_constant
from fairtune.metrics import constant_utility, utility
from tests.support.outcomes import counted, scored


def test_profit_is_the_mean_payoff_of_the_labelled_rows():
    labels = np.array([1, 0, np.nan, 1, 1])
    outcomes = replace(counted((3, 4), (0, 1)), labels=labels, weights=np.array([6.0, 1, 9, 1, 2]))
    outcomes = replace(outcomes, payoffs=6 * labels - 5)
    assert utility("profit", outcomes) == measure(outcomes)["profit"] == pytest.approx(0.1)
    assert constant_utility("profit", outcomes) == pytest.approx(0.4)
    assert constant_utility("profit", replace(outcomes, payoffs=51 * labels - 50)) == 0


def test_the_interval_against_a_constant_is_the_paired_t_interval():
    outcomes = scored()
    found = against_constant("accuracy", outcomes)
    common = stats.mode(outcomes.labels).mode
    right = [(answer == outcomes.labels) * 1.0 for answer in (outcomes.selected, common)]
    low, high = stats.ttest_rel(*right).confidence_interval()
    assert found.second == pytest.approx(constant_utility("accuracy", outcomes))
    assert found.interval == pytest.approx([low, high], abs=0.1 * (high - low))


@pytest.mark.parametrize("name", ["accuracy", "auc", "f1", "neg_log_loss"])
def test_a_model_of_shuffled_labels_is_no_better_than_a_constant(name):
    outcomes = scored(600)
    shuffled = replace(outcomes, labels=np.random.default_rng(0).permutation(outcomes.labels))
    assert against_constant(name, shuffled).interval[0] < 0
