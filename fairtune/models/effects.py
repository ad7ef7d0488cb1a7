"""What a feature does to a model's margin, other things equal: its partial dependence."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fairtune.data.dataset import Features
from fairtune.data.schema import Schema
from fairtune.models.protocol import Scorer
from fairtune.types import Floats, Ints

_QUANTILES = np.linspace(0.02, 0.98, 13)
#: The rows that are scored for all features together, and the fewest and most behind one curve.
_BUDGET, _ROWS = 15_000, (20, 200)
#: An effect is plain if it spans this many standard deviations of the margins, and if this share of
#: its movement goes one way.
_PLAIN_SIZE, _ONE_WAY = 0.1, 2 / 3
#: It has turned round if it runs the other way over this many, and over this share of its span.
_TURNED_SIZE, _TURNED_SHARE = 0.05, 0.6
#: Of more than two categories, those with this share of the rows are compared.
COMMON = 0.05


class Probe:
    """A fixed sample of rows, copied once for each of some features' ``values``, or codes."""

    def __init__(self, schema: Schema, features: Features, values: Mapping[str, Floats]) -> None:
        count = int(np.clip(_BUDGET // (len(_QUANTILES) * max(len(schema.own_numbers), 1)), *_ROWS))
        self.sample = features.take(np.random.default_rng(0).permutation(len(features))[:count])
        self._values, size = values, len(self.sample)
        self.rows = self.sample.take(np.tile(np.arange(size), sum(map(len, values.values()))))
        start = 0
        for name, own in values.items():
            block = slice(start, start := start + size * len(own))
            if name in schema.special:
                is_code = own.astype(np.float32)[:, None] == np.array(
                    schema.special[name].codes, "f"
                )
                places = (is_code.argmax(axis=1) + 1) * is_code.any(axis=1)
                self.rows.codes[block, schema.companion_of(name)] = np.repeat(places, size)
                own = np.where(places, np.nan, own)
            if name in schema.numeric:
                self.rows.numbers[block, schema.numeric.index(name)] = np.repeat(own, size)
            else:
                self.rows.codes[block, list(schema.categorical).index(name)] = np.repeat(own, size)

    def by_feature(self, margins: Floats) -> dict[str, Floats]:
        """Return each feature's (values, sample) margins, given those of ``rows``."""
        ends = np.cumsum([len(own) for own in self._values.values()], dtype=int)
        blocks = np.split(margins.reshape(-1, len(self.sample)), ends)
        return dict(zip(self._values, blocks, strict=False))

    def means(self, margins: Floats) -> dict[str, Floats]:
        """Return each feature's mean margin at each of its values."""
        return {name: rows.mean(axis=1) for name, rows in self.by_feature(margins).items()}

    def effects(self, scorer: Scorer) -> dict[str, Floats]:
        return self.means(scorer.margins(self.rows)) if self._values else {}


@dataclass(frozen=True)
class PlainEffect:
    """An effect that goes one way: the mean margin rises along ``values``.

    They are a number's usual values, or a column's worst common category and then its best.
    """

    values: Floats
    margins: Floats
    #: 1 if the margin rises with a number and −1 if it falls; 0 for categories.
    direction: int


def plain_effects(scorer: Scorer, schema: Schema, features: Features) -> dict[str, PlainEffect]:
    """Return the features whose effect among these rows is large, and plainly one way."""
    values = {
        name: usual_numbers(features.numbers[:, i]) for i, name in enumerate(schema.own_numbers)
    }
    for i, name in enumerate(schema.own_categories):
        values[name] = _common(features.codes[:, i], 0 if name in schema.two_valued else COMMON)
    probe = Probe(schema, features, {name: own for name, own in values.items() if len(own) > 1})
    found, effects = {}, probe.effects(scorer)
    least = _PLAIN_SIZE * float(scorer.margins(probe.sample).std()) if effects else 0.0
    for name, margins in effects.items():
        direction, order = 0, np.array([margins.argmin(), margins.argmax()])
        if name in schema.numeric:
            direction = 1 if margins[-1] > margins[0] else -1
            order = np.arange(len(margins))[::direction]
        steps = np.diff(margins[order])
        if steps.sum() > least and steps.clip(0).sum() >= _ONE_WAY * np.abs(steps).sum():
            found[name] = PlainEffect(values[name][order], margins[order], direction)
    return found


def reversed_effects(
    scorer: Scorer, schema: Schema, features: Features, plain: Mapping[str, PlainEffect]
) -> dict[str, int]:
    """Return the direction of each of another model's ``plain`` effects that this one turns."""
    if not plain:
        return {}
    probe = Probe(schema, features, {name: effect.values for name, effect in plain.items()})
    least = _TURNED_SIZE * float(scorer.margins(probe.sample).std())
    return {
        name: plain[name].direction
        for name, along in probe.effects(scorer).items()
        if (np.maximum.accumulate(along) - along).max() > max(least, _TURNED_SHARE * np.ptp(along))
    }


def _common(codes: Ints, share: float) -> Floats:
    values, counts = np.unique(codes[codes >= 0], return_counts=True)
    return np.asarray(values[counts >= share * len(codes)], np.float64)


def usual_numbers(values: Floats) -> Floats:
    """Return the rising values at which a number's effect is measured."""
    known: Floats = values[~np.isnan(values)].astype(np.float64)
    if not len(known):
        return known
    usual = np.unique(np.quantile(known, _QUANTILES, method="nearest"))
    return usual if len(usual) > 1 else np.unique([known.min(), known.max()])
