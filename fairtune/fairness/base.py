"""What a fairness metric is. Nothing outside this package depends on which one it has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fairtune.bounds.effective_size import Scale
from fairtune.bounds.mean_bounds import MeanBounds
from fairtune.bounds.means import Means
from fairtune.bounds.pooled import PooledBounds, PooledEstimator
from fairtune.bounds.protocol import GapBounds
from fairtune.metrics.cohorts import Cohort, cohorts, defined, worst
from fairtune.metrics.outcomes import Outcomes
from fairtune.metrics.pairs import GroupPairs
from fairtune.metrics.pooled_pairs import PooledPair
from fairtune.types import Floats


@dataclass(frozen=True, kw_only=True)
class FairnessMetric(ABC):
    """A metric's *gap* is its value on a scale where 0 is parity and larger is worse."""

    #: In study files and JSON.
    name: str
    #: In a table of metrics; after "the" in a sentence; on an axis.
    title: str
    noun: str
    short: str
    #: Completes "NOUN is …".
    meaning: str
    #: The same where each group is compared with a reference; ``None`` if it can't be.
    meaning_against_reference: str | None = None
    #: Percentage points, a figure near 1, or a figure near 0.
    unit: Literal["points", "decimal", "small"] = "points"
    #: Whether the limit is a floor under a figure that is 1 at parity, and not a ceiling.
    floor: bool = False
    #: The true labels within which groups are compared; ``None`` is all rows.
    labels: tuple[int | None, ...] = (None,)
    #: Whether it looks at decisions, and so the penalty at the threshold, and not at all scores.
    of_decisions: bool = True
    #: Whether it compares scores in their own units, in which none may be negative.
    of_amounts: bool = False
    #: Whether it is the CvM itself, so that its limit needs no calibration to become a cutoff.
    is_cvm: bool = False
    #: Whether rows may count unequally. If not, every group must be split in the same shares.
    takes_weights: bool = True
    #: Whether it can judge groups that are only estimated.
    takes_probabilities: bool = True
    #: Whether it can judge a continuous attribute that is not cut into groups.
    takes_continuous: bool = False
    #: Whether it compares means or rates, and so can be pooled over strata.
    takes_strata: bool = True
    #: The metric grows as the distance between two groups to this power.
    order: float = 1.0
    #: What ``init`` writes when it is given no limit.
    starting_limit: float = 0.05

    @abstractmethod
    def overall_gap(self, cohort: Cohort) -> float | None:
        """Return the gap of the cohort's worst pair, or ``None`` if it is undefined."""

    @abstractmethod
    def overall_bounds(self, cohort: Cohort, alpha: float) -> GapBounds:
        """Return the confidence bounds for a cohort whose gap is defined."""

    @abstractmethod
    def bounds_at_parity(
        self, cohort: Cohort, sizes: Floats, rate: float, alpha: float
    ) -> GapBounds:
        """Return the bounds for groups of these ``sizes`` that are all selected at ``rate``."""

    def gap_within(self, cohort: Cohort) -> float | None:
        """Return ``overall_gap``, or the pooled gap if the cohort has strata."""
        if not self.is_pooled(cohort):
            return self.overall_gap(cohort)
        if not (pairs := list(filter(None, cohort.pooled.values()))):
            return None
        values = self.compared(cohort)
        gaps = [self.pair_bounds(cohort, Means.exact(one.means(values)), 0).gap for one in pairs]
        return defined(np.fmax.reduce(gaps))

    def bounds(self, cohort: Cohort, alpha: float) -> GapBounds:
        """Return the confidence bounds of that gap, if it is defined."""
        if not self.is_pooled(cohort):
            return self.overall_bounds(cohort, alpha)
        estimator = self.estimator(cohort)
        pairs: list[PooledPair] = list(filter(None, cohort.pooled.values()))
        return PooledBounds(
            {one.groups: self.pair_bounds(cohort, estimator.means(one), alpha) for one in pairs}
        )

    def is_pooled(self, cohort: Cohort) -> bool:
        return self.takes_strata and cohort.attribute.within is not None

    def estimator(self, cohort: Cohort) -> PooledEstimator:
        return PooledEstimator(cohort, self.compared(cohort), self.unit_errors(cohort))

    def pair_bounds(
        self, cohort: Cohort, means: Means, alpha: float, two: GroupPairs | None = None
    ) -> MeanBounds:
        """Return the bounds of two of the cohort's groups, of which a reference is the second."""
        two = two or GroupPairs(2, None if cohort.attribute.reference is None else 1)
        return replace(self.bounds_of_means([means], cohort, alpha), compared=two)

    def unit_errors(self, cohort: Cohort) -> Floats | None:
        """Return what ``Means.of`` needs if the values that it compares have an estimated unit."""
        return None

    def compared(self, cohort: Cohort) -> Floats:
        """Return (m,) the values whose means it compares. Estimated groups and strata need it."""
        return cohort.selected * 1.0

    def bounds_of_means(self, estimates: list[Means], cohort: Cohort, alpha: float) -> MeanBounds:
        """Return the bounds from estimates of the means of those values."""
        return MeanBounds(estimates, cohort.pairs, alpha, self.floor)

    def why_undefined(self, cohort: Cohort) -> str | None:
        """Return why groups that have rows have no figure, if the metric has its own reason."""
        return None

    def growth(self, cohort: Cohort, holdout_ratio: float) -> Scale:
        """Return how many times as precise as ``cohort`` the holdout will be, as a variance."""
        if cohort.sample is None:
            return holdout_ratio
        return cohort.members.sizes_with(cohort.row_growth(holdout_ratio)) / cohort.members.sizes

    def noise_at_parity(self, noise: Floats) -> Floats:
        """Return the errors of a fair model's estimates, from their normal approximation."""
        return noise

    @property
    def needs_labels(self) -> bool:
        return self.labels != (None,)

    @property
    def takes_reference(self) -> bool:
        return self.meaning_against_reference is not None

    @property
    def sign(self) -> str:
        return "≥" if self.floor else "≤"

    @property
    def at_most(self) -> str:
        return "at least" if self.floor else "at most"

    def gap(self, value: float) -> float:
        """Return a value as a gap, or a gap as a value."""
        return 1.0 - value if self.floor else value

    def from_gap(self, gap: float | None) -> float | None:
        return None if gap is None else self.gap(gap)

    def allows(self, value: float, limit: float) -> bool:
        return value >= limit if self.floor else value <= limit

    def cohorts(self, outcomes: Outcomes) -> list[Cohort]:
        return cohorts(outcomes, self.labels)

    def value(self, within: list[Cohort]) -> float | None:
        """Return the worst value among some cohorts."""
        return self.from_gap(worst(map(self.gap_within, within)))
