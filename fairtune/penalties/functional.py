"""The two main penalties and the soft rank as plain functions, which check their arguments."""

import math
from typing import Literal, get_args

import torch
from torch import Tensor

from fairtune.errors import InputError, suggest
from fairtune.penalties import cs, ranks
from fairtune.penalties.arrays import attach, lower, on_device, sort, unsort
from fairtune.penalties.cvm import Dependence
from fairtune.penalties.kernels import KernelPenalty
from fairtune.penalties.protocol import Batch, Options

#: Ids from 0 up to this serve as codes as they are, which saves a sort.
_SMALL_IDS = 16


def cs_divergence(
    scores: Tensor,
    groups: Tensor,
    bandwidth: float | Literal["median"] = 0.3,
    *,
    kernel: Literal["gaussian", "laplacian", "polynomial"] = "gaussian",
    form: Literal["pairs", "joint"] = "pairs",
    weights: Tensor | None = None,
    method: Literal["auto", "direct"] = "auto",
) -> Tensor:
    """Return the Cauchy–Schwarz divergence between the groups' scores, as a scalar.

    For two groups it is log mean k(p, p) + log mean k(q, q) − 2 log mean k(p, q). For more it is
    the mean over pairs of groups, and for one it is 0.

    Args:
        scores: (n,) floats, or (n, d) vectors such as a hidden layer.
        groups: (n,) any integer ids; or, with ``form="joint"``, floats of a continuous attribute.
        bandwidth: σ, or the median distance between rows, which the gradient treats as a constant.
        kernel: exp(−d²/2σ²), exp(−d/σ) or (x·y/σ + 1)².
        form: Compare pairs of groups, or the joint distribution with the product of its marginals.
        weights: (n,) at least 0.
        method: ``"direct"`` sums over all pairs of rows even where there is a quicker way.
    """
    _check_floats("scores", scores, "(n,) or (n, d)", 1, 2)
    _check_choice("kernel", kernel, "gaussian", "laplacian", "polynomial")
    _check_choice("form", form, *cs.FORMS)
    _check_choice("method", method, "auto", "direct")
    if bandwidth != "median":
        bandwidth = _positive("bandwidth", bandwidth)
    batch = _batch(scores, "groups", groups, weights)
    if form == "pairs" and not batch.groups:
        raise InputError(
            f"`groups` holds {groups.dtype}, not integer ids. Pass `groups.long()`, "
            "or form='joint' for a continuous attribute."
        )
    return KernelPenalty(cs.FORMS[form], kernel, bandwidth, direct=method == "direct")(batch)


def cvm_dependence(
    scores: Tensor,
    sensitive: Tensor,
    epsilon: float = 1e-3,
    *,
    ties: Literal["averaged", "literal"] = "averaged",
    neighbours: int = 1,
    weights: Tensor | None = None,
    backend: ranks.Backend = "auto",
    seed: int = 0,
) -> Tensor:
    """Return Chatterjee's ξ of the scores' soft ranks on the attribute, as a scalar, not squared.

    It is near 0, on either side, under independence, and near 1 when the attribute determines the
    score.

    Args:
        scores: (n,) floats.
        sensitive: (n,) any integer ids of groups; or floats, of which NaN takes no part.
        epsilon: The soft rank's smoothing. From 2 · range / n up, the ranks are linear in the
            scores. Far below that they are hard, and the gradient is 0.
        ties: Average over the orders of a group's rows, or draw one order as the paper does.
        neighbours: With a continuous attribute, how many following rows each is compared with.
        weights: (n,) at least 0.
        backend: What computes the soft rank; see :func:`soft_rank`.
        seed: Draws the order for ``ties="literal"``.
    """
    _check_floats("scores", scores, "(n,)", 1)
    _check_choice("ties", ties, "averaged", "literal")
    _check_backend(backend)
    if not isinstance(neighbours, int) or neighbours < 1:
        raise InputError(f"`neighbours` must be a whole number from 1 up, not {neighbours!r}.")
    options = Options(
        epsilon=_positive("epsilon", epsilon), ties=ties, soft_rank=backend, seed=seed
    )
    batch = _batch(scores, "sensitive", sensitive, weights)
    if len(scores) < 2:
        return scores.sum() * 0
    return attach(scores, *Dependence(options, least_spread=1e-6)(batch, neighbours))


def soft_rank(values: Tensor, epsilon: float = 1.0, *, backend: ranks.Backend = "auto") -> Tensor:
    """Return differentiable ranks, ascending from 1, equal to torchsort's "l2" ``soft_rank``.

    Args:
        values: (n,) floats, or (batch, n) to rank each row.
        epsilon: The smoothing. Values much further apart than this get their hard ranks.
        backend: ``"auto"`` is torchsort for CUDA tensors if it was built for them, else SciPy.
    """
    _check_floats("values", values, "(n,) or (batch, n)", 1, 2)
    _check_backend(backend)
    epsilon = _positive("epsilon", epsilon)
    if values.numel() == 0:
        return values.clone()
    if values.ndim == 2:
        return torch.stack([soft_rank(row, epsilon, backend=backend) for row in values])
    ascending, order = sort(lower(values))
    ranked, pullback = ranks.rank_sorted(ascending, None, epsilon, backend)
    return attach(
        values, unsort(ranked, order), lambda upstream: unsort(pullback(upstream[order]), order)
    )


def _batch(scores: Tensor, name: str, attribute: Tensor, weights: Tensor | None) -> Batch:
    _check_column(name, attribute, scores)
    if weights is not None:
        _check_column("weights", weights, scores)
        if not ((weights >= 0) & weights.isfinite()).all():
            raise InputError("`weights` must be finite and at least 0. Use 0 to leave a row out.")
    if attribute.is_floating_point():
        return Batch(scores, attribute, 0, weights=weights)
    ids = lower(attribute)
    if not on_device(ids) and len(ids) and ids.min() >= 0 and (top := ids.max()) < _SMALL_IDS:
        return Batch(scores, attribute, int(top) + 1, weights=weights)
    found, codes = attribute.unique(return_inverse=True)  # type: ignore[no-untyped-call]
    return Batch(scores, codes, max(1, len(found)), weights=weights)


def _check_tensor(name: str, given: object) -> None:
    if not isinstance(given, Tensor):
        raise InputError(
            f"`{name}` must be a tensor, not {type(given).__name__}. Use `torch.as_tensor`."
        )


def _check_floats(name: str, given: Tensor, shapes: str, *dimensions: int) -> None:
    _check_tensor(name, given)
    if given.ndim not in dimensions:
        raise InputError(f"`{name}` has shape {tuple(given.shape)}. Reshape it to {shapes}.")
    if not given.is_floating_point():
        raise InputError(f"`{name}` holds {given.dtype}, not floats. Pass `{name}.float()`.")


def _check_column(name: str, given: Tensor, scores: Tensor) -> None:
    _check_tensor(name, given)
    if given.shape != scores.shape[:1]:
        raise InputError(
            f"`{name}` has shape {tuple(given.shape)}, but there are {len(scores)} scores. "
            f"Give one value a row, with shape ({len(scores)},)."
        )
    if given.device != scores.device:
        raise InputError(
            f"`{name}` is on {given.device} and the scores are on {scores.device}. "
            f"Pass `{name}.to(scores.device)`."
        )


def _check_choice(name: str, given: str, *choices: str) -> None:
    if given not in choices:
        raise InputError(f"`{name}` can't be {given!r}. {suggest(str(given), choices)}")


def _check_backend(backend: ranks.Backend) -> None:
    _check_choice("backend", backend, *get_args(ranks.Backend))
    ranks.require(backend)


def _positive(name: str, given: float | str) -> float:
    try:
        number = float(given)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f"`{name}` must be a finite number above 0, not {given!r}.")
    return number
