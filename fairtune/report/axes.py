"""A chart's axis: its range, its ticks, and where a value lies on it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from fairtune.report.numbers import exact

_TICKS = 5
_PADDING = 0.04
#: The share of a logarithmic axis that is kept for 0.
_ZERO_ROOM = 0.14


def compact(value: float) -> str:
    """Return a round figure in few characters."""
    for size, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if 10 * size <= abs(value) < 1e13:
            return exact(value / size) + suffix
    return exact(value) if not value or 1e-5 <= abs(value) < 1e13 else f"{value:.3g}"


def _root(value: float) -> float:
    return math.copysign(math.sqrt(abs(value)), value)


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]
    log: bool = False
    #: Whether a logarithmic axis starts with a place of its own for 0.
    zero: bool = False
    #: Whether places follow the square root of the value.
    root: bool = False

    @property
    def caption(self) -> str:
        return self.title + ", log scale" * self.log + ", square-root scale" * self.root

    @classmethod
    def linear(
        cls, title: str, values: Iterable[float | None], text: Callable[[float], str] = compact
    ) -> Axis:
        """Return an axis that holds ``values``. Put 0 among them for one that starts there."""
        known = [value for value in values if value is not None] or [0.0, 1.0]
        low, high = min(known), max(known)
        span = high - low if high - low > 1e-9 * abs(high) else abs(high) or 1.0
        low, high = low - _PADDING * span, high + _PADDING * span
        decade = 10.0 ** math.floor(math.log10((high - low) / _TICKS))
        for multiple in (1, 2, 2.5, 5, 10, 20, 50):
            step = multiple * decade
            places = range(math.ceil(low / step), math.floor(high / step) + 1)
            ticks = tuple((i * step, text(i * step)) for i in places)
            if len(ticks) <= _TICKS + 1 and sum(len(label) + 2 for _, label in ticks) <= 34:
                break
        return cls(title, low, high, ticks)

    @classmethod
    def logarithmic(cls, title: str, values: Iterable[float | None]) -> Axis:
        """Return an axis in powers of ten, with a place for 0 if any of ``values`` is 0 or less."""
        known = [value for value in values if value is not None]
        powers = [math.log10(value) for value in known if value > 0] or [0.0]
        padding = max(_PADDING * (max(powers) - min(powers)), (1 - max(powers) + min(powers)) / 2)
        low, high = min(powers) - padding, max(powers) + padding
        multiples = (1, 2, 5) if high - low < 1.3 else (1, 3) if high - low < 2.2 else (1,)
        decades = range(math.floor(low), math.floor(high) + 1)
        marks = [
            m * 10.0**d for d in decades for m in multiples if low <= d + math.log10(m) <= high
        ]
        marks = marks[:: math.ceil((high - low) / (4 if low > -3 else 3))]
        zero = any(value <= 0 for value in known)
        axis = cls(title, low, high, (), log=True, zero=zero)
        marks = [0.0] * zero + [mark for mark in marks if not zero or axis.share(mark) > 0.18]
        return replace(axis, ticks=tuple((mark, compact(mark)) for mark in marks))

    @classmethod
    def square_root(cls, title: str, values: Iterable[float | None]) -> Axis:
        """Return an axis through 0 for a CvM, which grows about as the square of a gap."""
        span = cls.linear(title, [0.0, *(_root(value) for value in values if value is not None)])
        axis = cls(title, span.low, span.high, (), root=True)
        top = math.floor(2 * math.log10(span.high))
        marks = [0.0]
        for mark in (m * 10.0**d for d in range(top, top - 3, -1) for m in (5, 2, 1)):
            apart = all(abs(axis.share(mark) - axis.share(other)) > 0.2 for other in marks)
            if apart and _root(mark) <= span.high:
                marks.append(mark)
        return replace(axis, ticks=tuple((mark, compact(mark)) for mark in sorted(marks)))

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 1."""
        if not self.log:
            value = _root(value) if self.root else value
            return min(max((value - self.low) / (self.high - self.low), 0.0), 1.0)
        start = _ZERO_ROOM * self.zero
        if value < 10**self.low:
            near = _PADDING * self.zero
            return near + (start - near) * max(value, 0.0) / float(10**self.low)
        return min(start + (1 - start) * (math.log10(value) - self.low) / (self.high - self.low), 1)
