"""The standardised mean difference: a gap in mean scores over the spread of all rows' scores."""

import numpy as np

from fairtune.bounds.mean_bounds import MeanBounds
from fairtune.bounds.means import Means
from fairtune.bounds.protocol import gaps_between
from fairtune.fairness.base import FairnessMetric
from fairtune.metrics.cohorts import Cohort, defined
from fairtune.metrics.outcomes import Outcomes
from fairtune.types import Floats


def _standardised(outcomes: Outcomes) -> Floats:
    """Return (n,) the scores in standard deviations from their mean; NaN if they are all equal."""
    scores, weights = np.asarray(outcomes.scores, dtype=np.float64), outcomes.row_weights()
    if not np.isfinite(scores).all() or not np.ptp(scores[weights > 0]):
        return np.full(len(scores), np.nan)
    scores = scores - np.average(scores, weights=weights)
    return np.asarray(scores / np.sqrt(np.average(scores**2, weights=weights)))


def standardised_means(cohort: Cohort) -> list[Means]:
    """Return each estimate of the groups' means, with errors that allow for that of the spread."""
    return Means.of(cohort, SMD.compared(cohort), SMD.unit_errors(cohort))


class SmdMetric(FairnessMetric):
    def compared(self, cohort: Cohort) -> Floats:
        return _standardised(cohort.outcomes)[cohort.rows]

    def unit_errors(self, cohort: Cohort) -> Floats:
        weights = cohort.outcomes.row_weights()
        return np.asarray(weights * (_standardised(cohort.outcomes) ** 2 - 1) / (2 * weights.sum()))

    def overall_gap(self, cohort: Cohort) -> float | None:
        if not cohort.comparable:
            return None
        means = cohort.members.estimates(self.compared(cohort))
        low, high = np.transpose([cohort.pairs.furthest(estimate) for estimate in means])
        return defined(gaps_between(means, low, high, ratio=False).max())

    def overall_bounds(self, cohort: Cohort, alpha: float) -> MeanBounds:
        return MeanBounds(standardised_means(cohort), cohort.pairs, alpha)

    def bounds_at_parity(
        self, cohort: Cohort, sizes: Floats, rate: float, alpha: float
    ) -> MeanBounds:
        moments = cohort.target_moments() if cohort.within else None
        spread = min(moments[2] / moments[1], 1.0) if moments else 1.0
        means = Means.alike(0.0, spread, sizes, cohort.members.correlations)
        return MeanBounds([means], cohort.pairs, alpha)


SMD = SmdMetric(
    name="smd",
    title="Gap in mean scores, in standard deviations (SMD)",
    noun="standardised mean difference",
    short="SMD",
    meaning="the highest group's mean score less the lowest's, in standard deviations of all "
    "scores; 0 is parity",
    meaning_against_reference="how much less favourable the worst-placed group's mean score is "
    "than the reference group's, in standard deviations of all scores; 0 is parity",
    unit="decimal",
    of_decisions=False,
    starting_limit=0.3,
)
