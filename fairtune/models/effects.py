"""What a number does to a model's margin, other things equal: its partial dependence."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fairtune.data.dataset import Features
from fairtune.data.schema import Schema
from fairtune.models.protocol import Scorer
from fairtune.types import Floats

_QUANTILES = np.linspace(0.02, 0.98, 9)
#: The rows that are scored for all features together, and the fewest and most behind one curve.
_BUDGET, _ROWS = 15_000, (20, 200)
#: An effect is plain if it spans this many standard deviations of the margins, and if this share of
#: its movement goes one way.
_PLAIN_SIZE, _ONE_WAY = 0.15, 0.85
#: It has turned round if it runs the other way over this many, and over this share of its span.
_TURNED_SIZE, _TURNED_SHARE = 0.05, 0.6


@dataclass(frozen=True)
class Effect:
    """The mean margin when every row is given each of some rising ``values``."""

    values: Floats
    margins: Floats
    #: The standard deviation of the rows' own margins.
    spread: float

    @property
    def direction(self) -> int:
        """1 if the margin plainly rises, −1 if it plainly falls, and otherwise 0."""
        steps = np.diff(self.margins)
        sign = int(np.sign(steps.sum()))
        is_large = abs(steps.sum()) > _PLAIN_SIZE * self.spread
        return sign * bool(is_large and (sign * steps).clip(0).sum() >= _ONE_WAY * abs(steps).sum())

    def runs_against(self, direction: int) -> bool:
        along = direction * self.margins
        setback = (np.maximum.accumulate(along) - along).max()
        return bool(setback > max(_TURNED_SIZE * self.spread, _TURNED_SHARE * np.ptp(along)))


def effects(
    scorer: Scorer, schema: Schema, features: Features, only: Mapping[str, int] | None = None
) -> dict[str, Effect]:
    """Return the effect of each number that varies among ``features``, or ``only`` of some."""
    count = int(np.clip(_BUDGET // (len(_QUANTILES) * max(len(schema.numeric), 1)), *_ROWS))
    sample = features.take(np.random.default_rng(0).permutation(len(features))[:count])
    spread, found = float(scorer.margins(sample).std()), {}
    for column, name in enumerate(schema.numeric):
        values = _grid(features.numbers[:, column]) if only is None or name in only else ()
        if len(values) > 1:
            rows = sample.take(np.tile(np.arange(len(sample)), len(values)))
            rows.numbers[:, column] = np.repeat(values, len(sample))
            margins = scorer.margins(rows).reshape(len(values), -1).mean(axis=1)
            found[name] = Effect(np.asarray(values, np.float64), margins, spread)
    return found


def _grid(values: Floats) -> Floats:
    known = values[~np.isnan(values)]
    if not len(known):
        return known
    usual = np.unique(np.quantile(known, _QUANTILES, method="nearest"))
    return usual if len(usual) > 1 else np.unique([known.min(), known.max()])


def plain_directions(scorer: Scorer, schema: Schema, features: Features) -> dict[str, int]:
    """Return 1 or −1 for each number whose effect is plainly one way."""
    found = effects(scorer, schema, features)
    return {name: effect.direction for name, effect in found.items() if effect.direction}


def reversed_effects(
    scorer: Scorer, schema: Schema, features: Features, directions: Mapping[str, int]
) -> dict[str, int]:
    """Return those of the baseline's ``directions`` that a model turns round."""
    found = effects(scorer, schema, features, directions)
    return {name: directions[name] for name in found if found[name].runs_against(directions[name])}
