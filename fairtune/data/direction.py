"""Which way a regression is favourable. It is never guessed."""

from dataclasses import replace
from typing import TypeVar

from fairtune.data.dataset import Rows
from fairtune.data.schema import Schema
from fairtune.metrics.outcomes import Outcomes
from fairtune.spec import StudySpec
from fairtune.types import Direction

Labelled = TypeVar("Labelled", Rows, Outcomes)


def with_direction(spec: StudySpec, schema: Schema) -> Schema:
    if spec.task.is_classification:
        return schema
    lower = spec.data.lower_is_favourable
    direction: Direction = "unknown" if lower is None else "lower" if lower else "higher"
    return replace(schema, task=replace(schema.task, direction=direction))


def turned(rows: Labelled, schema: Schema) -> Labelled:
    """Return rows whose labels are on the scale of the model's scores, where higher is better."""
    if schema.sign > 0:
        return rows
    assert rows.labels is not None
    return replace(rows, labels=-rows.labels, task=schema.task)


def direction_refusal(spec: StudySpec) -> str | None:
    """Return why a study can't be run without the direction that it does not give, if so.

    A gap between any two groups is the same whichever way is favourable.
    """
    if spec.task.is_classification or spec.data.lower_is_favourable is not None:
        return None
    kinds = [limit.kind for limit in spec.limits]
    depends = {
        "fairness.reference": any(one.reference for one in spec.fairness.each),
        **{f"the metric {kind.name}": kind.floor and kind.of_decisions for kind in kinds},
        "model.selection_rate": spec.model.selection_rate is not None,
    }
    if not (setting := next(filter(depends.__getitem__, depends), None)):
        return None
    return (
        f"With {setting}, the result depends on whether a person wants a high or a low "
        f"{spec.data.target!r}, and that is never guessed. Set data.lower_is_favourable: true for "
        "a price or a risk, false for pay or a credit line."
    )
