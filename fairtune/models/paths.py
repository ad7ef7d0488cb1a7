"""The models on the line from a baseline to a run that continued from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from fairtune.data.dataset import Features
from fairtune.models.incumbent import Corrected, correction_of
from fairtune.models.protocol import Family, Scorer
from fairtune.types import Floats


@dataclass(frozen=True)
class ModelPath:
    """A *mix* of 0 is the baseline and 1 the run's own model. Beyond 1 the line goes on."""

    family: Family
    baseline: Scorer
    end: Scorer

    def at(self, mix: float) -> Scorer:
        """Return one ordinary model."""
        mixed = self.family.mixed(correction_of(self.baseline), correction_of(self.end), mix)
        return Corrected(self.end.start, mixed) if isinstance(self.end, Corrected) else mixed

    def margins(
        self, features: Features, ends: tuple[Floats, Floats] | None = None
    ) -> Callable[[float], Floats]:
        """Return some rows' margins as a function of the mix. The last digits may differ.

        ``ends`` are those at 0 and at 1, if they are known.
        """
        if not self.family.mixes_margins:
            return cache(lambda mix: self.at(mix).margins(features))
        start, end = ends or (self.baseline.margins(features), self.end.margins(features))
        return lambda mix: start + mix * (end - start)
