"""The penalties that are weighted sums of the kernel means between groups."""

from collections.abc import Callable
from dataclasses import replace

from fairtune.penalties.arrays import Array
from fairtune.penalties.grouping import Grouping
from fairtune.penalties.kernels import KernelPenalty, Statistic, contrasts, products, similarity
from fairtune.penalties.protocol import Options, Penalty


def mmd(options: Options) -> Penalty:
    """The squared maximum mean discrepancy (Gretton et al. 2012), averaged over pairs of groups."""
    return KernelPenalty.of(_linear(contrasts), options)


def mmd_hidden(options: Options) -> Penalty:
    """The MMD of the hidden layer. Its scale is arbitrary, so the median sets σ."""
    return mmd(replace(options, on="hidden", bandwidth="median"))


def hsic(options: Options) -> Penalty:
    """The Hilbert–Schmidt independence criterion, tr(KHLH) / n² (Gretton et al. 2005)."""
    return KernelPenalty.of(_centred(similarity), options)


def dcov(options: Options) -> Penalty:
    """The squared distance covariance (Székely et al. 2007)."""
    return KernelPenalty(_centred(_distances), "distance", bandwidth=1.0)


def _distances(grouping: Grouping) -> Array:
    """Distinct groups are 1 apart, and levels are as many standard deviations as they differ."""
    if grouping.positions is None:
        return 1 - similarity(grouping)
    return abs(grouping.positions[:, None] - grouping.positions)


def _centred(between: Callable[[Grouping], Array]) -> Statistic:
    """The squared distance from the joint distribution to the product of its marginals."""

    def coefficients(grouping: Grouping) -> Array:
        joint, cross, product = products(grouping, between(grouping))
        return joint - 2 * cross + product

    return _linear(coefficients)


def _linear(coefficients: Callable[[Grouping], Array]) -> Statistic:
    """Return the statistic that is a weighted sum of the kernel means."""

    def statistic(means: Array, grouping: Grouping) -> tuple[Array, Array]:
        slope = coefficients(grouping)
        return (slope * means).sum(), slope

    return statistic
