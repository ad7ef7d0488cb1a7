"""The CS and CvM divergences of every pair of groups, from the groups' histograms of scores.

Scores lie in [0, 1], and a histogram has a node at each of ``NODES``. Importing this module does
not import torch.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from fairtune.penalties.protocol import Options
from fairtune.types import Floats

NODES = np.linspace(0, 1, 48)
#: From (k, k) symmetric weights W, to the (k, nodes) gradient of Σ Wᵢⱼ · Dᵢⱼ over the pairs i < j.
Gradient: TypeAlias = Callable[[Floats], Floats]
#: From (k, nodes) histograms, the options and the number of rows, to the (k, k) divergences D.
Divergence: TypeAlias = Callable[[Floats, Options, int], tuple[Floats, Gradient]]


def cauchy_schwarz(histograms: Floats, options: Options, rows: int) -> tuple[Floats, Gradient]:
    """D = log k(p, p) + log k(q, q) − 2 log k(p, q), with a Gaussian kernel of width σ."""
    kernel = np.exp(-(((NODES[:, None] - NODES) / float(options.bandwidth)) ** 2) / 2)
    blurred = histograms @ kernel
    means = np.maximum(blurred @ histograms.T, 1e-100)

    def gradient(weights: Floats) -> Floats:
        by_mean = np.diag(weights.sum(axis=1) / np.diag(means)) - weights / means
        return np.asarray(2 * by_mean @ blurred)

    return _contrasts(np.log(means)), gradient


def cramer_von_mises(histograms: Floats, options: Options, rows: int) -> tuple[Floats, Gradient]:
    """ξ = ¼ ∫ (F − G)² dr / ∫ M (1 − M) dr, where M is the mean of the groups' F.

    The soft rank r rises as the rank does, but never faster than the score over ε. The gradient
    holds r and M constant.
    """
    below = histograms.cumsum(axis=1)
    ranks = np.minimum(rows * histograms.mean(axis=0), NODES[1] / options.epsilon)
    pooled = below.mean(axis=0)
    weighted = below * ranks / (4 * max(float(pooled * (1 - pooled) @ ranks), 1e-12))

    def gradient(weights: Floats) -> Floats:
        by_share = 2 * (np.diag(weights.sum(axis=1)) - weights) @ weighted
        return np.asarray(by_share[:, ::-1].cumsum(axis=1)[:, ::-1])

    return _contrasts(weighted @ below.T), gradient


def _contrasts(products: Floats) -> Floats:
    own = np.diag(products)
    return np.asarray(np.maximum(own[:, None] + own - 2 * products, 0))


DIVERGENCES: dict[str, Divergence] = {"cs": cauchy_schwarz, "cvm": cramer_von_mises}


def has_pairs(penalty: str, options: Options) -> bool:
    """Tell whether a penalty has a form by pairs under these options."""
    plain = replace(Options(), epsilon=options.epsilon, power=options.power, seed=options.seed)
    return (
        penalty in DIVERGENCES
        and options.bandwidth != "median"
        and replace(options, bandwidth=plain.bandwidth, soft_rank="auto") == plain
    )
