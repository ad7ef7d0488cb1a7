"""Exact intervals and tests for two rates from few rows (Fay, Proschan and Brittain, 2015).

Each rate has a beta distribution for either end of its Clopper–Pearson interval. Bounds of a ratio
are quantiles of the ratio of two of those, and the test that they imply is Fisher's.
"""

import numpy as np
from scipy.special import betainc, betaincinv, ndtr

from fairtune.bounds.proportions import Pairs, least_holding
from fairtune.types import Bools, Floats

#: With fewer rows than this selected, or passed over, in either group, the score test is rough.
_FEW = 5
#: A beta distribution with this in place of 0 lies wholly at one end.
_TINY = 1e-9
_NODES = np.linspace(-6, 6, 97)[:, None]
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


def is_rough(rates: Floats, sizes: Floats) -> Bools:
    return np.asarray(np.minimum(rates, 1 - rates) * sizes < _FEW - _TINY)


def has_small_count(pairs: Pairs) -> Bools:
    return is_rough(pairs.low, pairs.low_size) | is_rough(pairs.high, pairs.high_size)


def rate_lower(rates: Floats, sizes: Floats, alpha: float) -> Floats:
    """Return Clopper and Pearson's one-sided lower bounds."""
    return np.asarray(betaincinv(rates * sizes + _TINY, (1 - rates) * sizes + 1, alpha))


class _RatioAtLeast:
    """The distribution of the first rate's lower end over the second's upper end."""

    def __init__(self, pairs: Pairs) -> None:
        low = np.maximum(pairs.low - pairs.low_slack, 0)
        high = np.minimum(pairs.high + pairs.high_slack, 1)
        above = np.array([low * pairs.low_size + _TINY, (1 - low) * pairs.low_size + 1])
        below = np.array([high * pairs.high_size + 1, (1 - high) * pairs.high_size + _TINY])
        # Integrate over the narrower of the two, along which the other's tail is smooth.
        spreads = [b / (a * (a + b)) for a, b in (above, below)]
        self._over_below = (spreads[1] <= spreads[0]) & (low > 0)
        self._nodes = betaincinv(*np.where(self._over_below, below, above), ndtr(_NODES))
        self._other = np.where(self._over_below, above, below)

    def chance_under(self, ratios: Floats) -> Floats:
        ratios = ratios[..., None, :]
        ends = np.where(self._over_below, self._nodes * ratios, self._nodes / ratios)
        under = betainc(*self._other, np.minimum(ends, 1))
        return np.asarray((_WEIGHTS * np.where(self._over_below, under, 1 - under)).sum(axis=-2))


def ratio_lower(pairs: Pairs, alpha: float) -> Floats:
    """Return one-sided lower bounds for low / high, each wrong with at most ``alpha``."""
    ratio = _RatioAtLeast(pairs)
    ends = least_holding(lambda x: ratio.chance_under(1 / x - 1) < alpha, len(pairs), 18, 1)
    return 1 / ends - 1


def ratio_upper(pairs: Pairs, alpha: float) -> Floats:
    with np.errstate(divide="ignore"):
        return 1 / ratio_lower(pairs.swapped(), alpha)


def equality_p_values(pairs: Pairs) -> Floats:
    """Return twice the smaller one-sided p-value of Fisher's test."""
    ones = np.ones(len(pairs))
    sides = (_RatioAtLeast(one).chance_under(ones) for one in (pairs, pairs.swapped()))
    return np.asarray(np.minimum(2 * np.minimum(*sides), 1))
