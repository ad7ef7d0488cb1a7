"""Penalties on the groups' mean scores."""

import torch
from torch import Tensor

from fairtune.penalties.arrays import TINY, attach, lift, lower, sum_by, weigh
from fairtune.penalties.grouping import Grouping, group_rows
from fairtune.penalties.histograms import information
from fairtune.penalties.protocol import Batch


def mean_gap(batch: Batch) -> Tensor:
    """The mean absolute gap over pairs of groups (Chuang and Mroueh 2020)."""
    grouping = group_rows(batch)
    means = _group_means(batch.scores, grouping)
    gaps = (means[:, None] - means).abs()
    return (gaps * lift(grouping.pairs, means)).sum().to(batch.scores.dtype)


def prejudice_index(batch: Batch) -> Tensor:
    """The mutual information of group and a decision drawn by the score (Kamishima et al. 2012)."""
    grouping = group_rows(batch)
    rates = _group_means(batch.scores, grouping).clamp(0, 1)
    decisions = torch.stack([rates, 1 - rates], dim=1)
    return information(decisions, lift(grouping.shares, rates)).to(batch.scores.dtype)


def _group_means(scores: Tensor, grouping: Grouping) -> Tensor:
    """(groups,) each group's mean of the (n,) scores, or 0 if it is absent."""
    codes, weights, totals = grouping.codes, grouping.weights, grouping.totals + TINY
    means = sum_by(codes, weigh(lower(scores), weights), grouping.count) / totals
    return attach(scores.double(), means, lambda slope: weigh((slope / totals)[codes], weights))
