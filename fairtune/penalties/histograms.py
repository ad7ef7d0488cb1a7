"""Penalties on the groups' smooth histograms of scores, which are computed in float64."""

from torch import Tensor

from fairtune.penalties.arrays import TINY, attach, lift, lower
from fairtune.penalties.grid import spread
from fairtune.penalties.grouping import COARSE, Grouping, group_rows
from fairtune.penalties.protocol import Batch

#: Few, since every empty bin of a small group looks like dependence.
_CELLS = 8
#: Added to every bin, since one that is empty for a single group makes the divergence infinite.
_PRIOR = 1e-3
#: Added to the marginals, so that one rare row in a rare bin is not a perfect correlation.
_RIDGE = 1e-3
_SQUARINGS = 10


def mutual_information(batch: Batch) -> Tensor:
    """The mutual information of the score and the attribute, in nats."""
    grouping = group_rows(batch, COARSE)
    histograms = _histograms(batch, grouping)
    return information(histograms, lift(grouping.shares, histograms)).to(batch.scores.dtype)


def kl_divergence(batch: Batch) -> Tensor:
    """The mean Kullback–Leibler divergence over ordered pairs of groups."""
    grouping = group_rows(batch)
    histograms = _histograms(batch, grouping)
    histograms = (histograms + _PRIOR) / (1 + _PRIOR * histograms.shape[1])
    cross = histograms @ histograms.log().T
    divergences = cross.diagonal()[:, None] - cross
    return (divergences * lift(grouping.pairs, cross)).sum().to(batch.scores.dtype)


def maximal_correlation(batch: Batch) -> Tensor:
    """The Hirschfeld–Gebelein–Rényi maximal correlation of the score and the attribute.

    It is the largest singular value of the histograms' standardised residuals, so no network has
    to be trained to find the two most correlated functions.
    """
    grouping = group_rows(batch, COARSE)
    histograms = _histograms(batch, grouping)
    shares = lift(grouping.shares, histograms)
    pooled = shares @ histograms
    residuals = (histograms - pooled) * (pooled + _RIDGE).rsqrt()
    residuals = residuals * (shares * (shares + _RIDGE).rsqrt())[:, None]
    squared = _largest_eigenvalue(residuals.T @ residuals)
    # The offset keeps the slope of the root finite at independence.
    return ((squared + 1e-12).sqrt() - 1e-6).to(batch.scores.dtype)


def _largest_eigenvalue(matrix: Tensor) -> Tensor:
    """By repeated squaring, since torch's decompositions make the host wait for a GPU."""
    projection = matrix.detach()
    for _ in range(_SQUARINGS):
        projection = projection @ projection
        projection = projection / (projection.trace() + TINY)
    return (matrix * projection).sum()


def _histograms(batch: Batch, grouping: Grouping) -> Tensor:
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
