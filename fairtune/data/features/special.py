"""Recognising special codes: numbers that stand for a state, such as "never late", not an amount.

A code is a whole number other than 0, and is known by how it stands apart from the other values.
"""

import re
from collections.abc import Sequence

import numpy as np

from fairtune.types import Floats, Ints

#: A column has at most this many codes at one end.
_MOST = 9
#: A value in this many rows is no accident.
_REPEATED = 5
#: A far code lies this many times the range of the other values beyond them.
_FAR = 3
#: Among fewer other values than this, a far one may be one more step of a coarse scale.
_FINE = 8
#: A spike has this many times the rows of each of its neighbours.
_SPIKE = 10
_NINES = re.compile(r"9+[6-9]")


def special_codes(values: Floats) -> list[float]:
    """Return the codes among a column's (n,) values, in rising order. Blanks are ignored.

    They are a few negative numbers set off below a count or an amount (-7, -8, -9), a value that
    recurs far beyond all others (365243), or a spike at negative nines (-9999).
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    distinct, left = distinct.astype(np.float64), np.ones(len(distinct), bool)
    while found := _next_codes(distinct[left], counts[left]):
        left &= ~np.isin(distinct, found)
    return [float(code) for code in distinct[~left]]


def unseen_codes(
    values: Floats, low: float, high: float, *, known: Sequence[float] = ()
) -> list[float]:
    """Return the likely codes among new values, where training's amounts lay from low to high.

    One row is enough. They are whole numbers outside that span: negative where no amount was,
    written in nines, or next to a ``known`` code.
    """
    outside = np.unique(values[(values < low) | (values > high)]).tolist()
    return [
        value
        for value in outside
        if value and not value % 1
        if value < 0 <= low
        or (abs(value) > _MOST and _is_nines(value))
        or any(abs(value - code) <= _MOST and (code < low) == (value < low) for code in known)
    ]


def _next_codes(values: Floats, counts: Ints) -> list[float]:
    """A code at one end can hide one at the other, so they are found a few at a time."""
    return (
        _far_above(values, counts)
        or [-code for code in _far_above(-values[::-1], counts[::-1])]
        or _spiking_nines(values, counts)
        or _below_a_count(values, counts, 0)
        or _below_a_count(values, counts, -1)
    )


def _are_whole(values: Floats) -> bool:
    return not (values % 1).any()


def _is_nines(value: float) -> bool:
    return not value % 1 and bool(_NINES.fullmatch(f"{abs(value):.0f}"))


def _far_above(values: Floats, counts: Ints) -> list[float]:
    for size in range(1, min(_MOST, len(values) - 2) + 1):
        rest, codes, rows = values[:-size], values[-size:], counts[-size:]
        if not (_are_whole(codes) and codes.all()):
            break
        if codes[0] - rest[-1] < _FAR * np.ptp(rest):
            continue
        recur = len(rest) >= _FINE and rows.min() >= _REPEATED
        if recur or all(map(_is_nines, codes)):
            return [float(code) for code in codes]
    return []


def _spiking_nines(values: Floats, counts: Ints) -> list[float]:
    """Real negative amounts may lie on both sides of such a code."""
    if len(values) < _FINE:
        return []
    return [
        float(values[place])
        for place in np.flatnonzero((values <= -99) & (counts >= _SPIKE))
        if set(f"{-values[place]:.1f}"[:-2]) == {"9"} and not values[place] % 1
        if counts[place] >= _SPIKE * np.median(counts[max(place - 4, 0) : place + 5])
    ]


def _below_a_count(values: Floats, counts: Ints, floor: int) -> list[float]:
    """Return the values below ``floor``, unless they continue the scale of the others."""
    size = int(np.searchsorted(values, floor))
    codes, rest = values[:size], values[size:]
    if not (0 < size <= _MOST and len(rest) > 1 and _are_whole(codes)):
        return []
    if counts[:size].max() < _REPEATED or (floor and not _are_whole(rest[rest < 0])):
        return []
    is_apart = True
    if _are_whole(rest) and rest[-1] < 2**53:
        steps = (rest[0] - codes[-1]) / np.gcd.reduce(np.diff(rest).astype(np.int64))
        is_apart = steps >= _FAR or bool(steps % 1)
    is_spike = len(rest) >= _FINE and counts[size - 1] >= _SPIKE * counts[size : size + 3].max()
    return [float(code) for code in codes] if is_apart or (size == 1 and is_spike) else []
