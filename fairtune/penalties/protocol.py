"""What a penalty is. Importing this module does not import torch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from fairtune.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Some rows and one sensitive attribute. All tensors are on one device."""

    #: (n,) float32 or float64. The penalty's gradient flows through these, or through ``hidden``.
    scores: Tensor
    #: (n,) long group codes, where -1 takes no part; or float values, where NaN takes no part.
    sensitive: Tensor
    #: The number of groups, some of which may be absent from the batch; 0 if continuous.
    groups: int
    #: Whether ``scores`` are known to lie in [0, 1].
    bounded: bool = False
    #: (n,) 1 for favourable and 0 otherwise, or the standardised regression target.
    labels: Tensor | None = None
    #: (n,) at least 0. A row of tiny weight must hardly move the value, and its gradient must be
    #: in proportion to its weight. Training relies on that to get gradients for unmeasured rows.
    weights: Tensor | None = None
    #: (n, width) the network's last hidden layer, if the penalty asks for it.
    hidden: Tensor | None = None

    def reading(self, on: Literal["scores", "hidden"]) -> Tensor:
        """Return the (n,) scores or the (n, width) hidden layer, whichever ``on`` names."""
        if on == "scores":
            return self.scores
        if self.hidden is None:
            raise InputError("This penalty reads the hidden layer. Set `hidden` in the batch.")
        return self.hidden


class Penalty(Protocol):
    """Measures dependence on one attribute. It may hold state, such as an adversary."""

    def __call__(self, batch: Batch) -> Tensor:
        """Return a scalar for ``batch``. It and its gradient are finite, even with one group."""


@dataclass(frozen=True)
class Options:
    """The variants that a study file can choose. A penalty reads those that concern it."""

    #: How the kernel penalties, such as ``cs``, measure the likeness of two rows.
    kernel: Literal["gaussian", "laplacian", "polynomial"] = "gaussian"
    #: The kernel's width, or ``median`` to take it from the distances between the rows.
    bandwidth: float | Literal["median"] = 0.3
    #: Whether to compare the scores or a network's last hidden layer.
    on: Literal["scores", "hidden"] = "scores"
    #: ``pairs`` compares the groups two at a time. ``joint`` compares the joint distribution of
    #: score and attribute with the product of its marginals.
    form: Literal["pairs", "joint"] = "pairs"
    #: The smoothing of the soft rank in ``cvm``. For n rows, the rank is linear in the scores once
    #: this reaches 2 · their range / n.
    epsilon: float = 1e-2
    #: Whether ``cvm`` adds up squared or absolute differences of ranks.
    power: Literal["squared", "absolute"] = "squared"
    #: Whether ``cvm`` averages over every order of the rows with equal attributes, or takes one.
    ties: Literal["averaged", "literal"] = "averaged"
    #: The library that computes the soft rank.
    soft_rank: Literal["auto", "scipy", "torchsort"] = "auto"
    #: Seeds whatever is random in a penalty; none touches the global generator.
    seed: int = 0


@dataclass(frozen=True)
class Traits:
    """What a penalty needs and how it behaves, under given options."""

    #: Near parity the penalty grows as the gap to this power. It guides the search for λ.
    order: float = 2.0
    #: The option that sets how smooth the penalty is, which the search varies.
    smoothing: Literal["bandwidth", "epsilon"] | None = None
    #: Reads a network's hidden layer, so it can't serve trees or a scorecard.
    needs_hidden: bool = False
    #: Needs the true labels of a classification.
    needs_labels: bool = False
    #: Reads the scores as probabilities, so it can't serve a regression.
    needs_probabilities: bool = False
    #: Its cost is quadratic in the rows, so it can't be taken over a whole table, as trees do.
    needs_batches: bool = False
    #: Can measure dependence on a continuous attribute, such as age.
    takes_continuous: bool = False
    #: An adversary has no value until it is trained. This names the penalty that it then nears.
    nears: str | None = None


@dataclass(frozen=True)
class PenaltyKind:
    """An entry of the registry, and what a ``fairtune.penalties`` entry point refers to.

    Args:
        title: The penalty's name in reports.
        build: Makes a new penalty from a study's options.
        traits: Says what the penalty needs under those options.
    """

    title: str
    build: Callable[[Options], Penalty]
    traits: Callable[[Options], Traits] = lambda options: Traits()
