"""Which way each group of a pair should move its scores, for the two to draw together.

Scores are squashed into (0, 1) and counted in ``BINS`` bins. A direction is the slope of a
divergence between two such histograms, scaled to a size of 1. A pair's weight then moves its groups
about as far under any divergence, and however far apart they are.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fairtune.types import Floats

BINS = 32
#: From the (p, BINS) histograms of each pair's two groups and a bandwidth, to how much raising a
#: score in each bin of either group lowers the divergence.
Descent: TypeAlias = Callable[[Floats, Floats, float], tuple[Floats, Floats]]

_CENTRES = (np.arange(BINS) + 0.5) / BINS


def _cauchy_schwarz(low: Floats, high: Floats, bandwidth: float) -> tuple[Floats, Floats]:
    distances = (_CENTRES - _CENTRES[:, None]) / bandwidth
    kernel = np.exp(-(distances**2) / 2)
    falls = kernel * distances

    def pull(source: Floats, own: Floats) -> Floats:
        mean_kernel = np.einsum("pi,ij,pj->p", source, kernel, own, optimize=True)
        return np.asarray(source @ falls / np.maximum(mean_kernel, 1e-12)[:, None])

    return pull(low, low) - pull(high, low), pull(high, high) - pull(low, high)


def _cramer_von_mises(low: Floats, high: Floats, bandwidth: float) -> tuple[Floats, Floats]:
    """ξ is a sum over pairs of groups of ∫ (F − G)², whose slope is the CDFs' difference."""
    ahead = np.cumsum(low - high, axis=1) - (low - high) / 2
    return ahead, -ahead


#: The penalties that can be taken pair by pair.
DIVERGENCES: dict[str, Descent] = {"cs": _cauchy_schwarz, "cvm": _cramer_von_mises}


def directions(name: str, low: Floats, high: Floats, bandwidth: float) -> tuple[Floats, Floats]:
    """Return (p, BINS) for the first group of each pair, and for the second."""
    first, second = DIVERGENCES[name](low, high, bandwidth)
    size = np.sqrt((low * first**2 + high * second**2).sum(axis=1, keepdims=True) / 2) + 1e-12
    return first / size, second / size
