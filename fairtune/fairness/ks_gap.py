"""The largest Kolmogorov–Smirnov distance between two groups' scores.

The true distance is a difference of two rates at one threshold, and the sample's distance is at
least the sample's difference there. So the upper bound only needs the margin of one difference of
rates, taken at its largest. The lower bound must hold at all thresholds at once, and uses
Dvoretzky–Kiefer–Wolfowitz bands.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fairtune.bounds.effective_size import Rates, Scale
from fairtune.bounds.proportions import z_score
from fairtune.bounds.protocol import FOLLOWED, Contrasts, pair_noise
from fairtune.fairness.base import FairnessMetric
from fairtune.metrics.cohorts import Cohort
from fairtune.metrics.distributions import ks_distances
from fairtune.metrics.pairs import GroupPairs, Pair
from fairtune.types import Floats, Ints

#: The quantiles of the scores at which the effect of weights and clusters is measured.
_CUTS = np.linspace(0.1, 0.9, 9)
#: The mean of the one-sided distance between equal distributions, and its standard deviation, in
#: units of the standard error of a difference of rates at the median.
_NULL_MEAN, _NULL_SPREAD = math.sqrt(math.pi / 2), math.sqrt(2 - math.pi / 2)


@dataclass(frozen=True)
class KsBounds:
    #: (p,) the ordered pairs, their one-sided distances, and the largest standard error that a
    #: difference of their rates has at any threshold.
    low: Ints
    high: Ints
    distances: Floats
    errors: Floats
    #: (k,) effective sizes.
    sizes: Floats
    alpha: float
    #: (p,) how far the strata without rows could move each distance.
    slack: Floats | float = 0.0

    @classmethod
    def of_sizes(
        cls, distances: Floats, pairs: GroupPairs, sizes: Floats, alpha: float
    ) -> "KsBounds":
        """Return the bounds for (k, k) ``distances`` between groups of independent rows."""
        low, high = pairs.ordered()
        errors = np.sqrt(1 / sizes[low] + 1 / sizes[high]) / 2
        return cls(low, high, distances[low, high], errors, sizes, alpha)

    @classmethod
    def of(cls, cohort: Cohort, alpha: float) -> "KsBounds":
        plain = cls.of_sizes(ks_distances(cohort), cohort.pairs, cohort.members.sizes, alpha)
        if cohort.members.plain and cohort.sample is None:
            return plain
        errors, sizes = plain.errors, plain.sizes
        for cut in np.unique(np.quantile(cohort.scores, _CUTS)):
            rates = Rates.of(cohort, cohort.scores > cut, alpha)
            # Half a row either way keeps a group that lies on one side of the cut uncertain.
            shares = (rates.rates * rates.sizes + 0.5) / (rates.sizes + 1)
            pairs = rates.pairs(plain.low, plain.high)
            errors = np.maximum(errors, pairs.error(shares[plain.low], shares[plain.high]))
            sizes = np.minimum(sizes, rates.sizes / (4 * shares * (1 - shares)))
        slack = cohort.unseen_shares[plain.low] + cohort.unseen_shares[plain.high]
        return replace(plain, errors=errors, sizes=sizes, slack=slack)

    @property
    def comparisons(self) -> int:
        return len(self.distances)

    @property
    def worst_pair(self) -> Pair:
        return self._pair(int(self.distances.argmax()))

    def upper(self, scale: float = 1.0) -> tuple[float, Pair]:
        bounds = self.distances + self.margins(scale)
        return min(float(bounds.max()), 1.0), self._pair(int(bounds.argmax()))

    def lower(self, alpha: float, scale: float = 1.0) -> float:
        bands = np.sqrt(np.log(2 / alpha) / (2 * self.sizes * scale))
        reach = bands[self.low] + bands[self.high] + self.slack / scale
        return max(float((self.distances - reach).max()), 0.0)

    def contrasts(self, scale: Scale, random: np.random.Generator) -> Contrasts:
        margins = self.margins(scale)
        kept = np.sort(np.argsort(self.distances + margins)[-FOLLOWED:])
        low, high, errors = self.low[kept], self.high[kept], self.sizes**-0.5
        noise = pair_noise(low, high, errors[low], errors[high], random) * self.errors[kept]
        return Contrasts(self.distances[kept], margins[kept], noise, self._shrinkage(scale)[kept])

    def margins(self, scale: Scale) -> Floats:
        """Return (p,) how far each pair's bound lies above its distance."""
        sizes, shrinkage = self.sizes * scale, self._shrinkage(scale)
        continuity = 0.5 / np.minimum(sizes[self.low], sizes[self.high])
        reach = z_score(self.alpha) * self.errors * shrinkage
        return np.asarray(reach + continuity + self.slack * shrinkage**2)

    def _shrinkage(self, scale: Scale) -> Floats:
        now, later = (1 / n[self.low] + 1 / n[self.high] for n in (self.sizes, self.sizes * scale))
        return np.asarray(np.sqrt(later / now))

    def _pair(self, index: int) -> Pair:
        return int(self.low[index]), int(self.high[index])


class KsMetric(FairnessMetric):
    def overall_gap(self, cohort: Cohort) -> float | None:
        if not cohort.comparable or cohort.attribute.estimated:
            return None
        return float(ks_distances(cohort)[cohort.pairs.ordered()].max())

    def overall_bounds(self, cohort: Cohort, alpha: float) -> KsBounds:
        return KsBounds.of(cohort, alpha)

    def bounds_at_parity(
        self, cohort: Cohort, sizes: Floats, rate: float, alpha: float
    ) -> KsBounds:
        count = len(sizes)
        return KsBounds.of_sizes(np.zeros((count, count)), cohort.pairs, sizes, alpha)

    def noise_at_parity(self, noise: Floats) -> Floats:
        return np.asarray(_NULL_MEAN * noise.std(axis=0) + _NULL_SPREAD * noise)


KS_GAP = KsMetric(
    name="ks_gap",
    title="Gap in selection rates at the worst threshold",
    noun="gap in selection rates at the worst threshold",
    short="worst-threshold gap",
    meaning="the furthest that two groups' shares selected can be set apart by moving the "
    "threshold",
    meaning_against_reference="the furthest that a group's share selected can be set below the "
    "reference group's by moving the threshold",
    of_decisions=False,
    takes_strata=False,
    takes_probabilities=False,
)
