"""The multilayer perceptron's margin in ONNX, in doubles as ``NetworkScorer`` works."""

import numpy as np
import torch
from torch import Tensor, nn

from fairtune.data.schema import Schema
from fairtune.models.graph import DOUBLE, Encoded, Graph
from fairtune.models.networks.encoding import TableEncoder
from fairtune.models.networks.network import NetworkScorer
from fairtune.types import Floats


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().to("cpu", torch.float64).numpy()


def _from_numbers(graph: Graph, encoder: TableEncoder, features: Encoded, weights: Floats) -> str:
    """Return what the ramps and the flags of missing numbers add to the first layer."""
    numbers, reach = graph.op("Concat", *features.numbers, axis=1), float(encoder.reach)
    typical = _array(encoder.typical_numbers[len(encoder.typical_numbers) // 2])
    spread = graph.columns(graph.filled(numbers, typical), encoder.ramp_column.numpy(force=True))
    middles, slopes = _array(encoder.ramp_middle).T, _array(encoder.ramp_slope).T
    inputs = [graph.ramps(spread, middles, slopes, -reach, reach)]
    if len(encoder.gappy):
        gappy = graph.columns(numbers, encoder.gappy.numpy(force=True))
        inputs.append(graph.op("Cast", graph.op("IsNaN", gappy), to=DOUBLE))
    return graph.op("MatMul", graph.op("Concat", *inputs, axis=1), weights)


def _category_tables(encoder: TableEncoder, schema: Schema, weights: Floats) -> dict[int, Floats]:
    """Return what each category adds to the first layer, by column. Missing comes last."""
    codes = [np.array([*range(len(known)), -1]) for known in schema.categorical.values()]
    embedded, tables = _array(encoder.embedding.weight), {}
    for column, start in zip(encoder.narrow.tolist(), encoder.narrow_start.tolist(), strict=True):
        tables[column] = weights[codes[column] + start]
    width = embedded.shape[1]
    blocks = weights[len(weights) - len(encoder.wide) * width :].reshape(
        -1, width, weights.shape[1]
    )
    for column, start, block in zip(
        encoder.wide.tolist(), encoder.wide_start.tolist(), blocks, strict=True
    ):
        tables[column] = embedded[codes[column] + start] @ block
    return tables


def mlp_margin(graph: Graph, scorer: NetworkScorer, schema: Schema, features: Encoded) -> str:
    encoder = scorer.network.encoder
    assert isinstance(encoder, TableEncoder)
    first, *others = (one for one in scorer.network.body.children() if isinstance(one, nn.Linear))
    of_numbers, of_codes = np.split(
        _array(first.weight).T, [len(encoder.ramp_column) + len(encoder.gappy)]
    )
    parts = [
        graph.looked_up(table, features.codes[column])
        for column, table in _category_tables(encoder, schema, of_codes).items()
    ]
    if features.numbers:
        parts.append(_from_numbers(graph, encoder, features, of_numbers))
    value = graph.op("Add", graph.total(parts), _array(first.bias))
    for layer in others:
        value = graph.op("MatMul", graph.op("Relu", value), _array(layer.weight).T)
        value = graph.op("Add", value, _array(layer.bias))
    return graph.rounded(value)
