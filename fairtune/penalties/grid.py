"""Gaussian kernel sums in linear time, from histograms on an even grid.

Each score is spread over three nodes by a quadratic B-spline. That blurs every score by the same
variance, wherever it lies, so a slightly narrower kernel between the nodes undoes the blur.
"""

from functools import cache

import numpy as np
import torch

from fairtune.penalties.arrays import Array, Pullback, library, on_device, sum_by, truncate, weigh
from fairtune.penalties.grouping import Grouping

#: The value's error falls as the cube of this, and the gradient's as its square.
CELLS_PER_BANDWIDTH = 24
#: Up to this many nodes the kernel is a matrix. Beyond it, on the host only, a convolution.
DENSE_NODES = 512
#: Beyond this many bandwidths a Gaussian is below 1e-150.
_REACH = 27


def spread(places: Array, cells: int, grouping: Grouping) -> tuple[Array, Pullback]:
    """Return (groups, cells + 2) smooth histograms of (n,) places in [0, cells)."""
    nodes = cells + 2
    size = grouping.count * nodes
    cell = truncate(places)
    if on_device(cell):  # The host has not seen these, and a bad index would be fatal there.
        cell = cell.clip(0, cells - 1)
    offset = places - cell
    cell += grouping.codes * nodes
    weighted = weigh(offset, grouping.weights)
    mass = sum_by(cell, grouping.weights, size)
    first = sum_by(cell, weighted, size)
    last = sum_by(cell, weighted * offset, size) / 2
    histograms = mass / 2 - first + last
    histograms[1:] += (mass - histograms - last)[:-1]
    histograms[2:] += last[:-2]

    def pullback(upstream: Array) -> Array:
        flat = upstream.reshape(-1)
        slope = flat[1:] - flat[:-1]
        bend = slope[1:] - slope[:-1]
        return weigh(slope.take(cell) + offset * bend.take(cell), grouping.weights)

    return histograms.reshape(grouping.count, nodes), pullback


def cells_between(low: float, high: float, bandwidth: float) -> range:
    """Return the cells that cover an interval. They don't move with its ends."""
    scale = CELLS_PER_BANDWIDTH / bandwidth
    return range(int(low * scale // 1) - 1, int(high * scale // 1) + 2)


def gaussian_sums(
    scores: Array, grouping: Grouping, bandwidth: float, cells: range
) -> tuple[Array, Pullback]:
    """Return the (groups, groups) weighted sums of the kernel over all pairs of (n,) scores."""
    scale = CELLS_PER_BANDWIDTH / bandwidth
    histograms, to_places = spread(scores * scale - cells.start, len(cells), grouping)
    fields = _blur(histograms)
    return (
        fields @ histograms.T,
        lambda upstream: to_places((upstream + upstream.T) @ fields * scale),
    )


def _blur(histograms: Array) -> Array:
    nodes = histograms.shape[1]
    if nodes <= DENSE_NODES:
        device = histograms.device if on_device(histograms) else None
        return histograms @ _matrix(device)[:nodes, :nodes]
    reach = _REACH * CELLS_PER_BANDWIDTH
    taps = _kernel(np.arange(-reach, reach + 1.0))
    return np.stack([np.convolve(row, taps)[reach:-reach] for row in histograms])


@cache
def _matrix(device: torch.device | None) -> Array:
    """The kernel between nodes. Counted in cells, it is the same for every bandwidth."""
    nodes: Array = np.arange(float(DENSE_NODES))
    if device is not None:
        nodes = torch.arange(DENSE_NODES, dtype=torch.float64, device=device)
    return _kernel(nodes[:, None] - nodes)


def _kernel(distances: Array) -> Array:
    # The spline adds a variance of a quarter of a cell to each of the two scores.
    variance = CELLS_PER_BANDWIDTH**2 - 0.5
    height = CELLS_PER_BANDWIDTH / variance**0.5
    return height * library(distances).exp(distances**2 / (-2 * variance))
