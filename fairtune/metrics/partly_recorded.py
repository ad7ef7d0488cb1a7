"""Groups that are recorded for some rows, and estimated for the others.

A group's mean is that of its recorded rows, reweighted until the recorded rows agree with all rows
in the values, the probabilities and their product. This is prediction-powered inference
(Angelopoulos et al., 2023) with a fitted line as the predictor, which surveys call the regression
estimator. Wrong or gamed probabilities cost it precision, but do not bias it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from fairtune.metrics.membership import EstimatedMembership
from fairtune.types import Bools, Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: A group with fewer recorded rows can't support a fitted line, and gets their plain mean.
_FEWEST_TO_FIT = 30
#: Rows that were recorded at random are taken for a chosen part at most this often.
_BY_CHANCE = 0.005
#: A row's residual is enlarged for its own pull on the line, but no more than tenfold.
_MOST_LEVERAGE = 0.9


@dataclass(frozen=True)
class PartlyRecorded(EstimatedMembership):
    """``probabilities`` holds 0 or 1 for a recorded row, and so serves counts and histograms."""

    #: (m,) whether each row's group is recorded.
    recorded: Bools
    #: (m, k) the probabilities as the table states them, or 0 where it has none.
    stated: Floats

    @property
    def separable(self) -> bool:
        return True

    @property
    def correlations(self) -> Floats:
        return np.eye(self.groups)

    @cached_property
    def _known_weights(self) -> Floats:
        """(m, k) each row's weight in the group that is recorded for it."""
        return np.asarray(self.probabilities * (self.weights * self.recorded)[:, None])

    @cached_property
    def sizes(self) -> Floats:
        """(k,) what the recorded rows alone are worth. They set the allowance for small samples."""
        known = self._known_weights
        return np.asarray(known.sum(axis=0) ** 2 / (known**2).sum(axis=0))

    def sizes_with(self, growth: Floats | float) -> Floats:
        """Return the sizes for values that have nothing to do with the groups."""
        coins = np.random.default_rng(0).choice([-1.0, 1.0], len(self.weights))
        errors = np.column_stack([self._fit(coins, group)[1] for group in range(self.groups)])
        variances = (errors.T**2 / growth).sum(axis=1)
        plain = self.sizes * np.mean(growth)
        return np.where(self.sizes < _FEWEST_TO_FIT, plain, 1 / np.maximum(variances, 1e-300))

    def means(self, values: Floats | Bools) -> Floats:
        return np.array([self._fit(values * 1.0, group)[0] for group in range(self.groups)])

    def estimates(self, values: Floats | Bools) -> Floats:
        return self.means(values)[None]

    def errors(self, values: Floats | Bools) -> list["csr_array"]:
        from scipy.sparse import csr_array

        errors = [self._fit(values * 1.0, group)[1] for group in range(self.groups)]
        return [csr_array(np.column_stack(errors))]

    def by_cluster(self) -> tuple[Ints, Ints, Ints, Floats]:
        """A group rests on the clusters in which it is recorded."""
        assert self.clusters is not None
        of_row, groups, clusters, _ = super().by_cluster()
        known = self._known_weights * (self.totals / self._known_weights.sum(axis=0))
        cells = np.column_stack([np.bincount(self.clusters, one) for one in known.T])
        return of_row, groups, clusters, cells.ravel().astype(np.float64)

    def is_random_part(self, values: Floats) -> bool:
        """Tell whether the recorded rows are like the others, in ``values`` and probabilities."""
        stated, centred = self.stated, values - values.mean()
        figures = np.column_stack(
            [centred, stated, stated * centred[:, None], (stated**2).sum(axis=1)]
        )
        figures = figures[:, np.ptp(figures, axis=0) > 1e-9]
        if not figures.size:
            return True
        figures = figures - np.average(figures, axis=0, weights=self.weights)
        recorded = self.recorded - np.average(self.recorded, weights=self.weights)
        parts = figures * (self.weights * recorded)[:, None]
        if self.clusters is not None:
            parts = np.column_stack([np.bincount(self.clusters, part) for part in parts.T])
        quantile = -ndtri(_BY_CHANCE / (2 * parts.shape[1]))
        return bool((np.abs(parts.sum(axis=0)) <= quantile * np.linalg.norm(parts, axis=0)).all())

    def furthest_shifts(self, values: Floats) -> Floats:
        """Return (k,) how far the other rows could move each group's recorded mean by joining."""
        order = np.flatnonzero(~self.recorded)[np.argsort(values[~self.recorded])]
        totals, sums = self._known_weights.sum(axis=0), values @ self._known_weights
        shifts = np.zeros(self.groups)
        for rows in (order, order[::-1]):
            weight, value = (np.cumsum(one[rows]) for one in (self.weights, self.weights * values))
            means = (sums + value[:, None]) / (totals + weight[:, None])
            shifts = np.maximum(shifts, np.abs(means - sums / totals).max(axis=0, initial=0))
        return shifts

    def _fit(self, values: Floats, group: int) -> tuple[float, Floats]:
        """Return a group's mean of ``values``, and (m,) what each row adds to its error."""
        known, weights = self.recorded, self.weights / self.weights.sum()
        inside, stated = self.probabilities[known, group], self.stated[:, group]
        unit = np.nan_to_num((values - values.mean()) / (values.std() or 1.0))
        line = np.column_stack([np.ones(len(unit)), unit, stated, stated * unit])
        for terms in (line, line[:, :1]) if self.sizes[group] >= _FEWEST_TO_FIT else (line[:, :1],):
            weighted = terms[known] * weights[known, None]
            solution = weighted @ np.linalg.pinv(weighted.T @ terms[known], 1e-10, hermitian=True)
            stands_for = solution @ (weights @ terms)
            if (share := stands_for @ inside) > 0:
                break
        mean = float(stands_for @ (inside * values[known]) / share)
        deviations = inside * (values[known] - mean)
        fitted = terms @ (deviations @ solution)
        leverage = np.minimum(np.einsum("ij,ij->i", solution, terms[known]), _MOST_LEVERAGE)
        errors = weights * fitted
        errors[known] += stands_for * (deviations - fitted[known]) / (1 - leverage)
        return mean, errors / share
