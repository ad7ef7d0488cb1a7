import numpy as np
import pytest

from fairtune.fairness.limit import Limit
from fairtune.inference.assessment import assess
from fairtune.inference.medians import assess_at_median, median, possible_medians
from fairtune.metrics import Outcomes
from tests.support.outcomes import attribute, scored

RATIO = Limit("impact_ratio", 0.8)


def tied(shares, seed):
    random = np.random.default_rng(seed)
    scores = np.concatenate([random.choice(4, 1500, p=one) for one in shares]) * 1.0
    return Outcomes(scores, scores > np.median(scores), (attribute(np.arange(3000) // 1500),))


def test_a_weight_counts_as_that_many_rows():
    outcomes = scored(101, weighted=True)
    repeated = np.repeat(outcomes.scores, outcomes.weights.astype(int))
    assert median(outcomes.scores, outcomes.weights) == pytest.approx(np.median(repeated))


def test_a_median_that_falls_on_the_wrong_side_of_a_tie_confirms_nothing():
    # The population's median is 2, and above it the ratio is 0.6. Above 1 there is parity.
    samples = [tied([[0.3, 0.196, 0.264, 0.24], [0.3, 0.196, 0.104, 0.4]], s) for s in range(30)]
    assert sum(assess(RATIO, sample).passed for sample in samples) >= 5
    found = [assess_at_median(RATIO, sample) for sample in samples]
    assert not any(one.passed for one in found)
    assert "threshold" in found[0].reason
    assert possible_medians(samples[0]) == [1, 2]


@pytest.mark.parametrize(
    ("second", "verdict"), [([0.3, 0.2, 0.2, 0.3], "confirmed"), ([0.1, 0.1, 0.3, 0.5], "not_met")]
)
def test_a_verdict_that_holds_on_both_sides_stands(second, verdict):
    sample = tied([np.array([0.6, 0.4, 0.4, 0.6]) - second, second], seed=0)
    assert possible_medians(sample)
    assert assess_at_median(RATIO, sample).verdict == verdict


def test_scores_that_hardly_tie_have_one_median():
    assert possible_medians(scored(5000)) == []
