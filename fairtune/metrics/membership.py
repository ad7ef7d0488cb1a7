"""How rows belong to groups. Every figure by group is taken through this."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fairtune.types import Bools, Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: Probabilities that add up to within this of 1, on average, leave no other group.
_ROUNDING = 1e-3


@dataclass(frozen=True)
class Membership:
    """Each of m rows is in one of k groups, with a weight."""

    #: (m,) each row's group.
    codes: Ints
    groups: int
    weights: Floats
    #: (m,) numbered from 0. Rows of one cluster are not independent of each other.
    clusters: Ints | None
    #: Whether the rows are independent and count the same.
    plain: bool

    @cached_property
    def totals(self) -> Floats:
        """(k,) each group's weight."""
        return self.sums(self.weights)

    @cached_property
    def sizes(self) -> Floats:
        """(k,) how many equally weighted rows each group's rows are worth, by Kish's formula."""
        return self.sizes_with(1.0)

    def sizes_with(self, growth: Floats | float) -> Floats:
        """Return ``sizes`` for a sample that has (m,) ``growth`` rows in place of each of these."""
        return self.totals**2 / self.sums(self.weights**2 / growth)

    @property
    def correlations(self) -> Floats | None:
        """(k, k) between the means of groups that are alike, if they share rows."""
        return None

    def sums(self, values: Floats) -> Floats:
        """Add up (m,) ``values`` by group."""
        return np.bincount(self.codes, values, self.groups).astype(np.float64)

    def means(self, values: Floats | Bools) -> Floats:
        """Return each group's weighted mean of (m,) ``values``."""
        return self.sums(self.weights * values) / self.totals

    def estimates(self, values: Floats | Bools) -> Floats:
        """Return (e, k) each way of estimating those means. A limit must hold for every one."""
        return self.means(values)[None]

    def errors(self, values: Floats | Bools) -> list["csr_array"]:
        """Return, for each of ``estimates``, (m, k) what each row adds to each mean's error."""
        from scipy.sparse import csr_array

        errors = self.weights * (values - self.means(values)[self.codes]) / self.totals[self.codes]
        rows = len(errors)
        return [csr_array((errors, self.codes, np.arange(rows + 1)), shape=(rows, self.groups))]

    def by_cluster(self) -> tuple[Ints, Ints, Ints, Floats]:
        """Return each row's cell, and each cell's group, cluster and weight."""
        assert self.clusters is not None
        keys, of_row = np.unique(self.clusters * self.groups + self.codes, return_inverse=True)
        weights = np.bincount(of_row, self.weights).astype(np.float64)
        return of_row, keys % self.groups, keys // self.groups, weights

    def histograms(self, bins: Ints, count: int) -> Floats:
        """Return (k, count) the share of each group's weight in each of the rows' (m,) ``bins``."""
        cells = np.bincount(self.codes * count + bins, self.weights, self.groups * count)
        return np.asarray(cells.reshape(self.groups, count) / self.totals[:, None])


@dataclass(frozen=True)
class EstimatedMembership(Membership):
    """Each row has a probability of being in each group. ``codes`` is the likeliest of the k.

    ``means`` weights the rows by those, which blurs the groups together. The second estimate
    regresses the values on the probabilities, and reads the fit at certainty.
    """

    #: (m, k), and (m, j) for the groups that are not compared.
    probabilities: Floats
    others: Floats

    @cached_property
    def regressors(self) -> Floats:
        """(m, at least k) probabilities that add up to 1, those of the k groups first."""
        columns = np.hstack([self.probabilities, self.others])
        rest = np.maximum(1 - columns.sum(axis=1, keepdims=True), 0)
        if rest.mean() > _ROUNDING:
            columns = np.hstack([columns, rest])
        return np.asarray(columns / np.maximum(columns.sum(axis=1, keepdims=True), _ROUNDING))

    @cached_property
    def _solution(self) -> tuple[Floats, bool]:
        """Return what turns values into the regression's coefficients, and whether k are unique."""
        weighted = self.regressors * self.weights[:, None]
        products = weighted.T @ self.regressors
        norms = np.sqrt(np.maximum(np.diag(products), 1e-300))
        scaled = products / norms / norms[:, None]
        inverse = np.linalg.pinv(scaled, rcond=1e-10, hermitian=True)
        unique = np.allclose(np.diag(inverse @ scaled)[: self.groups], 1, atol=1e-4)
        return weighted @ (inverse / norms / norms[:, None]), unique

    @property
    def separable(self) -> bool:
        """Whether the probabilities vary enough to tell the groups apart at all."""
        return self._solution[1]

    @property
    def linear_weights(self) -> Floats:
        """(m, k) each row's weight in the linear estimate of each group's mean."""
        return self._solution[0][:, : self.groups]

    def sizes_with(self, growth: Floats | float) -> Floats:
        return np.asarray(1 / (self.linear_weights.T**2 / growth).sum(axis=1))

    @property
    def correlations(self) -> Floats:
        scaled = self.linear_weights * np.sqrt(self.sizes)
        return np.asarray(scaled.T @ scaled)

    def sums(self, values: Floats) -> Floats:
        return np.asarray(values @ self.probabilities)

    def estimates(self, values: Floats | Bools) -> Floats:
        linear = values @ self.linear_weights if self.separable else np.full(self.groups, np.nan)
        return np.stack([self.means(values), linear])

    def errors(self, values: Floats | Bools) -> list["csr_array"]:
        """What the regression leaves unexplained includes not knowing a row's true group."""
        from scipy.sparse import csr_array

        shares = self.probabilities * self.weights[:, None] / self.totals
        residuals = values - self.regressors @ (values @ self._solution[0])
        return [
            csr_array(shares * (values[:, None] - self.means(values))),
            csr_array(self.linear_weights * residuals[:, None]),
        ]

    def by_cluster(self) -> tuple[Ints, Ints, Ints, Floats]:
        """Every cluster has a cell for each group. A row is given that of its likeliest."""
        assert self.clusters is not None
        cells = [np.bincount(self.clusters, self.weights * one) for one in self.probabilities.T]
        weights = np.column_stack(cells).ravel().astype(np.float64)
        clusters, groups = np.divmod(np.arange(len(weights)), self.groups)
        return self.clusters * self.groups + self.codes, groups, clusters, weights

    def histograms(self, bins: Ints, count: int) -> Floats:
        cells = [np.bincount(bins, self.weights * one, count) for one in self.probabilities.T]
        return np.asarray(np.stack(cells) / self.totals[:, None])
