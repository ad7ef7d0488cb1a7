"""Differentiable measures of dependence, for any torch training loop."""

from typing import TYPE_CHECKING

from fairtune.lazy import lazy_exports
from fairtune.penalties.protocol import Batch, Options, Penalty, PenaltyKind, Traits

if TYPE_CHECKING:
    from fairtune.penalties.functional import cs_divergence, cvm_dependence, soft_rank

__all__ = [
    "Batch",
    "Options",
    "Penalty",
    "PenaltyKind",
    "Traits",
    "cs_divergence",
    "cvm_dependence",
    "soft_rank",
]

__getattr__ = lazy_exports(
    __name__, dict.fromkeys(["cs_divergence", "cvm_dependence", "soft_rank"], "functional")
)
