"""The ratio of two groups' mean scores, such as premiums or pay, in the scores' own units."""

import numpy as np

from fairtune.bounds.mean_bounds import MeanBounds
from fairtune.bounds.means import Means
from fairtune.fairness.base import FairnessMetric
from fairtune.metrics.cohorts import Cohort, defined
from fairtune.metrics.outcomes import Outcomes
from fairtune.types import Floats

#: What is assumed of a model that does not exist yet: its scores' standard deviation over their
#: mean, unless its target varies less.
_VARIATION = 0.5
NEGATIVE = "Some scores are negative, so a ratio of their means says nothing."


def are_amounts(outcomes: Outcomes) -> bool:
    """Tell whether the scores count from a true zero.

    A regression may predict a little below zero for a target that never is.
    """
    if not (outcomes.in_own_units(outcomes.scores) < 0).any():
        return True
    if outcomes.labels is None or outcomes.task.is_classification:
        return False
    labels = outcomes.in_own_units(outcomes.labels)
    return bool((labels > 0).any() and not (labels < 0).any())


class MeanRatioMetric(FairnessMetric):
    def compared(self, cohort: Cohort) -> Floats:
        """The scores are scaled to at most 1, which changes no ratio."""
        amounts = cohort.outcomes.in_own_units(cohort.scores)
        return np.asarray(amounts / (np.abs(amounts).max() or 1.0))

    def why_undefined(self, cohort: Cohort) -> str | None:
        if not are_amounts(cohort.outcomes):
            return NEGATIVE
        if cohort.comparable and self.gap_within(cohort) is None:
            return "A group's mean score is 0, so there is no ratio to it."
        return None

    def gap_within(self, cohort: Cohort) -> float | None:
        return super().gap_within(cohort) if are_amounts(cohort.outcomes) else None

    def overall_gap(self, cohort: Cohort) -> float | None:
        if not cohort.comparable:
            return None
        means = cohort.members.estimates(self.compared(cohort)).clip(0)
        low, high = cohort.pairs.ordered()[:: cohort.outcomes.sign]
        with np.errstate(divide="ignore", invalid="ignore"):
            gaps = 1 - means[:, low] / means[:, high]
        return defined(np.fmax.reduce(gaps, axis=1).max())

    def bounds_of_means(self, estimates: list[Means], cohort: Cohort, alpha: float) -> MeanBounds:
        return MeanBounds(estimates, cohort.pairs, alpha, True, cohort.outcomes.sign < 0)

    def overall_bounds(self, cohort: Cohort, alpha: float) -> MeanBounds:
        return self.bounds_of_means(Means.of(cohort, self.compared(cohort)), cohort, alpha)

    def bounds_at_parity(
        self, cohort: Cohort, sizes: Floats, rate: float, alpha: float
    ) -> MeanBounds:
        variation = _VARIATION
        if (moments := cohort.target_moments()) and moments[0] > 0:
            variation = min(moments[2] / moments[0], _VARIATION)
        means = Means.alike(1.0, variation, sizes, cohort.members.correlations)
        return self.bounds_of_means([means], cohort, alpha)


MEAN_RATIO = MeanRatioMetric(
    name="mean_ratio",
    title="Ratio of mean scores",
    noun="ratio of mean scores",
    short="mean ratio",
    meaning="the lowest group's mean score, divided by the highest's; 1 is parity",
    meaning_against_reference="the worst-placed group's mean score, divided by the reference "
    "group's, or the inverse where lower is favourable; 1 is parity",
    unit="decimal",
    floor=True,
    of_decisions=False,
    of_amounts=True,
    starting_limit=0.9,
)
