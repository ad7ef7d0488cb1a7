"""What a feature does to a model's margin, other things equal: its partial dependence."""

from collections.abc import Container, Mapping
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
#: Of more than two categories, those with this share of the rows are compared.
_COMMON = 0.05


@dataclass(frozen=True)
class Effect:
    """The mean margin when every row is given each of some rising ``values``, or codes."""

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


def values_of(schema: Schema, features: Features, name: str) -> Floats:
    """Return a feature's numbers or codes, with NaN where it is missing."""
    if name in schema.numeric:
        return features.numbers[:, schema.numeric.index(name)]
    codes = features.codes[:, list(schema.categorical).index(name)]
    return np.where(codes < 0, np.nan, codes)


def effects(
    scorer: Scorer, schema: Schema, features: Features, names: Container[str]
) -> dict[str, Effect]:
    """Return the effect of each of ``names`` that varies among ``features``."""
    columns = [*schema.numeric, *schema.categorical]
    count = int(np.clip(_BUDGET // (len(_QUANTILES) * max(len(schema.numeric), 1)), *_ROWS))
    sample = features.take(np.random.default_rng(0).permutation(len(features))[:count])
    spread, found = float(scorer.margins(sample).std()), {}
    for column, name in ((i, name) for i, name in enumerate(columns) if name in names):
        is_ordered = name in schema.numeric or name in schema.two_valued
        values = (_grid if is_ordered else _common)(values_of(schema, features, name))
        if len(values) > 1:
            rows, numbers = (
                sample.take(np.tile(np.arange(len(sample)), len(values))),
                schema.numeric,
            )
            cells = (
                rows.numbers.T[column] if name in numbers else rows.codes.T[column - len(numbers)]
            )
            cells[:] = np.repeat(values, len(sample))
            margins = scorer.margins(rows).reshape(len(values), -1).mean(axis=1)
            found[name] = Effect(np.asarray(values, np.float64), margins, spread)
    return found


def _common(codes: Floats) -> Floats:
    values, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    return np.asarray(values[counts >= _COMMON * len(codes)])


def _grid(values: Floats) -> Floats:
    known = values[~np.isnan(values)]
    if not len(known):
        return known
    usual = np.unique(np.quantile(known, _QUANTILES, method="nearest"))
    return usual if len(usual) > 1 else np.unique([known.min(), known.max()])


def plain_directions(scorer: Scorer, schema: Schema, features: Features) -> dict[str, int]:
    """Return 1 or −1 for each number, or pair of categories, whose effect is plainly one way."""
    found = effects(scorer, schema, features, {*schema.numeric, *schema.two_valued})
    return {name: effect.direction for name, effect in found.items() if effect.direction}


def reversed_effects(
    scorer: Scorer, schema: Schema, features: Features, directions: Mapping[str, int]
) -> dict[str, int]:
    """Return those of the baseline's ``directions`` that a model turns round."""
    found = effects(scorer, schema, features, directions)
    return {name: directions[name] for name in found if found[name].runs_against(directions[name])}


def swapped_categories(
    baseline: Scorer, scorer: Scorer, schema: Schema, features: Features
) -> list[str]:
    """Return the columns in which a model ranks the baseline's best category below its worst."""
    before, after = (
        effects(one, schema, features, schema.categorical) for one in (baseline, scorer)
    )
    return [
        name
        for (name, old), new in zip(before.items(), after.values(), strict=True)
        if np.ptp(old.margins) > _PLAIN_SIZE * old.spread
        if new.margins[old.margins.argmin()] - new.margins[old.margins.argmax()]
        > _TURNED_SIZE * new.spread
    ]
