"""The prejudice remover (Kamishima et al. 2012)."""

import torch
from torch import Tensor

from fairtune.penalties.arrays import lift
from fairtune.penalties.grouping import group_rows
from fairtune.penalties.histograms import group_means, information
from fairtune.penalties.protocol import Batch, Options, Penalty


def prejudice_index(batch: Batch) -> Tensor:
    """The mutual information of the group and a decision drawn with the score as its chance."""
    grouping = group_rows(batch)
    rates = group_means(batch.scores, grouping).clamp(0, 1)
    decisions = torch.stack([rates, 1 - rates], dim=1)
    return information(decisions, lift(grouping.shares, rates)).to(batch.scores.dtype)


def build(options: Options) -> Penalty:
    """Return the prejudice index."""
    return prejudice_index
