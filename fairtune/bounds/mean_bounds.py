"""The bounds of a metric that compares groups' means, for one estimate of them or for several."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from fairtune.bounds.effective_size import Scale
from fairtune.bounds.means import Means
from fairtune.bounds.protocol import FOLLOWED, Contrasts, gaps_between, pair_noise
from fairtune.metrics.pairs import GroupPairs, Pair
from fairtune.types import Floats, Ints


@dataclass(frozen=True)
class MeanBounds:
    """Every figure is that of the worst estimate."""

    estimates: list[Means]
    compared: GroupPairs
    alpha: float
    #: Whether the gap is 1 − low / high, and not high − low.
    ratio: bool = False
    #: Whether the group with the higher mean is the less favoured.
    lower_is_favourable: bool = False

    @property
    def comparisons(self) -> int:
        return len(self.compared) * len(self.estimates)

    @property
    def worst_pair(self) -> Pair:
        return self._pair(int(np.nanargmax(self._gaps())))

    @property
    def gap(self) -> float:
        """The gap of that pair; NaN if it is a ratio of two means of 0."""
        return float(np.fmax.reduce(self._gaps()))

    def upper(self, scale: float = 1.0) -> tuple[float, Pair]:
        bounds = self.pair_bounds(scale)
        return float(bounds.max()), self._pair(int(bounds.argmax()))

    def lower(self, alpha: float, scale: float = 1.0) -> float:
        low, high = self._by_mean()
        scaled = (means.scaled(scale) for means in self.estimates)
        if self.ratio:
            bounds = [1 - means.ratio_upper(low, high, alpha) for means in scaled]
        else:
            bounds = [-means.difference_upper(high, low, alpha) for means in scaled]
        return max(float(np.max(bounds)), self.compared.least_gap)

    def pair_bounds(self, scale: Scale = 1.0) -> Floats:
        """Return (p,) the upper bound of each pair's gap."""
        pairs = self._by_mean()
        return np.asarray(np.max([self._upper(m.scaled(scale), *pairs) for m in self.estimates], 0))

    def contrasts(self, scale: Scale, random: np.random.Generator) -> Contrasts:
        # The estimates come from the same rows, so they get the same draws.
        return Contrasts.joined([self._of(m, scale, deepcopy(random)) for m in self.estimates])

    def _of(self, means: Means, scale: Scale, random: np.random.Generator) -> Contrasts:
        low, high = self._by_mean()
        foreseen, ratios, units = means.scaled(scale), np.ones(len(low)), np.ones(len(low))
        gaps, bounds = means.means[high] - means.means[low], self._upper(foreseen, low, high)
        if self.ratio:
            units = np.maximum(means.means[high], means.stray[high] + 1e-12)
            ratios = np.maximum(means.means[low], 0) / units
            gaps = 1 - ratios
        errors, later = (np.sqrt(m.variances(low, high, ratios)) for m in (means, foreseen))
        kept = np.sort(np.argsort(bounds)[-FOLLOWED:])
        own = np.sqrt(np.diag(means.covariances) + means.stray**2).clip(1e-12)
        noise = pair_noise(low[kept], high[kept], own[low[kept]], own[high[kept]], random)
        return Contrasts(
            gaps[kept],
            (bounds - gaps)[kept],
            noise * (errors / units)[kept],
            (later / errors)[kept],
        )

    def _upper(self, means: Means, low: Ints, high: Ints) -> Floats:
        if self.ratio:
            return 1 - means.ratio_lower(low, high, self.alpha)
        return means.difference_upper(low, high, self.alpha)

    def _gaps(self) -> Floats:
        figures = np.array([one.means for one in self.estimates])
        return gaps_between(figures, *self._by_mean(), ratio=self.ratio)

    def _by_mean(self) -> tuple[Ints, Ints]:
        """Return (p,) the group whose mean may be too low, and (p,) the one that it faces."""
        less, more = self.compared.ordered()
        return (more, less) if self.lower_is_favourable else (less, more)

    def _pair(self, index: int) -> Pair:
        low, high = self.compared.ordered()
        return int(low[index]), int(high[index])
