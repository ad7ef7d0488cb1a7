"""What the rows of one cohort say about its true gap. Everything is a gap."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fairtune.bounds.effective_size import Scale
from fairtune.metrics.pairs import Pair
from fairtune.types import Floats, Ints

#: The most pairs of groups that a forecast follows: those with the largest bounds.
FOLLOWED = 128
DRAWS = 1024


@dataclass(frozen=True)
class Contrasts:
    """A normal approximation to the p figures of which a gap is the largest."""

    #: (p,)
    estimates: Floats
    #: (p,) how far beyond its estimate each one's bound lies, in a sample of the size asked for.
    margins: Floats
    #: (DRAWS, p) errors of the estimates, in a sample of the present size.
    noise: Floats
    #: (p,) their size in a sample of the size asked for, as a multiple of that.
    shrinkage: Floats
    #: The share of the differences between the groups that is not put down to noise.
    signal: Floats | float = 1.0

    @classmethod
    def joined(cls, parts: Sequence["Contrasts"]) -> "Contrasts":
        return cls(
            np.concatenate([part.estimates for part in parts]),
            np.concatenate([part.margins for part in parts]),
            np.concatenate([part.noise for part in parts], axis=1),
            np.concatenate([part.shrinkage for part in parts]),
            np.concatenate([np.broadcast_to(part.signal, len(part.estimates)) for part in parts]),
        )


class GapBounds(Protocol):
    """``scale`` asks what the same estimates would show from so many times as many rows."""

    @property
    def comparisons(self) -> int:
        """How many one-sided statements ``lower`` chooses among."""

    @property
    def worst_pair(self) -> Pair | None:
        """The groups whose estimates are furthest apart."""

    def upper(self, scale: float = 1.0) -> tuple[float, Pair | None]:
        """Return the upper confidence bound, and the groups that set it."""

    def lower(self, alpha: float, scale: float = 1.0) -> float:
        """Return a lower bound, with each comparison made at the level ``alpha``."""

    def contrasts(self, scale: Scale, random: np.random.Generator) -> Contrasts:
        """Return what a forecast needs."""


def gaps_between(figures: Floats, low: Ints, high: Ints, *, ratio: bool) -> Floats:
    """Return (p,) the pairs' gaps by the worst of (e, k) estimates.

    A ratio to a rate of 0 is NaN or infinite.
    """
    if not ratio:
        return np.asarray((figures[:, high] - figures[:, low]).max(axis=0))
    rates = figures.clip(0, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray((1 - rates[:, low] / rates[:, high]).max(axis=0))


def normal_draws(count: int, random: np.random.Generator) -> Floats:
    """Return (DRAWS, count) standard normal draws, symmetric about 0 and with variance 1."""
    half = random.standard_normal((DRAWS // 2, count))
    half /= np.sqrt(np.mean(half**2, axis=0))
    return np.concatenate([half, -half])


def pair_noise(
    low: Ints, high: Ints, low_errors: Floats, high_errors: Floats, random: np.random.Generator
) -> Floats:
    """Return (DRAWS, p) standard normal draws, correlated where two pairs share a group."""
    groups, index = np.unique(np.concatenate([low, high]), return_inverse=True)
    loadings, pairs = np.zeros((len(groups), len(low))), np.arange(len(low))
    loadings[index[: len(low)], pairs], loadings[index[len(low) :], pairs] = (
        -low_errors,
        high_errors,
    )
    noise = normal_draws(len(groups), random) @ loadings
    return np.asarray(noise / noise.std(axis=0))
