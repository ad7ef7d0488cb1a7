"""The main features' effects as curves, from the partial dependence that steers the search."""

from collections.abc import Mapping, Sequence

import numpy as np

from fairtune.explanation.scored import Scored
from fairtune.models.effects import COMMON, Probe, usual_numbers
from fairtune.results.explanation import FeatureEffect, ModelRole

#: So many categories are shown, even if some of them are not common.
_CATEGORIES = 8


def _values(scored: Scored, name: str) -> list[float] | list[str]:
    """Return the usual values of a number, or the commonest categories."""
    schema = scored.model.schema
    if name in schema.categorical:
        codes = scored.features.codes[:, list(schema.categorical).index(name)]
        totals = np.bincount(codes + 1)[1:]
        count = max(_CATEGORIES, np.count_nonzero(totals >= COMMON * len(codes)))
        commonest = np.argsort(-totals, kind="stable")[:count]
        return [schema.categorical[name][code] for code in np.sort(commonest) if totals[code]]
    usual = usual_numbers(scored.features.numbers[:, schema.numeric.index(name)])
    return [float(str(value)) for value in usual.astype(np.float32)]


def _changes(scored: Scored, name: str, values: Sequence[float | str]) -> list[float] | None:
    """Return nothing for a model that lacks the feature, or reads it as another kind."""
    model, schema = scored.model, scored.model.schema
    if name not in (schema.categorical if isinstance(values[0], str) else schema.numeric):
        return None
    if known := schema.categorical.get(name):
        values = [known.index(value) if value in known else -1 for value in values]
    probe = Probe(schema, scored.features, {name: np.array(values, float)})
    changes = probe.effects(model.scorer)[name] - model.scorer.margins(probe.sample).mean()
    return list((changes * model.shown_link.scale).tolist())


def effects_of(models: Mapping[ModelRole, Scored], names: Sequence[str]) -> list[FeatureEffect]:
    """Return the effects of those of the first model's features ``names`` that vary."""
    schema, effects = models["model"].model.schema, []
    for name in names:
        values = _values(models["model"], name)
        codes = list(schema.special[name].codes) if name in schema.special else []
        if not values or len(values) + len(codes) < 2:
            continue
        every: list[float | str] = [*values, *codes]
        found = {role: _changes(one, name, every) for role, one in models.items()}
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
