"""Explaining a delivered model on a table of new rows."""

from dataclasses import dataclass

import numpy as np

from fairtune.data.checks.placeholders import unexplained_placeholder
from fairtune.data.dataset import Features, Rows
from fairtune.data.direction import turned
from fairtune.errors import InputError
from fairtune.explanation.result import explain_rows
from fairtune.models.saved import SavedModel
from fairtune.results.explanation import ExplainedModel
from fairtune.serving.new_population import columns_read, people_of
from fairtune.serving.new_rows import NewRows
from fairtune.serving.predicting import PredictionCounts
from fairtune.serving.tested_on import Terms
from fairtune.spec.section import name_key
from fairtune.tables import text
from fairtune.tables.numbers import parse_numbers
from fairtune.tables.table import Table
from fairtune.types import Floats

FORMAT = 1
#: How many rows may be scored for the shares of the gap: far more than in a study's report.
_BUDGET = 1_000_000


@dataclass(frozen=True)
class Rivals:
    """What a model is set beside. The study's own incumbent need not be named."""

    baseline: SavedModel | None = None
    incumbent: str | None = None
    lower_is_favourable: bool = False


def explain_table(model: SavedModel, terms: Terms, data: NewRows, rivals: Rivals) -> ExplainedModel:
    baseline = rivals.baseline
    _check(model, baseline)
    wanted = [*columns_read(terms), *filter(None, [rivals.incumbent])]
    table = data.table(model.schema, terms.spec.data, wanted)
    people = people_of([table], terms, model.schema)
    incumbent = _incumbent(table, terms, rivals)
    features, warnings = _features(model, data)
    assert people.labels is not None
    rows = Rows(
        people.task, features, people.labels, people.sensitive, people.weights, None, incumbent
    )
    theirs = _features(baseline, data)[0] if baseline else None
    found = explain_rows(
        model, turned(rows, model.schema), baseline, baseline_features=theirs, budget=_BUDGET
    )
    shown_only = {name for name, known in terms.known.items() if not any(known.in_target)}
    for name in terms.spec.data.sensitive:
        if name not in (*found.attributes, *shown_only):
            raise InputError(
                f"{table.source.name} has fewer than two of the model's groups of {name!r}, so "
                "there is no gap to explain. Check their spelling, or use other rows."
            )
    for attribute in people.sensitive:
        known = terms.known.get(attribute.name)
        if known and (new := attribute.groups[len(known.groups) :]):
            table.source.warn(
                f"The study had no group {text.listing(new)} of {attribute.name!r}, so the gap is "
                "taken among the others."
            )
    return ExplainedModel(
        **dict(found),
        format=FORMAT,
        study=model.provenance.study,
        fingerprint=model.fingerprint,
        warnings=list(dict.fromkeys([*model.doubts, *table.source.warnings, *warnings])),
    )


def _check(model: SavedModel, baseline: SavedModel | None) -> None:
    if any(one.schema.image for one in (model, baseline) if one):
        raise InputError("An image model has no columns to explain. Use `fairtune audit`.")
    if baseline and baseline.schema.sign != model.schema.sign:
        raise InputError(
            "Lower is favourable for only one of the two models, so they can't be compared. "
            "Choose another `baseline`."
        )
    if baseline and baseline.schema.labels != model.schema.labels:
        raise InputError(
            "The two models do not predict the same labels, so they can't be compared. "
            "Choose another `baseline`."
        )


def _features(model: SavedModel, data: NewRows) -> tuple[Features, list[str]]:
    counts, parts = PredictionCounts(model), []
    for features, notes in data.features(model.schema):
        counts.add(features, 0, notes)
        parts.append(features)
    return Features.joined(parts), counts.warnings()


def _incumbent(table: Table, terms: Terms, rivals: Rivals) -> Floats | None:
    """Return its scores, with the higher more favourable."""
    own = terms.spec.data.incumbent
    name = rivals.incumbent or own
    if name is None or not table.find(name):
        if rivals.incumbent or rivals.lower_is_favourable:
            raise InputError(f"Name a column of {table.source.name} as the `incumbent`.")
        return None
    if refusal := unexplained_placeholder(table, name, "score"):
        raise InputError(refusal)
    scores = parse_numbers(table.column(name), table.options.decimal)
    if unscored := int((~np.isfinite(scores)).sum()):
        table.source.warn(f"The incumbent has no score in {text.counted(unscored)}.")
    data, is_own = terms.spec.data, name_key(name) == name_key(own or "")
    is_turned = data.incumbent_lower_is_favourable if is_own else data.lower_is_favourable
    sign = -1 if is_turned or rivals.lower_is_favourable else 1
    return np.where(np.isfinite(scores), sign * scores, np.nan)
