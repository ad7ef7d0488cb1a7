from dataclasses import replace

import numpy as np
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator

from fairtune.comparison.postprocessing import EqualisedOdds
from tests.support.outcomes import attribute, scored


class GivenScores(BaseEstimator):
    def fit(self, scores, labels):
        self.fitted_ = True
        return self

    def predict(self, scores):
        return np.asarray(scores)[:, 0]


def rates(outcomes, chances):
    """Return (groups, 2): the expected false and true positive rates."""
    codes, weights = outcomes.sensitive[0].codes, outcomes.row_weights()
    cells = [[(codes == g) & (outcomes.labels == y) for y in (0, 1)] for g in np.unique(codes)]
    return np.array([[np.average(chances[c], weights=weights[c]) for c in pair] for pair in cells])


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_operating_point_that_fairlearn_finds(seed):
    outcomes = scored(3000, shift=0.6, seed=seed)
    table, groups = outcomes.scores[:, None], outcomes.sensitive[0].codes
    reference = ThresholdOptimizer(
        estimator=GivenScores(),
        constraints="equalized_odds",
        predict_method="predict",
        grid_size=20_000,
    ).fit(table, outcomes.labels.astype(int), sensitive_features=groups)
    theirs = reference._pmf_predict(table, sensitive_features=groups)[:, 1]
    ours = EqualisedOdds.fit(outcomes).apply(outcomes, 0).scores
    errors = [np.abs(chances - outcomes.labels).mean() for chances in (ours, theirs)]
    assert errors[0] == pytest.approx(errors[1], abs=1e-4)
    assert rates(outcomes, ours) == pytest.approx(rates(outcomes, theirs), abs=2e-3)


def test_weighted_rates_are_equal_and_the_draws_follow_the_chances():
    outcomes = scored(20_000, shift=0.6, weighted=True)
    adjusted = EqualisedOdds.fit(outcomes).apply(outcomes, 1)
    assert np.ptp(rates(outcomes, outcomes.selected), axis=0).min() > 0.1
    assert np.ptp(rates(outcomes, adjusted.scores), axis=0).max() < 1e-6
    assert rates(outcomes, adjusted.selected) == pytest.approx(
        rates(outcomes, adjusted.scores), abs=0.02
    )


def test_rows_that_it_cannot_learn_from_keep_their_decisions():
    outcomes = scored(1000, shares=(0.3, 0.3, 0.2, 0.1, 0.1), shift=0.6)
    codes = outcomes.sensitive[0].codes
    groups = attribute(np.where(codes == 4, -1, codes), in_target=[True, True, True, False])
    outcomes = replace(
        outcomes, sensitive=(groups,), labels=np.maximum(outcomes.labels, codes == 2)
    )
    changed = EqualisedOdds.fit(outcomes).apply(outcomes, 0).selected != outcomes.selected
    assert changed[codes < 2].any()
    assert not changed[codes >= 2].any()
