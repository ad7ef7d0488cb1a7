"""Noticing a sigmoid, an exponential or a threshold that only a loop, or only ``margins``, has."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import nn
from torch.nn.modules.module import register_module_forward_hook

from fairtune.types import Floats

_LINKS = {
    "none": lambda values: values,
    "sigmoid": expit,
    "exponential": np.exp,
    "threshold": lambda values: values > 0,
}


def as_floats(outputs: Any) -> Floats:
    """Return a tensor's values in a row. Anything else has none."""
    if not torch.is_tensor(outputs):
        return np.empty(0)
    return np.asarray(outputs.detach().double().cpu()).ravel()


@contextmanager
def watching(module: nn.Module) -> Iterator[list[Floats]]:
    """Yield a list that holds what ``module`` returned last. The module itself is not changed."""
    last: list[Floats] = [np.empty(0)]

    def keep(called: nn.Module, inputs: Any, outputs: Any) -> None:
        if called is module:
            last[0] = as_floats(outputs)

    with register_module_forward_hook(keep):
        yield last


def _links(before: Floats, after: Floats) -> set[str]:
    if before.shape != after.shape:
        return set()
    with np.errstate(over="ignore"):
        return {
            name for name, link in _LINKS.items() if np.allclose(link(before), after, atol=1e-4)
        }


def differ_in_scale(trained: tuple[Floats, Floats], scored: tuple[Floats, Floats]) -> bool:
    """Each pair is the module's output, and what the loop or ``margins`` made of it.

    Dropout hides a link between the two results, so each is also compared with its own output.
    """
    direct = _links(trained[1], scored[1]) | _links(scored[1], trained[1])
    if direct:
        return "none" not in direct
    in_loop, in_margins = _links(*trained), _links(*scored)
    return bool(in_loop and in_margins and not in_loop & in_margins)
