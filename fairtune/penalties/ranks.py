"""Soft ranks: the projection of values / ε onto the permutahedron (Blondel et al. 2020)."""

from functools import cache
from importlib import import_module
from typing import Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from fairtune.errors import InputError
from fairtune.penalties.arrays import TINY, Array, Pullback, beside, on_device, to_host

Backend: TypeAlias = Literal["auto", "scipy", "torchsort"]


def is_linear(span: float, rows: int, epsilon: float) -> bool:
    """Tell whether the soft ranks of values within ``span`` are sure to be values / ε + c."""
    return epsilon * rows >= 2 * span


def rank_sorted(
    values: Array, weights: Array | None, epsilon: float, backend: Backend
) -> tuple[Array, Pullback]:
    """Return the soft ranks of (n,) ascending values.

    The weights are scaled to sum to n, and a row then fills as many places as it weighs. torchsort
    has no such form, so unequal weights always go to SciPy.
    """
    # torchsort is often built without its CUDA half.
    on_gpu = on_device(values) and values.is_cuda and _imports("torchsort.isotonic_cuda")
    wanted = backend == "torchsort" or (backend == "auto" and on_gpu)
    if wanted and (weights is None or bool((weights == weights[0]).all())):
        ranks, pullback = _by_torchsort(values if on_gpu else to_host(values), epsilon)
    else:
        ranks, pullback = _by_scipy(to_host(values), to_host(weights), epsilon)
    return beside(ranks, values), lambda upstream: beside(pullback(beside(upstream, ranks)), values)


def require(backend: Backend) -> None:
    """Refuse a back end that is not installed."""
    if backend == "torchsort" and not _imports("torchsort"):
        raise InputError(
            "The soft rank 'torchsort' is not installed. Run `pip install --no-build-isolation "
            "torchsort` (with nvcc off PATH unless there is a GPU), or choose 'scipy'."
        )


@cache
def _imports(module: str) -> bool:
    try:
        import_module(module)
    except ImportError:
        return False
    return True


def _by_torchsort(values: Array, epsilon: float) -> tuple[Array, Pullback]:
    import torchsort

    with torch.enable_grad():
        leaf = torch.as_tensor(values).detach().requires_grad_()
        ranks: Tensor = torchsort.soft_rank(leaf[None], regularization_strength=epsilon)[0]

    def pullback(upstream: Array) -> Array:
        (gradient,) = torch.autograd.grad(ranks, leaf, torch.as_tensor(upstream), retain_graph=True)
        return beside(gradient, values)

    return beside(ranks.detach(), values), pullback


def _by_scipy(values: Array, weights: Array | None, epsilon: float) -> tuple[Array, Pullback]:
    from scipy.optimize import isotonic_regression

    rows = len(values)
    if weights is None:
        weights = np.ones(rows)
    else:
        weights = (weights * (rows / (weights.sum() + TINY))).clip(min=1e-12)
    hard = weights.cumsum() - (weights - 1) / 2
    blocks = isotonic_regression((values - values[0]) / epsilon - hard, weights=weights).blocks
    starts, sizes = blocks[:-1], np.diff(blocks)

    def block_sums(array: Array) -> Array:
        return np.add.reduceat(array, starts).repeat(sizes)

    shares = weights / block_sums(weights)
    # Measured from the start of their block, the values lose no digits to a tiny ε.
    local = (values - values[starts].repeat(sizes)) / epsilon
    ranks = local + block_sums(shares * (hard - local))
    return ranks, lambda upstream: (upstream - shares * block_sums(upstream)) / epsilon
