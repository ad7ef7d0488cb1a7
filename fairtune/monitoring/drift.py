"""How far each period's features and scores lie from those of the training rows."""

import numpy as np
from scipy.special import chdtri

from fairtune.data.dataset import Features
from fairtune.data.schema import Schema
from fairtune.models.profile import Profile
from fairtune.results.monitoring import LARGE_DRIFT
from fairtune.types import Bools, Floats, Ints

#: A large shift must also be one that chance alone gives no more often than this.
_BY_CHANCE = 0.001


class Drift:
    """Counts each period's rows in the profile's bins, as the rows stream by."""

    def __init__(self, profile: Profile, schema: Schema, periods: int) -> None:
        # A vector has shifted if any component has, so its components share that chance.
        self._chances = np.full(len(profile.features) + 1, _BY_CHANCE)
        for name, places in schema.vector_places.items():
            self._chances[places] /= schema.vectors[name]
        self._profile, self._histograms = profile, [*profile.features, profile.score]
        self._totals = [np.zeros((periods, one.size)) for one in self._histograms]

    def add(self, features: Features, scores: Floats, periods: Ints, weights: Floats) -> None:
        columns = (*features.numbers.T, *features.codes.T, scores)
        for histogram, totals, values in zip(self._histograms, self._totals, columns, strict=True):
            cells = periods * histogram.size + histogram.bins(values)
            totals += np.bincount(cells, weights, totals.size).reshape(totals.shape)

    def of(self, period: int, rows: int) -> tuple[Floats, Bools]:
        """Return the index of each feature and then the score, and whether each has shifted."""
        indices, by_chance = [], []
        for histogram, totals, chance in zip(
            self._histograms, self._totals, self._chances, strict=True
        ):
            then, now = np.array(histogram.shares), totals[period] / totals[period].sum()
            used = (then > 0) | (now > 0)
            # An empty bin counts as half a row, which keeps the logarithm finite.
            then = np.where(then > 0, then, np.minimum(0.5 / self._profile.rows, now))[used]
            now = np.where(now[used] > 0, now[used], np.minimum(0.5 / rows, then))
            indices.append((now - then) @ np.log(now / then))
            noise = 1 / rows + 1 / self._profile.rows
            by_chance.append(noise * chdtri(max(used.sum() - 1, 1), chance))
        return np.array(indices), np.array(indices) > np.maximum(by_chance, LARGE_DRIFT)
