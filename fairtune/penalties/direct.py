"""Kernel sums over every pair of rows, by autograd: for vectors, and for batches on a GPU."""

from typing import Literal, TypeAlias

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from fairtune.penalties.arrays import Array, lift, steps, weigh
from fairtune.penalties.grouping import NEGLIGIBLE, Grouping

KernelName: TypeAlias = Literal["gaussian", "laplacian", "polynomial", "distance"]

#: Up to this many rows, all their pairs are held in memory at once.
BLOCK_ROWS = 4096
_MEDIAN_ROWS = 512
_NARROWEST = 1e-3


def direct_sums(
    points: Tensor, grouping: Grouping, kernel: KernelName, bandwidth: float | Tensor
) -> Tensor:
    """Return the (groups, groups) weighted sums of the kernel over all pairs of (n, d) points."""
    belongs = steps(grouping.count, grouping.codes)[:, None] == grouping.codes
    members = lift(weigh(belongs, grouping.weights), points).T
    if kernel != "polynomial":
        points = points - points.detach().mean(0)

    def block(rows: Tensor, their_groups: Tensor, others: Tensor) -> Tensor:
        return their_groups.T @ (_kernel(rows, others, kernel, bandwidth) @ members)

    if len(points) <= BLOCK_ROWS:
        return block(points, members, points)
    size = max(1, BLOCK_ROWS**2 // (4 * len(points)))
    sums = points.new_zeros(grouping.count, grouping.count)
    for rows, groups in zip(torch.split(points, size), torch.split(members, size), strict=True):
        # The backward pass computes each block again, so that none is kept.
        sums = sums + checkpoint(
            block, rows, groups, points, use_reentrant=False, preserve_rng_state=False
        )
    return sums


def median_distance(points: Tensor, weights: Array | None) -> Tensor:
    """Return the median distance between (n, d) points, or a sample of them, as a constant."""
    stride = -(-len(points) // _MEDIAN_ROWS)
    sample = points.detach()[::stride]
    if len(sample) < 2:
        return points.new_ones(())
    if weights is not None:
        counted = lift(weights > NEGLIGIBLE * weights.mean(), points)[::stride, None]
        sample = sample.masked_fill(counted == 0, torch.nan)
    return torch.pdist(sample).nanmedian().nan_to_num(1.0).clamp(min=_NARROWEST)


def _kernel(rows: Tensor, others: Tensor, kernel: KernelName, bandwidth: float | Tensor) -> Tensor:
    if kernel == "polynomial":
        return (rows @ others.T / bandwidth + 1).square()
    if kernel == "gaussian":
        return (_squared_distances(rows, others) * (-0.5 / bandwidth**2)).exp()
    if rows.shape[1] == 1:
        distances = (rows - others.T).abs()
    else:
        distances = torch.cdist(rows, others, compute_mode="donot_use_mm_for_euclid_dist")
    return distances if kernel == "distance" else (distances / -bandwidth).exp()


def _squared_distances(rows: Tensor, others: Tensor) -> Tensor:
    if rows.shape[1] == 1:
        return (rows - others.T).square()
    lengths = rows.square().sum(1, keepdim=True) + others.square().sum(1)
    return torch.addmm(lengths, rows, others.T, alpha=-2).clamp(min=0)
