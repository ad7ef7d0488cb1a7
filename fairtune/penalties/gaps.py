"""The gaps between the groups' mean scores (Chuang and Mroueh 2020)."""

from torch import Tensor

from fairtune.penalties.arrays import lift
from fairtune.penalties.grouping import group_rows
from fairtune.penalties.histograms import group_means
from fairtune.penalties.labels import within_labels
from fairtune.penalties.protocol import Batch, Options, Penalty


def mean_gap(batch: Batch) -> Tensor:
    """The mean over pairs of groups of the absolute difference between their mean scores."""
    grouping = group_rows(batch)
    means = group_means(batch.scores, grouping)
    gaps = (means[:, None] - means).abs()
    return (gaps * lift(grouping.pairs, means)).sum().to(batch.scores.dtype)


def build_dp(options: Options) -> Penalty:
    """Return the gap over all rows."""
    return mean_gap


def build_eo(options: Options) -> Penalty:
    """Return the gap among the rows whose true label is favourable."""
    return within_labels(mean_gap, 1)


def build_eodds(options: Options) -> Penalty:
    """Return the sum of the gaps within the two true labels."""
    return within_labels(mean_gap, 0, 1)
