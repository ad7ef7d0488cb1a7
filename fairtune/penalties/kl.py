"""The Kullback–Leibler divergence between the groups' distributions of scores."""

from torch import Tensor

from fairtune.penalties.arrays import lift
from fairtune.penalties.grouping import group_rows
from fairtune.penalties.histograms import group_histograms
from fairtune.penalties.protocol import Batch, Options, Penalty

#: Added to every bin, since one that is empty for a single group makes the divergence infinite.
_PRIOR = 1e-3


def kl_divergence(batch: Batch) -> Tensor:
    """The mean over ordered pairs of groups of the divergence between their smooth histograms."""
    grouping = group_rows(batch)
    histograms = group_histograms(batch, grouping)
    histograms = (histograms + _PRIOR) / (1 + _PRIOR * histograms.shape[1])
    cross = histograms @ histograms.log().T
    divergences = cross.diagonal()[:, None] - cross
    return (divergences * lift(grouping.pairs, cross)).sum().to(batch.scores.dtype)


def build(options: Options) -> Penalty:
    """Return the divergence."""
    return kl_divergence
