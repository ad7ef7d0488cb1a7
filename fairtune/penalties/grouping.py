"""The rows of a batch as weighted groups, in the form that the penalties compute with."""

from dataclasses import dataclass

from fairtune.penalties.arrays import (
    TINY,
    Array,
    library,
    lower,
    on_device,
    steps,
    sum_by,
    to_host,
    truncate,
    weigh,
)
from fairtune.penalties.protocol import Batch

#: A weight below this share of the mean weight is too small to define a distribution.
NEGLIGIBLE = 1e-4


@dataclass(frozen=True)
class Levels:
    """Evenly spaced values, in standard deviations, to which a continuous attribute is rounded."""

    count: int
    step: float


#: Close enough for a kernel or a distance on the attribute to be almost unchanged.
FINE = Levels(33, 0.25)
#: Few enough for each level to have a histogram of its own.
COARSE = Levels(5, 1.0)


@dataclass
class Grouping:
    """Who is in which group. A row that takes no part is in some group, with weight 0."""

    #: (n,) from 0 to ``count`` − 1.
    codes: Array
    #: (n,), or None when every weight is 1.
    weights: Array | None
    count: int
    #: (count,) the weight of each group.
    totals: Array
    #: (count,) where each group lies, if the groups are levels of a continuous attribute.
    positions: Array | None = None

    @property
    def shares(self) -> Array:
        """(count,) each group's share of the weight."""
        return self.totals / (self.totals.sum() + TINY)

    @property
    def pairs(self) -> Array:
        """(count, count) equal shares of 1 for the ordered pairs of distinct, present groups."""
        totals, floor = self.totals, 0.0
        if self.weights is not None:
            rows = sum_by(self.codes, library(totals).sign(self.weights), self.count)
            floor = rows * (NEGLIGIBLE * totals.sum() / (rows.sum() + TINY))
        present = library(totals).sign(totals) * (totals > floor)
        pairs = present[:, None] * present - library(totals).diag(present)
        return pairs / (pairs.sum() + TINY)

    def on_host(self) -> "Grouping":
        """Return the same groups in NumPy."""
        codes, weights, totals = to_host(self.codes), to_host(self.weights), to_host(self.totals)
        return Grouping(codes, weights, self.count, totals, to_host(self.positions))


def taking_part(batch: Batch) -> tuple[Array, Array | None]:
    """Return the (n,) attribute and weights, both 0 for the rows that take no part."""
    values = lower(batch.sensitive)
    weights = None if batch.weights is None else lower(batch.weights.double())
    xp = library(values)
    known = values >= 0 if batch.groups else xp.isfinite(values)
    if not on_device(values) and known.all():
        return values, weights
    if weights is None:
        weights = xp.ones_like(values, dtype=xp.float64)
    return xp.where(known, values, 0), weights * known


def group_rows(batch: Batch, levels: Levels = FINE) -> Grouping:
    """Return the batch's groups, which for a continuous attribute are the given levels."""
    values, weights = taking_part(batch)
    if batch.groups:
        return Grouping(values, weights, batch.groups, sum_by(values, weights, batch.groups))
    middle = (levels.count - 1) / 2
    places = _standardise(values, weights) / levels.step + middle
    codes = truncate(places.round().clip(0, levels.count - 1))
    positions = (steps(levels.count, values) - middle) * levels.step
    return Grouping(codes, weights, levels.count, sum_by(codes, weights, levels.count), positions)


def _standardise(values: Array, weights: Array | None) -> Array:
    total = (len(values) if weights is None else weights.sum()) + TINY
    centred = values - weigh(values, weights).sum() / total
    return centred / (weigh(centred**2, weights).sum() / total + TINY) ** 0.5
