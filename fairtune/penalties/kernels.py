"""Statistics of the mean kernel between groups, each computed the cheapest way.

CS, MMD, HSIC and distance covariance are all functions of one small matrix: the mean of k(x, y)
for x in one group and y in another.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from fairtune.penalties import grid, sweeps
from fairtune.penalties.arrays import (
    TINY,
    Array,
    Pullback,
    attach,
    beside,
    library,
    lower,
    on_device,
    sum_by,
    to_host,
    weigh,
)
from fairtune.penalties.direct import BLOCK_ROWS, KernelName, direct_sums, median_distance
from fairtune.penalties.grouping import Grouping, group_rows
from fairtune.penalties.protocol import Batch, Options

#: From the (groups, groups) kernel means, to a value and its gradient with respect to them.
Statistic: TypeAlias = Callable[[Array, Grouping], tuple[Array, Array]]

#: About how many pairs of the direct form cost as much as one node of a long grid.
_PAIRS_PER_NODE = 32
_MOST_NODES = 2**22


@dataclass(frozen=True)
class KernelPenalty:
    """A statistic of the kernel means of the scores, or of the hidden layer."""

    statistic: Statistic
    kernel: KernelName
    bandwidth: float | Literal["median"]
    on: Literal["scores", "hidden"] = "scores"
    #: Sum over all pairs even where there is a quicker way.
    direct: bool = False

    @classmethod
    def of(cls, statistic: Statistic, options: Options) -> "KernelPenalty":
        """Return the penalty with the kernel that the options choose."""
        return cls(statistic, options.kernel, options.bandwidth, options.on)

    def __call__(self, batch: Batch) -> Tensor:
        points = batch.reading(self.on)
        if len(points) < 2:
            return points.sum() * 0
        grouping = group_rows(batch)
        bandwidth: float | Tensor
        if isinstance(self.bandwidth, str):
            bandwidth = median_distance(_as_vectors(points), grouping.weights)
        else:
            bandwidth = self.bandwidth
        if not self.direct and points.numel() == len(points):
            scores = points if points.ndim == 1 else points[:, 0]
            bounded = batch.bounded and self.on == "scores"
            if found := _linear_sums(lower(scores), grouping, self.kernel, bandwidth, bounded):
                return self._finish(scores, *found, grouping, TINY)
        sums = direct_sums(_as_vectors(points), grouping, self.kernel, bandwidth)
        # Any smaller, and the slope of a logarithm would overflow in single precision.
        floor = TINY if sums.dtype == torch.float64 else 1e-25
        value = self._finish(sums, lower(sums), lambda upstream: upstream, grouping, floor)
        return value.to(points.dtype)

    def _finish(
        self, inputs: Tensor, sums: Array, pullback: Pullback, grouping: Grouping, floor: float
    ) -> Tensor:
        if not on_device(sums) and on_device(grouping.totals):
            grouping = grouping.on_host()
        inverse = library(sums).sign(grouping.totals) / (grouping.totals + TINY)
        scale = inverse[:, None] * inverse
        value, slope = self.statistic(sums * scale + floor, grouping)
        return attach(inputs, value, lambda upstream: pullback(slope * (scale * upstream)))


def contrasts(grouping: Grouping) -> Array:
    """The coefficients of the mean over pairs of groups of k(p, p) + k(q, q) − 2 k(p, q)."""
    pairs = grouping.pairs
    return 2 * (library(pairs).diag(pairs.sum(0)) - pairs)


def similarity(grouping: Grouping) -> Array:
    """(groups, groups) the kernel on the attribute: identity, or a Gaussian of one deviation."""
    xp = library(grouping.totals)
    if grouping.positions is None:
        return xp.diag(xp.ones_like(grouping.totals))
    return xp.exp((grouping.positions[:, None] - grouping.positions) ** 2 / -2)


def products(grouping: Grouping, between: Array) -> tuple[Array, Array, Array]:
    """Return the coefficients of ⟨joint, joint⟩, ⟨joint, product⟩ and ⟨product, product⟩.

    These are inner products of the joint distribution of score and attribute and of the product
    of its marginals, given the (groups, groups) kernel ``between`` values of the attribute.
    """
    shares = grouping.shares
    both = shares[:, None] * shares
    typical = between @ shares
    return both * between, both * typical, both * (typical * shares).sum()


def _as_vectors(points: Tensor) -> Tensor:
    return points.reshape(len(points), -1).to(torch.promote_types(points.dtype, torch.float32))


def _linear_sums(
    scores: Array, grouping: Grouping, kernel: KernelName, bandwidth: float | Tensor, bounded: bool
) -> tuple[Array, Pullback] | None:
    """Return the kernel sums of (n,) scores in linear time, or None to use the direct form."""
    if kernel == "polynomial":
        width = beside(bandwidth, scores) if isinstance(bandwidth, Tensor) else bandwidth
        return _polynomial_sums(scores, grouping, width)
    if on_device(scores):
        if kernel == "gaussian" and bounded and not isinstance(bandwidth, Tensor):
            cells = grid.cells_between(0, 1, bandwidth)
            if cells.stop - cells.start + 2 <= grid.DENSE_NODES:
                return grid.gaussian_sums(scores, grouping, bandwidth, cells)
        if len(scores) <= BLOCK_ROWS:
            return None
        scores, grouping = to_host(scores), grouping.on_host()
    return _host_sums(scores, grouping, kernel, float(bandwidth))


def _host_sums(
    scores: Array, grouping: Grouping, kernel: KernelName, bandwidth: float
) -> tuple[Array, Pullback] | None:
    low, high = float(scores.min()), float(scores.max())
    if not math.isfinite((high - low) / bandwidth):  # Let the caller see that training diverged.
        return np.full((grouping.count,) * 2, np.nan), lambda _: np.full(len(scores), np.nan)
    if kernel == "distance":
        return sweeps.swept_sums(scores - low, grouping, sweeps.distance_field)
    if kernel == "laplacian":
        places = (scores - low) / bandwidth
        sums, pullback = sweeps.swept_sums(places, grouping, sweeps.laplacian_field)
        return sums, lambda upstream: pullback(upstream / bandwidth)
    if max(-low, high) > 1e6 * bandwidth:  # So far out, a cell is lost in the rounding.
        scores, low, high = scores - low, 0.0, high - low
    cells = grid.cells_between(low, high, bandwidth)
    nodes = cells.stop - cells.start + 2
    affordable = min(len(scores) ** 2 // _PAIRS_PER_NODE, _MOST_NODES) // grouping.count
    if nodes > max(grid.DENSE_NODES, affordable):
        return None
    return grid.gaussian_sums(scores, grouping, bandwidth, cells)


def _polynomial_sums(scores: Array, grouping: Grouping, bandwidth: Array) -> tuple[Array, Pullback]:
    """(xy/σ + 1)² has three terms, so its sums follow from the groups' first two moments."""
    codes, weights, totals = grouping.codes, grouping.weights, grouping.totals
    scale = bandwidth**-0.5
    scaled = scores * scale
    first = sum_by(codes, weigh(scaled, weights), grouping.count)
    second = sum_by(codes, weigh(scaled**2, weights), grouping.count)

    def pullback(upstream: Array) -> Array:
        both = (upstream + upstream.T) * (2 * scale)
        return weigh((both @ first)[codes] + (both @ second)[codes] * scaled, weights)

    sums = totals[:, None] * totals + 2 * first[:, None] * first + second[:, None] * second
    return sums, pullback
