"""The main features' effects: partial dependence, for numbers and categories."""

from collections.abc import Mapping, Sequence

import numpy as np

from fairtune.explanation.scored import Scored
from fairtune.results.explanation import FeatureEffect, ModelRole
from fairtune.types import Floats, Ints

_ROWS = 120
_QUANTILES = np.linspace(0.02, 0.98, 13)
_MOST_CATEGORIES = 8


def _values(scored: Scored, name: str, weights: Floats) -> list[float] | list[str]:
    """Return some usual values of a number, or the commonest categories."""
    schema = scored.model.schema
    if name in schema.categorical:
        codes = scored.features.codes[:, list(schema.categorical).index(name)]
        totals = np.bincount(codes + 1, weights)[1:]
        commonest = np.argsort(-totals, kind="stable")[:_MOST_CATEGORIES]
        return [schema.categorical[name][code] for code in np.sort(commonest) if totals[code]]
    numbers = scored.features.numbers[:, schema.numeric.index(name)]
    if not (known := ~np.isnan(numbers) & (weights > 0)).any():
        return list[float]()
    usual = np.quantile(numbers[known], _QUANTILES, weights=weights[known], method="inverted_cdf")
    if usual[0] == usual[-1]:
        usual = np.array([numbers[known].min(), numbers[known].max()])
    return [float(str(value)) for value in np.unique(usual.astype(np.float32))]


def _changes(
    scored: Scored, name: str, values: Sequence[float | str], rows: Ints
) -> list[float] | None:
    """Return nothing for a model that lacks the feature, or reads it as another kind."""
    schema = scored.model.schema
    if name not in (schema.categorical if isinstance(values[0], str) else schema.numeric):
        return None
    if known := schema.categorical.get(name):
        values = [known.index(value) if value in known else -1 for value in values]
    cells = scored.cells(np.tile(rows, len(values)))
    if special := schema.special.get(name):
        places = [special.codes.index(one) + 1 if one in special.codes else 0 for one in values]
        values = [np.nan if place else one for place, one in zip(places, values, strict=True)]
        cells[:, len(schema.numeric) + schema.companion_of(name)] = np.repeat(places, len(rows))
    cells[:, schema.columns.index(name)] = np.repeat(values, len(rows))
    means = scored.log_odds_of(cells).reshape(len(values), -1).mean(axis=1)
    return list((means - scored.log_odds[rows].mean()).tolist())


def effects_of(
    models: Mapping[ModelRole, Scored], weights: Floats, names: Sequence[str]
) -> list[FeatureEffect]:
    """Return the effects of those of the first model's features ``names`` that vary."""
    rows = np.random.default_rng(0).choice(len(weights), _ROWS, p=weights / weights.sum())
    schema, effects = models["model"].model.schema, []
    for name in names:
        values = _values(models["model"], name, weights)
        codes = list(schema.special[name].codes) if name in schema.special else []
        if not values or len(values) + len(codes) < 2:
            continue
        every: list[float | str] = [*values, *codes]
        found = {role: _changes(one, name, every, rows) for role, one in models.items()}
        changes = {role: line for role, line in found.items() if line}
        is_category, is_date = name in schema.categorical, name in schema.dates
        effects.append(
            FeatureEffect(
                feature=name,
                kind="category" if is_category else "date" if is_date else "number",
                values=values,
                changes={role: line[: len(values)] for role, line in changes.items()},
                codes=codes,
                code_changes={role: line[len(values) :] for role, line in changes.items() if codes},
            )
        )
    return effects
