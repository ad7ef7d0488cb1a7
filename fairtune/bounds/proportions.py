"""Score tests and bounds for two rates (Miettinen and Nurminen, 1985), for many pairs at once.

A bound is the furthest value that the test can't reject. The test takes its variance at the most
likely rates under the value being tested, which keeps it honest at rates near 0 and 1.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from fairtune.types import Bools, Floats, Ints

_PRECISION_BITS = 36


def z_score(alpha: float) -> float:
    """Return the normal quantile that leaves ``alpha`` above it."""
    return -float(ndtri(alpha))


@dataclass(frozen=True)
class Pairs:
    """Rates and effective sizes of p ordered pairs of groups. Every array is (p,).

    Differences are high − low and ratios low / high, whichever rate is in fact the higher.
    """

    low: Floats
    low_size: Floats
    high: Floats
    high_size: Floats
    #: Between the two estimates, when the groups share clusters.
    correlation: Floats
    #: How far people whom the sample is known to lack could move each rate.
    low_slack: Floats | float = 0.0
    high_slack: Floats | float = 0.0

    def __len__(self) -> int:
        return len(self.low)

    def take(self, pairs: Ints | Bools) -> "Pairs":
        return Pairs(*(np.broadcast_to(one, len(self))[pairs] for one in vars(self).values()))

    def swapped(self) -> "Pairs":
        return Pairs(
            self.high,
            self.high_size,
            self.low,
            self.low_size,
            self.correlation,
            self.high_slack,
            self.low_slack,
        )

    def continuity(self) -> Floats:
        """Return the continuity correction: half a row of the smaller group."""
        return 0.5 / np.minimum(self.low_size, self.high_size)

    def error(self, low: Floats, high: Floats, ratio: Floats | float = 1.0) -> Floats:
        """Return the standard error of low − ratio · high if the true rates are as given."""
        first = np.sqrt(np.maximum(low * (1 - low), 0) / self.low_size)
        second = ratio * np.sqrt(np.maximum(high * (1 - high), 0) / self.high_size)
        size = self.low_size + self.high_size
        variance = first**2 + second**2 - 2 * self.correlation * first * second
        return np.asarray(np.sqrt(np.maximum(variance, 0) * size / (size - 1)))


def _difference_error(pairs: Pairs, difference: Floats) -> Floats:
    """Return the standard error at the most likely rates with ``difference``: a cubic's root."""
    share = pairs.low_size / pairs.high_size
    a = 1 + share
    b = -(a + pairs.high + share * pairs.low + difference * (share + 2)) / (3 * a)
    c = (difference * (difference + 2 * pairs.high + a) + pairs.high + share * pairs.low) / a
    d = -pairs.high * difference * (1 + difference) / a
    v = b * b * b - b * c / 2 + d / 2
    u = np.copysign(np.sqrt(np.maximum(b * b - c / 3, 1e-30)), v)
    high = 2 * u * np.cos((np.pi + np.arccos(np.minimum(v / (u * u * u), 1))) / 3) - b
    return pairs.error(high - difference, high)


def _ratio_error(pairs: Pairs, ratio: Floats) -> Floats:
    """Return the standard error at the most likely rates with ``ratio``: a quadratic's root."""
    low_count, high_count = pairs.low * pairs.low_size, pairs.high * pairs.high_size
    a = (pairs.low_size + pairs.high_size) * ratio
    b = (pairs.low_size + high_count) * ratio + pairs.high_size + low_count
    c = low_count + high_count
    high = 2 * c / (b + np.sqrt(np.maximum(b * b - 4 * a * c, 0)))
    return pairs.error(ratio * high, high, ratio)


def difference_below(pairs: Pairs, limit: Floats, alpha: float, *, corrected: bool = True) -> Bools:
    """Tell for each pair whether the test shows that high − low is below ``limit``."""
    room = limit - (pairs.high - pairs.low) - corrected * pairs.continuity()
    room -= pairs.low_slack + pairs.high_slack
    return np.asarray(room > z_score(alpha) * _difference_error(pairs, limit))


def ratio_above(pairs: Pairs, limit: Floats, alpha: float, *, corrected: bool = True) -> Bools:
    """Tell for each pair whether the test shows that low / high is above ``limit``."""
    room = pairs.low - limit * pairs.high - corrected * pairs.continuity()
    room -= pairs.low_slack + limit * pairs.high_slack
    return np.asarray(room > z_score(alpha) * _ratio_error(pairs, limit))


def least_holding(
    holds: Callable[[Floats], Bools],
    count: int,
    precision: int = _PRECISION_BITS,
    most_bits: int = 6,
) -> Floats:
    """Return, for each of ``count`` tests, the least x in (0, 1] from which it ``holds``.

    The answer errs upwards, and has ``precision`` bits. With few cheap tests the cost lies in the
    calls, so each tries many points, and settles up to ``most_bits``.
    """
    bits = min(6 if count <= 8 else 3 if count <= 128 else 1, most_bits)
    steps = np.arange(1, 2**bits)[:, None]
    end, width = np.ones(count), 1.0
    for _ in range(precision // bits):
        width /= 2**bits
        end = end - width * np.logical_and.accumulate(holds(end - width * steps)).sum(axis=0)
    return end


def difference_upper(pairs: Pairs, alpha: float, *, corrected: bool = True) -> Floats:
    """Return one-sided upper bounds for high − low, each wrong with probability ``alpha``."""

    def holds(x: Floats) -> Bools:
        return difference_below(pairs, 2 * x - 1, alpha, corrected=corrected)

    return 2 * least_holding(holds, len(pairs)) - 1


def ratio_lower(pairs: Pairs, alpha: float, *, corrected: bool = True) -> Floats:
    """Return one-sided lower bounds for low / high, each wrong with probability ``alpha``."""

    def holds(x: Floats) -> Bools:
        return ratio_above(pairs, 1 / x - 1, alpha, corrected=corrected)

    return 1 / least_holding(holds, len(pairs)) - 1


def ratio_upper(pairs: Pairs, alpha: float, *, corrected: bool = True) -> Floats:
    """Return one-sided upper bounds for low / high; infinite where the data sets none."""
    with np.errstate(divide="ignore"):
        return 1 / ratio_lower(pairs.swapped(), alpha, corrected=corrected)


def equality_p_values(pairs: Pairs) -> Floats:
    """Return two-sided p-values for equal rates (the N − 1 χ² test)."""
    size = pairs.low_size + pairs.high_size
    pooled = (pairs.low * pairs.low_size + pairs.high * pairs.high_size) / size
    error = np.maximum(pairs.error(pooled, pooled), 1e-300)
    apart = np.abs(pairs.high - pairs.low) - pairs.low_slack - pairs.high_slack
    return np.asarray(2 * ndtr(-np.maximum(apart, 0) / error))


def wilson(rates: Floats, sizes: Floats, alpha: float) -> tuple[Floats, Floats]:
    """Return the ends of Wilson's intervals for single rates, with ``alpha`` beyond each end."""
    pull = z_score(alpha) ** 2 / sizes
    centre = (rates + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * rates * (1 - rates) + pull**2 / 4) / (1 + pull)
    return np.clip(centre - reach, 0, rates), np.clip(centre + reach, rates, 1)
