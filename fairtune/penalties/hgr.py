"""The Hirschfeld–Gebelein–Rényi maximal correlation of the score and the attribute.

For a table of joint probabilities it is a singular value, so no network has to
be trained to find the two most correlated functions.
"""

from torch import Tensor

from fairtune.penalties.arrays import TINY, lift
from fairtune.penalties.grouping import COARSE, group_rows
from fairtune.penalties.histograms import group_histograms
from fairtune.penalties.protocol import Batch, Options, Penalty

#: Added to the marginals, so that one rare row in a rare bin is not a perfect correlation.
_RIDGE = 1e-3
_SQUARINGS = 10


def maximal_correlation(batch: Batch) -> Tensor:
    """The largest singular value of the standardised residuals of the groups' histograms."""
    grouping = group_rows(batch, COARSE)
    histograms = group_histograms(batch, grouping)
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


def build(options: Options) -> Penalty:
    """Return the maximal correlation."""
    return maximal_correlation
