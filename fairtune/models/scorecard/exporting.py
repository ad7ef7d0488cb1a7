"""A scorecard's margin in ONNX."""

import numpy as np

from fairtune.models.graph import Encoded, Graph
from fairtune.models.scorecard.shapes import Scorecard
from fairtune.types import Floats


def _shape(graph: Graph, value: str, knots: Floats, points: Floats) -> str:
    """Add up the rise of each piece, as far as a value has gone along it."""
    known = np.asarray(points[0])
    if len(knots) == 1:
        return graph.op("Where", graph.op("IsNaN", value), points[-1], known)
    along = graph.ramps(value, knots[:-1], 1 / np.diff(knots), 0.0, 1.0)
    rise = graph.op("MatMul", along, np.diff(points[:-1])[:, None])
    return graph.op("Where", graph.op("IsNaN", value), points[-1], graph.op("Add", rise, known))


def scorecard_margin(graph: Graph, card: Scorecard, features: Encoded) -> str:
    numbers = zip(features.numbers, card.knots, card.points, strict=False)
    categories = zip(features.codes, card.points[len(card.knots) :], strict=True)
    parts = [
        *(_shape(graph, value, knots.astype(float), points) for value, knots, points in numbers),
        *(graph.looked_up(points[:, None], codes) for codes, points in categories),
    ]
    return graph.op("Add", graph.total(parts), float(card.offset))
