"""The delivered model on all the rows of a large table that are new to it.

The test is made on the sample's holdout, which any worker has. Whoever has the table then streams
the rest. That can withdraw a confirmation and never give one, so the test keeps its confidence.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fairtune.auditing.withholding import withhold
from fairtune.data.dataset import Features
from fairtune.data.direction import turned
from fairtune.data.features.encoding import Notes, encode_columns
from fairtune.data.groups.limits import limit_on
from fairtune.data.population import PopulationReader
from fairtune.data.rest import HELD_OUT, NEW, SEEN, Rest
from fairtune.data.sampling.design import Design
from fairtune.data.sampling.drawing import draw_sample
from fairtune.data.usable import usable_rows
from fairtune.jobs import JobStorage
from fairtune.metrics import Outcomes, utility
from fairtune.models.saved import SavedModel
from fairtune.results.data import SampleSummary
from fairtune.results.study import StreamedHoldout, StudyResult
from fairtune.spec import StudySpec
from fairtune.study.alternatives import chosen
from fairtune.tables.table import Table
from fairtune.types import Floats, Ints


def with_streamed(
    storage: JobStorage, result: StudyResult, streamed: StreamedHoldout
) -> tuple[StudyResult, dict[str, bytes] | None]:
    """Return the result with what the rest shows, and the model's files if its verdict changes."""
    streamed = streamed.model_copy(
        update={"withdrawn": result.verdict == "confirmed" and not streamed.within}
    )
    result = result.model_copy(update={"streamed": streamed})
    if not streamed.withdrawn:
        return result, None
    result, files = chosen(storage, result, next(a.id for a in result.alternatives if a.delivered))
    alternatives = [one.model_copy(update={"confirmed": False}) for one in result.alternatives]
    return result.model_copy(update={"chosen_by_user": False, "alternatives": alternatives}), files


def have_same_figures(first: StreamedHoldout, second: StreamedHoldout) -> bool:
    was, now = (
        np.array([one.sample.of, one.utility, *one.limits], float) for one in (first, second)
    )
    return np.allclose(was, now, rtol=1e-9, atol=1e-6, equal_nan=True)


def stream_holdout(
    spec: StudySpec,
    model: SavedModel,
    rest: Rest,
    on_rows: Callable[[int], None] = lambda rows: None,
) -> StreamedHoldout:
    """Score every row that the model has not seen, and measure it on them.

    ``on_rows`` is told now and then how many rows have been scored.
    """
    schema, noted = model.schema, [Notes()]

    def encoded(table: Table) -> tuple[Features, Notes]:
        return encode_columns(schema, table, {name: table.column(name) for name in schema.columns})

    def side_and_decision(block: Table, start: int) -> Ints:
        on_rows(start)
        features, notes = encoded(block)
        noted[0] += notes
        return 2 * rest.sides(block, start) + model.selected(features, model.scores(features))

    design, columns = Design.of_study(spec), [*schema.columns, *filter(None, [rest.split.by])]
    table = draw_sample(rest.stream, design, mark=side_and_decision, columns=columns, seed=1)
    table = table.spelt_as(name for _, name in spec.data.roles())
    usable = usable_rows(spec, table, labelled_only=False)
    table, sample = usable.table, table.source.sample
    assert sample
    reader = replace(PopulationReader.of_study(spec), split_by=rest.split.by or False)
    people = replace(reader.read([table], usable.labels.values), task=schema.task.upright)
    sides, decisions = np.divmod(sample.marks[table.positions], 2)
    outcomes = turned(people.outcomes(model.scores(encoded(table)[0]), decisions == 1), schema)
    weights = _standing_in(outcomes, sample.strata[table.positions], sides)
    outcomes = replace(outcomes, weights=weights).take(np.isin(sides, (NEW, HELD_OUT)))
    limit, (withheld,) = limit_on(spec.fairness, outcomes.sensitive), withhold(outcomes)
    values = limit.values(outcomes)
    return StreamedHoldout(
        sample=SampleSummary(rows=len(outcomes.scores), of=outcomes.count(), size=sample.size),
        value=limit.joined(values),
        limits=values,
        within=limit.allows(limit.joined(values)),
        utility=utility(spec.utility, outcomes),
        groups=withheld.group_rows(outcomes, limit.confidence),
        warnings=noted[0].warnings(),
    )


def _standing_in(outcomes: Outcomes, strata: Ints, sides: Ints) -> Floats:
    """Let the sample's holdout stand in for the rows that trained, since both were drawn alike.

    Leaving those out would shift a group's mix of labels, and favour people with few rows.
    """
    weights = outcomes.row_weights()
    held, seen = (np.bincount(strata, weights * (sides == side)) for side in (HELD_OUT, SEEN))
    growth = 1 + np.divide(seen, held, out=np.zeros(len(held)), where=held > 0)
    return np.where(sides == HELD_OUT, weights * growth[strata], weights)
