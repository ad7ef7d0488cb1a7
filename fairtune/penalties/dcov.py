"""The squared distance covariance (Székely et al. 2007)."""

from fairtune.penalties.arrays import Array
from fairtune.penalties.grouping import Grouping
from fairtune.penalties.kernels import KernelPenalty, centred, linear, similarity
from fairtune.penalties.protocol import Options, Penalty


def _coefficients(grouping: Grouping) -> Array:
    """Distinct groups are 1 apart, and levels are as many standard deviations as they differ."""
    if grouping.positions is None:
        return centred(grouping, 1 - similarity(grouping))
    return centred(grouping, abs(grouping.positions[:, None] - grouping.positions))


def build(options: Options) -> Penalty:
    """Return the mean product of the doubly centred distances of the scores and the attribute."""
    return KernelPenalty(linear(_coefficients), "distance", bandwidth=1.0)
