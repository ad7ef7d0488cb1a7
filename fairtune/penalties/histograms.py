"""Differentiable summaries of each group's scores, in float64."""

from torch import Tensor

from fairtune.penalties.arrays import TINY, attach, lift, lower, sum_by, weigh
from fairtune.penalties.grid import spread
from fairtune.penalties.grouping import Grouping
from fairtune.penalties.protocol import Batch

#: Few, since every empty bin of a small group looks like dependence.
_CELLS = 8


def group_means(scores: Tensor, grouping: Grouping) -> Tensor:
    """(groups,) each group's mean of the (n,) scores, or 0 if it is absent."""
    codes, weights, totals = grouping.codes, grouping.weights, grouping.totals + TINY
    means = sum_by(codes, weigh(lower(scores), weights), grouping.count) / totals
    return attach(scores.double(), means, lambda slope: weigh((slope / totals)[codes], weights))


def group_histograms(batch: Batch, grouping: Grouping) -> Tensor:
    """(groups, bins) each group's smooth histogram, which sums to 1, or to 0 if it is absent.

    Unbounded scores pass through a sigmoid, which changes no information measure.
    """
    scores = batch.scores.double()
    unit = scores.clamp(0, 1) if batch.bounded else (1.5 * scores).sigmoid()
    places = unit * (_CELLS - 1e-9)
    counts = attach(places, *spread(lower(places.nan_to_num()), _CELLS, grouping))
    # The second term is 0, unless a score is NaN.
    return counts / lift(grouping.totals + TINY, counts)[:, None] + 0 * places.detach().sum()


def information(conditionals: Tensor, shares: Tensor) -> Tensor:
    """The mutual information, in nats, given (groups, outcomes) distributions and their shares."""
    ratios = (conditionals + 1e-12) / (shares @ conditionals + 1e-12)
    # Drawn slightly towards 1, so that a group's empty bin has a moderate slope.
    return shares @ (conditionals * (0.999 * ratios + 0.001).log()).sum(1)
