"""The maximum mean discrepancy (Gretton et al. 2012)."""

from dataclasses import replace

from fairtune.penalties.kernels import KernelPenalty, contrasts, linear
from fairtune.penalties.protocol import Options, Penalty


def build(options: Options) -> Penalty:
    """Return the mean over pairs of groups of k(p, p) + k(q, q) − 2 k(p, q)."""
    return KernelPenalty.of(linear(contrasts), options)


def build_hidden(options: Options) -> Penalty:
    """Return the MMD of the hidden layer. Its scale is arbitrary, so the median sets σ."""
    return build(replace(options, on="hidden", bandwidth="median"))
