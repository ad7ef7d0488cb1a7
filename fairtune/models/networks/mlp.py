"""The multilayer perceptron."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, cast

from pydantic import Field

from fairtune.models.networks.family import TorchFamily
from fairtune.models.space import Setting
from fairtune.types import Params

if TYPE_CHECKING:
    from torch import nn

    from fairtune.data.schema import Schema
    from fairtune.models.graph import Encoded, Graph
    from fairtune.models.networks.network import NetworkScorer
    from fairtune.models.protocol import Scorer

_Widths = Annotated[list[Annotated[int, Field(ge=1, le=16_384)]], Field(max_length=32)]


def _build(params: Params, inputs: int) -> nn.Module:
    from torch import nn

    layers: list[nn.Module] = []
    for width in params["hidden"]:
        layers += [nn.Linear(inputs, width), nn.ReLU(), nn.Dropout(params["dropout"])]
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, 1))


class _Perceptron(TorchFamily):
    title = "neural network"

    def export(self, graph: Graph, scorer: Scorer, schema: Schema, features: Encoded) -> str:
        from fairtune.models.networks.exporting import mlp_margin

        return mlp_margin(graph, cast("NetworkScorer", scorer), schema, features)


MLP = _Perceptron(
    _build,
    {
        "hidden": Setting([64, 32, 16], choices=[[32], [64, 32, 16], [128, 64]], valid=_Widths),
        "dropout": Setting(0.0, choices=[0.0, 0.2], valid=Annotated[float, Field(ge=0, lt=1)]),
    },
)
