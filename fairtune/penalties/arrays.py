"""One algorithm for two kinds of array.

The penalties work out their gradients in closed form, outside autograd and in float64. On a CPU
they do so on NumPy arrays, whose small operations cost a fraction of torch's. On a GPU the same
code runs on tensors, and nothing here makes the host wait for the device.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

#: A NumPy array or scalar, or a tensor outside autograd.
Array: TypeAlias = Any
#: Maps the gradient with respect to a result to the gradient with respect to its input.
Pullback: TypeAlias = Callable[[Array], Array]

#: Tensors on these devices stay where they are; "meta" ones have no values to read. All others
#: are read through NumPy.
RESIDENT = frozenset({"cuda", "meta"})
#: Stands in for a divisor of zero. Its square is still a normal float64.
TINY = 1e-150


def lower(tensor: Tensor) -> Array:
    """Take a tensor out of autograd, as float64 or int64."""
    if tensor.device.type not in RESIDENT:
        return to_host(tensor)
    return tensor.detach().to(torch.float64 if tensor.is_floating_point() else torch.int64)


def to_host(array: Array) -> Array:
    """Return the values in NumPy, as float64 or int64. This waits for a GPU."""
    if not isinstance(array, Tensor):
        return array
    if array.dtype == torch.bfloat16:
        array = array.float()
    kind = np.float64 if array.is_floating_point() else np.int64
    return array.numpy(force=True).astype(kind, copy=False)


def lift(array: Array, like: Tensor) -> Tensor:
    """Return a tensor with the type and the device of ``like``."""
    if not isinstance(array, Tensor):
        array = torch.from_numpy(np.asarray(array))
    lifted: Tensor = array.to(like.device, like.dtype)
    return lifted


def beside(array: Array, other: Array) -> Array:
    """Return ``array`` as the same kind of array as ``other``."""
    return lift(array, other) if on_device(other) else to_host(array)


def on_device(array: Array) -> bool:
    """Tell whether branching on the array's values would make the host wait."""
    return isinstance(array, Tensor)


def library(array: Array) -> Any:
    """Return ``torch`` or ``numpy``, for the functions that both spell alike."""
    return torch if isinstance(array, Tensor) else np


def steps(count: int, like: Array) -> Array:
    """Return 0.0, 1.0, … as ``count`` values of the same kind of array as ``like``."""
    if on_device(like):
        return torch.arange(count, dtype=torch.float64, device=like.device)
    return np.arange(count, dtype=np.float64)


def truncate(values: Array) -> Array:
    """Return the whole parts as int64."""
    return values.long() if on_device(values) else values.astype(np.int64)


def sum_by(codes: Array, values: Array | None, count: int) -> Array:
    """Sum (n,) values, or ones, into ``count`` bins."""
    if not on_device(codes):
        return np.bincount(codes, values, count).astype(np.float64, copy=False)
    if values is None:
        values = torch.ones_like(codes, dtype=torch.float64)
    return values.new_zeros(count).index_add_(0, codes, values)


def order_of_codes(codes: Array, count: int) -> Array:
    """Return the stable order of codes below ``count``."""
    if on_device(codes):
        return codes.argsort(stable=True)
    # NumPy sorts narrow integers by radix, in linear time.
    return codes.astype(np.min_scalar_type(count)).argsort(kind="stable")


def sort(values: Array) -> tuple[Array, Array]:
    """Return (n,) values ascending, and their order, in which equal ones stay as they came."""
    if on_device(values):
        return tuple(values.sort(stable=True))
    # NumPy sorts integers several times as fast as it finds an order. So each value becomes an
    # integer that sorts alike, and carries its row in its last bits.
    bits = values.astype(np.float64, copy=False).view(np.int64)
    last_bits = (1 << len(values).bit_length()) - 1
    order = (bits ^ ((bits >> 63) & (2**63 - 1))) & ~last_bits | np.arange(len(values))
    order.sort()
    order &= last_bits
    values = values.take(order)
    if (values[1:] < values[:-1]).any():  # A few differed in those bits alone.
        repair = values.argsort(kind="stable")
        return values.take(repair), order.take(repair)
    return values, order


def unsort(values: Array, order: Array) -> Array:
    """Undo ``values = original[order]``."""
    original = library(values).empty_like(values)
    original[order] = values
    return original


def weigh(values: Array, weights: Array | None) -> Array:
    """Multiply by the weights, if there are any."""
    return values if weights is None else values * weights


def attach(inputs: Tensor, value: Array, pullback: Pullback) -> Tensor:
    """Put a result that was computed from ``inputs`` outside autograd back into it."""
    attached: Tensor = _Attached.apply(inputs, (value, pullback))  # type: ignore[no-untyped-call]
    return attached


class _Attached(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, result: tuple[Array, Pullback]) -> Tensor:
        value, ctx.pullback = result
        ctx.lower = lower if on_device(value) else to_host
        return lift(value, inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        return lift(ctx.pullback(ctx.lower(upstream)), upstream), None
