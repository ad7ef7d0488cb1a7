"""Putting a chart's labels where they cover the least, even on a phone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

#: Across and down, in percent of the plot.
Spot = tuple[float, float]

#: In pixels: the narrowest plot, and generous sizes for a label's letters.
_NARROWEST, _LETTER, _LINE = 230, 7.2, 16
#: Where a label may go: the anchor of its text, and its offset across and down.
_SIDES = {
    "beside": (("start", 6, 0), ("end", -6, 0)),
    "above": (("end", -2, -9), ("start", 2, -9), ("end", -2, 10), ("start", 2, 10)),
    "around": (
        ("start", 11, 0),
        ("end", -11, 0),
        ("middle", 0, -16),
        ("middle", 0, 17),
        *((side, x, y) for y in (-14, 14, -30, 30) for side, x in (("start", 6), ("end", -6))),
    ),
}


@dataclass(frozen=True)
class Label:
    text: str
    #: The places that it may point at, the preferred one first.
    spots: Sequence[Spot]
    sides: Literal["around", "beside", "above"] = "around"


@dataclass(frozen=True)
class Placed:
    text: str
    spot: Spot
    anchor: str
    dx: int
    dy: int

    def box(self, width: float, height: float) -> tuple[float, float, float, float]:
        """Return the left, top, right and bottom, in pixels of a plot of this size."""
        length = _LETTER * len(self.text)
        left = self.spot[0] * width / 100 + self.dx
        left -= length * {"start": 0, "middle": 0.5, "end": 1}[self.anchor]
        top = self.spot[1] * height / 100 + self.dy - _LINE / 2
        return left, top, left + length, top + _LINE


def along(corners: Sequence[Spot]) -> list[Spot]:
    """Return spots all along a line, close enough together that a label can't slip between."""
    spots = list(corners[:1])
    for start, end in pairwise(corners):
        steps = math.ceil(math.dist(start, end) / 5)
        (x, y), across, down = start, end[0] - start[0], end[1] - start[1]
        spots += [(x + across * i / steps, y + down * i / steps) for i in range(1, steps + 1)]
    return spots


def place(labels: Sequence[Label], taken: Sequence[Spot], height: int) -> list[Placed]:
    """Place each label in turn: inside the plot, off the other labels, and over few marks."""
    placed: list[Placed] = []
    for label in sorted(labels, key=lambda label: label.sides != "around"):
        placed.append(min(_options(label), key=lambda one: _harm(one, placed, taken, height)))
    return placed


def _options(label: Label) -> Iterator[Placed]:
    for spot in label.spots:
        for side in _SIDES[label.sides]:
            yield Placed(label.text, spot, *side)


def _harm(option: Placed, placed: Sequence[Placed], taken: Sequence[Spot], height: int) -> float:
    harm = 0.0
    for width in (_NARROWEST, 2 * _NARROWEST):
        left, top, right, bottom = option.box(width, height)
        harm += 1e6 * (left < 0 or right > width + 8 or top < -8 or bottom > height)
        for other in placed:
            x0, y0, x1, y1 = other.box(width, height)
            harm += 1e4 * (left < x1 and x0 < right and top < y1 and y0 < bottom)
        harm += sum(
            left - 3 < x * width / 100 < right + 3 and top - 2 < y * height / 100 < bottom + 2
            for x, y in taken
        )
    return harm + (abs(option.dy) > 20) * 6
