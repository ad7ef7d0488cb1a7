"""How often workers report, and how long a silent one is waited for."""

import math
import os
from dataclasses import dataclass

from fairtune.errors import InputError


@dataclass(frozen=True)
class Timing:
    """Both in seconds."""

    heartbeat: float = 2.0
    stale_after: float = 45.0

    @classmethod
    def from_environment(cls) -> "Timing":
        timing = cls(
            _seconds("FAIRTUNE_HEARTBEAT", cls.heartbeat),
            _seconds("FAIRTUNE_STALE_AFTER", cls.stale_after),
        )
        if timing.stale_after < 2 * timing.heartbeat:
            raise InputError(
                f"FAIRTUNE_STALE_AFTER ({timing.stale_after:g} s) must be at least twice "
                f"FAIRTUNE_HEARTBEAT ({timing.heartbeat:g} s), or live workers would be taken "
                "for dead. Raise the first or lower the second."
            )
        return timing


def _seconds(variable: str, default: float) -> float:
    text = os.environ.get(variable)
    try:
        seconds = float(text or default)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 86_400:
        raise InputError(f"{variable} is {text!r}. Set it to a number of seconds, up to a day.")
    return seconds
