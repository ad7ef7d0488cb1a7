"""What holding the baseline's directions costs a study that could not reach its aim."""

from collections.abc import Mapping

from fairtune.models.effects import PlainEffect, reversed_effects
from fairtune.models.problem import Problem
from fairtune.results.study import FreeModel
from fairtune.search.paths import SurveyedPath
from fairtune.spec.study import StudySpec


def free_model(
    spec: StudySpec,
    problem: Problem,
    path: SurveyedPath,
    held: Mapping[str, PlainEffect],
    aim: float,
) -> FreeModel | None:
    """Describe the first model of a free path that reaches the aim, if it turns an effect round."""
    point = next((one for one in path.points if one.gap(spec.target) <= aim), None)
    if point is None or point.value is None:
        return None
    rows = problem.schema, problem.validation.features
    turned = reversed_effects(path.models.at(point.step), *rows, held)
    if not turned:
        return None
    shown = {name: direction * problem.schema.sign for name, direction in turned.items()}
    return FreeModel(utility=point.utility, metric=point.value, reversed_effects=shown)
