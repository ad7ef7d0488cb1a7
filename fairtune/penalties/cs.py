"""The Cauchy–Schwarz divergence: −log cos² of the angle between two kernel mean embeddings."""

from fairtune.penalties.arrays import TINY, Array, library
from fairtune.penalties.grouping import Grouping
from fairtune.penalties.kernels import KernelPenalty, Statistic, contrasts, products, similarity
from fairtune.penalties.protocol import Options, Penalty


def between_pairs(means: Array, grouping: Grouping) -> tuple[Array, Array]:
    """The mean over pairs of groups of log k(p, p) + log k(q, q) − 2 log k(p, q)."""
    coefficients = contrasts(grouping)
    return (coefficients * library(means).log(means)).sum(), coefficients / means


def joint_against_marginals(means: Array, grouping: Grouping) -> tuple[Array, Array]:
    """The divergence of the joint distribution from the product of its marginals."""
    value, slope = 0, 0
    terms = products(grouping, similarity(grouping))
    for power, coefficients in zip((1, -2, 1), terms, strict=True):
        inner = (coefficients * means).sum() + TINY
        value += power * library(means).log(inner)
        slope += power * coefficients / inner
    return value, slope


FORMS: dict[str, Statistic] = {"pairs": between_pairs, "joint": joint_against_marginals}


def build(options: Options) -> Penalty:
    """Return the divergence in the options' form."""
    return KernelPenalty.of(FORMS[options.form], options)
