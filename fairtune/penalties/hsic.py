"""The Hilbert–Schmidt independence criterion (Gretton et al. 2005)."""

from fairtune.penalties.kernels import KernelPenalty, centred, linear, similarity
from fairtune.penalties.protocol import Options, Penalty


def build(options: Options) -> Penalty:
    """Return tr(KHLH) / n²."""
    statistic = linear(lambda grouping: centred(grouping, similarity(grouping)))
    return KernelPenalty.of(statistic, options)
