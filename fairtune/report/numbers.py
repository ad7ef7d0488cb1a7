"""Figures as text. A missing figure is a dash, and none is rounded across a limit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal

MISSING = "–"
MINUS = "−"

Format = Callable[[float | None], str]


def _typeset(number: Decimal) -> str:
    return f"{number or abs(number):,f}".replace("-", MINUS)


def _decimal(value: float, factor: int = 1) -> Decimal:
    return Decimal(repr(float(value))) * factor


def fixed(
    value: float | None, places: int = 3, *, factor: int = 1, limit: float | None = None
) -> str:
    """Return ``value · factor``, with more ``places`` if it takes more to tell it from a limit."""
    if value is None:
        return MISSING
    number = _decimal(value, factor)
    shown = Decimal(f"{number:.{places}f}")
    if limit is not None:
        edge = _decimal(limit, factor)
        while shown.compare(edge) != number.compare(edge):
            places += 1
            shown = Decimal(f"{number:.{places}f}")
    return _typeset(shown)


def exact(value: float, factor: int = 1) -> str:
    """Return a figure that somebody chose, such as a limit, with all of its digits and no more."""
    return _typeset(_decimal(float(f"{value:.12g}"), factor).normalize())


def _places(value: float, digits: int) -> int:
    return max(digits - 1 - math.floor(math.log10(abs(value))), 0) if value else 0


def significant(value: float | None, digits: int = 3) -> str:
    """Return about ``digits`` digits, with an exponent only for extreme sizes."""
    if value is None:
        return MISSING
    if value and not 1e-6 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}".replace("-", MINUS)
    return fixed(value, _places(value, digits))


def raw(value: float | None, digits: int, limit: float | None = None) -> str:
    """Return a figure on the scale of the JSON: four places, or ``digits`` digits from 10 up."""
    if value is None:
        return "undefined"
    return significant(value, digits) if abs(value) >= 10 else fixed(value, 4, limit=limit)


def count(value: float | None) -> str:
    return fixed(value, 0)


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(value: float | None, places: int = 1) -> str:
    """Return a share as a percentage, which is 0 or 100 only if the share is."""
    if value is None:
        return MISSING
    step = 10.0**-places
    if 0 < value * 100 <= step / 2:
        return f"<{step:.{places}f}%"
    if 0 < 100 - value * 100 <= step / 2:
        return f">{100 - step:.{places}f}%"
    return f"{fixed(value, places, factor=100)}%"


def level(confidence: float) -> str:
    """Return a confidence level or another chosen share, such as ``97.5%``."""
    return f"{exact(confidence, 100)}%"


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else fixed(value, 3, limit=0.05)


def interval(ends: Sequence[float | None] | None, text: Format = fixed) -> str:
    """Return both ends of an interval, or nothing if there is none."""
    known = [end for end in ends or () if end is not None]
    return f"{text(min(known))} to {text(max(known))}" if len(known) == 2 else ""


def listing(names: Sequence[str], most: int = 6) -> str:
    """Return the first few ``names`` as part of a sentence."""
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most + 1 else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(name: object) -> str:
    """Return a column's or a group's name, set off from the sentence around it."""
    return f"“{name}”"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentences(*parts: str | None) -> str:
    return " ".join(filter(None, parts))


@dataclass(frozen=True)
class Unit:
    """How one kind of figure is written."""

    #: Decimal places; ``None`` gives ``digits`` significant digits.
    places: int | None
    factor: int = 1
    #: After a figure in a table, and in a sentence.
    short: str = ""
    long: str = ""
    digits: int = 3

    def bare(self, value: float | None, limit: float | None = None) -> str:
        if value is None or (self.places is None and limit is None):
            return significant(value, self.digits)
        places = _places(value, self.digits) if self.places is None else self.places
        return fixed(value, places, factor=self.factor, limit=limit)

    def text(self, value: float | None, limit: float | None = None) -> str:
        return MISSING if value is None else self.bare(value, limit) + self.short

    def defined(self, value: float | None, limit: float | None = None) -> str:
        return "undefined" if value is None else self.text(value, limit)

    def words(self, value: float | None, limit: float | None = None) -> str:
        return "undefined" if value is None else self.bare(value, limit) + self.long

    def span(self, ends: Sequence[float | None] | None, limit: float | None = None) -> str:
        """Return an interval with its unit, or nothing if there is none."""
        both = interval(ends, lambda end: self.bare(end, limit))
        return both and both + self.long.replace("percentage ", "")

    def tick(self, value: float) -> str:
        """Return a round figure, as on an axis."""
        return exact(value, self.factor) + (self.short if self.short == "%" else "")

    def chosen(self, value: float, *, long: bool = False) -> str:
        """Return a limit as it was given."""
        number = exact(value, self.factor)
        suffix = self.long if long else self.short
        return number + (suffix.removesuffix("s") if number == "1" else suffix)


POINTS = Unit(1, 100, " pts", " percentage points")
PERCENT = Unit(1, 100, "%", "%")
DECIMAL = Unit(3)
SMALL = Unit(4)
#: Payoffs may be near 1 or in thousands.
MONEY = Unit(None, long=" a row")
