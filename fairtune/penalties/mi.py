"""The mutual information of the score and the attribute."""

from torch import Tensor

from fairtune.penalties.arrays import lift
from fairtune.penalties.grouping import COARSE, group_rows
from fairtune.penalties.histograms import group_histograms, information
from fairtune.penalties.protocol import Batch, Options, Penalty


def mutual_information(batch: Batch) -> Tensor:
    """The mutual information, in nats, of the groups' smooth histograms."""
    grouping = group_rows(batch, COARSE)
    histograms = group_histograms(batch, grouping)
    return information(histograms, lift(grouping.shares, histograms)).to(batch.scores.dtype)


def build(options: Options) -> Penalty:
    """Return the mutual information."""
    return mutual_information
