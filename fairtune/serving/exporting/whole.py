"""The ONNX file: raw columns in, the score and the decision out."""

import numpy as np
from onnx import TensorProto, helper

from fairtune.errors import InputError
from fairtune.family_names import label
from fairtune.files import to_json
from fairtune.models.graph import DOUBLE, ML, Encoded, Graph
from fairtune.models.incumbent import points_of
from fairtune.models.saved import SavedModel
from fairtune.models.scorecard.exporting import scorecard_margin
from fairtune.models.start import LEAST_AMOUNT, LEAST_PROBABILITY, IncumbentStart
from fairtune.serving.exporting.inputs import encoded, input_names
from fairtune.serving.split_points import own_scorer, start_of
from fairtune.tables import text
from fairtune.version import __version__

#: Old versions, so that old runtimes can read the file.
_OPSETS, _IR_VERSION = {"": 15, ML: 2}, 8


def _starting_margin(graph: Graph, start: IncumbentStart, features: Encoded) -> str:
    score = graph.filled(features.numbers[start.column], start.typical)
    if start.is_probability:
        score = graph.op("Clip", score, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        score = graph.op("Log", graph.op("Div", score, graph.op("Sub", 1.0, score)))
    elif start.is_amount:
        score = graph.op("Log", graph.op("Max", score, LEAST_AMOUNT))
    return graph.line(score, start.slope, start.intercept)


def _threshold(graph: Graph, model: SavedModel, features: Encoded) -> str | float:
    if not (own := model.own_thresholds):
        return float(model.shown_threshold)
    values = model.schema.categorical[own.column(model.schema)]
    table = np.full(len(values) + 1, model.threshold)  # the last is for a missing or unseen value
    table[list(own.segments.codes)] = own.values
    found = graph.looked_up(model.shown(table), features.codes[own.segments.column])
    return graph.op("Squeeze", found, np.array([1]))


def _metadata(model: SavedModel) -> dict[str, str]:
    """Names are plain text, and the rest is JSON."""
    provenance, schema, profile = model.provenance, model.schema, model.profile
    documents = {
        "target": provenance.target.to_json() if provenance.target else None,
        "groups": [one.to_json() for one in profile.attributes] if profile else None,
        "cautions": [caution.to_json() for caution in model.cautions],
        "threshold": model.shown_threshold,
        "select_within": model.own_thresholds and model.own_thresholds.to_json(schema),
        "lower_is_favourable": None if schema.task.direction == "unknown" else schema.sign < 0,
        "special": {name: one.codes for name, one in schema.special.items()},
        "labels": schema.labels,
        "inputs": input_names(schema),
        "dates": list(schema.dates),
    }
    return {
        "study": provenance.study or "",
        "verdict": provenance.verdict or "",
        "fingerprint": model.fingerprint,
        "family": model.family,
        "task": schema.task.kind,
        "loss": schema.task.name,
        **{key: to_json(value, indent=None) for key, value in documents.items()},
    }


def onnx_file(model: SavedModel) -> bytes:
    graph, schema = Graph(), model.schema
    features = encoded(graph, schema)
    margin = model.kind.export(graph, own_scorer(model), schema, features)
    if margin is None:
        raise InputError(
            f"This {label(model.family)} model can't be exported, because its family has no form "
            "in ONNX. Score with `fairtune predict`."
        )
    if points := points_of(model.scorer):
        margin = graph.op("Add", margin, scorecard_margin(graph, points, features))
    if start := start_of(model):
        margin = graph.op("Add", margin, _starting_margin(graph, start, features))
    score = graph.line(margin, model.shown_link.scale, model.shown_link.centre)
    score = schema.task.exported(graph, score)
    graph.op("Squeeze", score, np.array([1]), output="score")
    beyond = "Greater" if schema.sign > 0 else "Less"
    graph.op(beyond, "score", _threshold(graph, model, features), output="selected")

    inputs = [
        helper.make_tensor_value_info(
            name,
            TensorProto.STRING if column in schema.categorical else DOUBLE,
            ["rows", schema.vectors.get(column, 1)],
        )
        for column, name in input_names(schema).items()
    ]
    outputs = [
        helper.make_tensor_value_info(name, kind, ["rows"])
        for name, kind in (("score", DOUBLE), ("selected", TensorProto.BOOL))
    ]
    whole = helper.make_model(
        helper.make_graph(graph.nodes, "fairtune", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="fairtune",
        producer_version=__version__,
    )
    helper.set_model_props(whole, _metadata(model))
    return bytes(whole.SerializeToString())


def warnings_for(model: SavedModel) -> list[str]:
    """Return what the caller of this model's graph must do, or would not expect."""
    schema = model.schema
    warnings = [
        f"The input for the column {column!r} is named {name!r}, because an output has its name."
        for column, name in input_names(schema).items()
        if column != name
    ]
    if schema.sign < 0:
        warnings.append("Lower is favourable, so a row is selected below the threshold.")
    if schema.dates:
        warnings.append(f"Give {text.listing(list(schema.dates))} as days since 1899-12-30.")
    if schema.percent:
        warnings.append(f"Give {text.listing(schema.percent)} in percent: 12% is 12.")
    return warnings
