"""The Cramér–von Mises dependence ξ (Chatterjee's coefficient) on soft ranks."""

import math
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from fairtune.penalties import spreads
from fairtune.penalties.arrays import (
    TINY,
    Array,
    Pullback,
    attach,
    library,
    lower,
    on_device,
    sort,
    unsort,
)
from fairtune.penalties.grouping import NEGLIGIBLE, taking_part
from fairtune.penalties.protocol import Batch, Options, Penalty
from fairtune.penalties.ranks import is_linear, rank_sorted, require

_NEIGHBOURS = 16
#: In a small batch, 16 neighbours would reach across much of the attribute's range.
_ROWS_PER_NEIGHBOUR = 16


@dataclass
class Dependence:
    """Estimates ξ of the scores on the attribute."""

    options: Options
    #: ξ has no scale, so its gradient would grow without limit as the scores draw together.
    #: Where their mean distance is below this, ξ fades to 0 instead.
    least_spread: float
    _generators: dict[torch.device, torch.Generator] = field(default_factory=dict)

    def __call__(self, batch: Batch, neighbours: int) -> tuple[Array, Pullback]:
        """Return ξ and its pullback to the scores, of which there must be two or more."""
        scores, order = sort(lower(batch.scores))
        attribute, weights = taking_part(batch)
        sorted_weights = None if weights is None else weights.take(order)
        ranks, to_scores = self._rank(scores, sorted_weights, batch.bounded)
        floor = min(self.least_spread / self.options.epsilon, len(ranks) / 100)

        averaged = self.options.ties == "averaged"
        if batch.groups and averaged:
            near = spreads.within_groups(ranks, sorted_weights, attribute.take(order), batch.groups)
        else:
            places = unsort(library(order).arange(len(order), device=order.device), order)
            path = places.take(self._path(attribute, weights))
            near = spreads.to_neighbours(ranks, sorted_weights, path, neighbours if averaged else 1)
        estimate = _averaged if averaged else _literal
        value, gradient = estimate(near, ranks, sorted_weights, floor)
        return value, lambda upstream: unsort(to_scores(gradient * upstream), order)

    def _rank(self, scores: Array, weights: Array | None, bounded: bool) -> tuple[Array, Pullback]:
        """Return the soft ranks of ascending scores, up to a constant."""
        epsilon, rows = self.options.epsilon, len(scores)
        if not (bounded and is_linear(1, rows, epsilon)):
            span = float(scores[-1] - scores[0])
            if math.isfinite(span) and not is_linear(span, rows, epsilon):
                return rank_sorted(scores, weights, epsilon, self.options.soft_rank)
        return (scores - scores[0]) * (1 / epsilon), lambda upstream: upstream * (1 / epsilon)

    def _path(self, attribute: Array, weights: Array | None) -> Array:
        """Order the rows by attribute, with ties at random and weightless rows last."""
        if weights is not None:
            xp = library(weights)
            attribute = xp.where(weights > 0, attribute, xp.full_like(weights, math.inf))
        shuffle = self._shuffle(attribute)
        return shuffle.take(sort(attribute.take(shuffle))[1])

    def _shuffle(self, like: Array) -> Array:
        """The literal estimator breaks ties afresh at each call, the averaged one always alike."""
        device = like.device if on_device(like) else torch.device("cpu")
        if self.options.ties == "averaged" or device.type == "meta":
            return lower(_fixed_shuffle(len(like), device))
        if device not in self._generators:
            self._generators[device] = torch.Generator(device).manual_seed(self.options.seed)
        return lower(torch.randperm(len(like), generator=self._generators[device], device=device))


@lru_cache(maxsize=8)
def _fixed_shuffle(rows: int, device: torch.device) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).permutation(rows)).to(device)


def _averaged(
    near: spreads.Spread, ranks: Array, weights: Array | None, floor: float
) -> tuple[Array, Array]:
    """1 − near / overall, in which rows without a partner count as showing no dependence."""
    far = spreads.overall(ranks, weights)
    above = far.value > floor
    divisor = far.value * above + floor * ~above
    value = (near.coverage * far.value - far.coverage * near.value) / divisor
    of_far = (near.coverage - value * above) / divisor
    return value, far.gradient * of_far - near.gradient * (far.coverage / divisor)


def _literal(
    near: spreads.Spread, ranks: Array, weights: Array | None, floor: float
) -> tuple[Array, Array]:
    """1 − n Σ|rᵢ₊₁ − rᵢ| / (2 Σ lᵢ(n − lᵢ)), with the ranks stretched to 1…n and l = n + 1 − r."""
    xp = library(ranks)
    weights = xp.ones_like(ranks) if weights is None else weights
    shares = weights / (weights.sum() + TINY)
    counted = xp.sign(weights) * (weights > NEGLIGIBLE * weights.mean())
    rows, place = counted.sum().clip(min=2), counted.cumsum(0)
    lowest, highest = counted * (place == 1), counted * (place == place[-1])
    span = (highest - lowest) @ ranks
    above = span > floor
    width = span * above + floor * ~above
    of_width = (highest - lowest) * above

    # With u = (r − lowest) / width in [0, 1], l(n − l) is (n − 1) u (n − (n − 1) u).
    unit = (ranks - lowest @ ranks) / width
    variance = shares @ (unit * (rows - (rows - 1) * unit)) + TINY
    of_unit = shares * (rows - 2 * (rows - 1) * unit)
    of_variance = (of_unit - lowest * of_unit.sum() - of_width * (of_unit @ unit)) / width
    scale = (rows - 1) / (2 * width * variance) * above
    ratio = near.value * scale
    gradient = ratio * (of_width / width + of_variance / variance) - near.gradient * scale
    return near.coverage * above - ratio, gradient


def build(options: Options) -> Penalty:
    """Return ξ² or |ξ|."""
    require(options.soft_rank)
    dependence = Dependence(options, least_spread=1e-3)

    def penalty(batch: Batch) -> Tensor:
        rows = len(batch.scores)
        if rows < 2:
            return batch.scores.sum() * 0
        value, pullback = dependence(batch, min(_NEIGHBOURS, -(-rows // _ROWS_PER_NEIGHBOUR)))
        if options.power == "squared":
            value, slope = value**2, 2 * value
        else:
            value, slope = abs(value), library(value).sign(value)
        return attach(batch.scores, value, lambda upstream: pullback(slope * upstream))

    return penalty
