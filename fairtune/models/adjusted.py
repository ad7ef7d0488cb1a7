"""A family's model with points added for some features, which hold their directions."""

from dataclasses import dataclass

from fairtune.data.dataset import Features
from fairtune.models.protocol import Scorer
from fairtune.models.scorecard.shapes import FILE, Scorecard
from fairtune.types import Floats

POINTS = "points.json"


@dataclass(frozen=True)
class Adjusted:
    """See ``Scorer``."""

    scorer: Scorer
    points: Scorecard

    def margins(self, features: Features) -> Floats:
        return self.scorer.margins(features) + self.points.margins(features)

    def contributions(self, features: Features) -> Floats:
        return self.scorer.contributions(features) + self.points.contributions(features)

    def files(self) -> dict[str, bytes]:
        return self.scorer.files() | {POINTS: self.points.files()[FILE]}


def adjusted(scorer: Scorer, points: Scorecard | None) -> Scorer:
    """Return a model with the points added. A scorecard stays one table."""
    if points is None:
        return scorer
    return scorer.plus(points) if isinstance(scorer, Scorecard) else Adjusted(scorer, points)
