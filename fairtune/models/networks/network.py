"""An encoder with a family's module behind it, and that pair as a saved scorer."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from fairtune.data.dataset import Features
from fairtune.data.schema import Schema
from fairtune.errors import InputError
from fairtune.models.networks.encoding import ImageEncoder, Inputs, TableEncoder
from fairtune.models.protocol import NetworkFamily
from fairtune.types import Floats, Params

_WEIGHTS = "weights.safetensors"


def rows_at_once(features: Features | Inputs) -> int:
    """Return how many rows to score in one pass, which bounds the memory."""
    return 4096 if features.images is None else 64


class Network(nn.Module):
    def __init__(
        self, family: NetworkFamily, params: Params, schema: Schema, layout: Mapping[str, Tensor]
    ) -> None:
        super().__init__()
        levels = [len(categories) for categories in schema.categorical.values()]
        self.encoder = ImageEncoder() if family.takes_images else TableEncoder(layout, levels)
        self.own_numbers, self.vectors = (
            len(schema.own_numbers),
            list(schema.vector_places.values()),
        )
        self.body = family.build(params, self.encoder.width)

    def head(self) -> nn.Linear | None:
        """Return the last linear layer, whose input is the hidden layer."""
        layers = [layer for layer in self.body.modules() if isinstance(layer, nn.Linear)]
        return layers[-1] if layers else None

    def forward(self, inputs: Inputs) -> Tensor:
        """Return the margins, (n,)."""
        margins: Tensor = self.body(self.encoder(inputs))
        return margins.reshape(len(inputs))

    def with_hidden(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """Return the margins (n,) and the hidden layer (n, width)."""
        head = self.head()
        if head is None:
            raise InputError("This model has no nn.Linear layer, so no hidden layer to penalise.")
        seen: list[Tensor] = []
        with head.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0])):
            margins = self(inputs)
        return margins, seen[-1].flatten(1)


@torch.no_grad()
def predict(network: Network, inputs: Inputs, *, hidden: bool) -> tuple[Tensor, Tensor | None]:
    network.eval()
    rows = torch.split(
        torch.arange(len(inputs), device=inputs.numbers.device), rows_at_once(inputs)
    )
    if not hidden:
        return torch.cat([network(inputs.take(part)) for part in rows]), None
    margins, layers = zip(*(network.with_hidden(inputs.take(part)) for part in rows), strict=True)
    return torch.cat(margins), torch.cat(layers)


class NetworkScorer:
    """Scores in float64 and rounds to float32, so that a row's answer is the same in any batch."""

    def __init__(self, network: Network) -> None:
        self.network = network.eval()

    @cached_property
    def _exact(self) -> Network:
        return copy.deepcopy(self.network).double()

    def _batches(self, features: Features) -> Iterator[Inputs]:
        device, size = next(self.network.parameters()).device, rows_at_once(features)
        for start in range(0, len(features), size):
            yield Inputs.of(features.take(slice(start, start + size)), device)

    @torch.no_grad()
    def margins(self, features: Features) -> Floats:
        parts = [self._exact(inputs).float().cpu().numpy() for inputs in self._batches(features)]
        return np.concatenate([np.empty(0), *parts])

    @torch.no_grad()
    def hidden(self, features: Features) -> Floats:
        """Return the hidden layer, (n, width)."""
        parts = [self.network.with_hidden(inputs)[1] for inputs in self._batches(features)]
        return torch.cat(parts).cpu().numpy()

    def contributions(self, features: Features) -> Floats:
        """Return the margin less its mean when one column takes typical training values instead.

        A vector takes its components' medians, and that change is entered for the first of them.
        """
        encoder = self.network.encoder
        if not isinstance(encoder, TableEncoder):
            raise InputError("An image model has no columns to give as reasons. Leave them out.")
        margins, columns = self.margins(features), []
        for kind, typical in (
            ("numbers", encoder.typical_numbers[:, : self.network.own_numbers]),
            ("codes", encoder.typical_codes),
        ):
            for column, values in enumerate(typical.T.cpu().numpy()):
                changed = getattr(features, kind).copy()
                expected = np.zeros(len(features))
                for value, count in zip(*np.unique(values, return_counts=True), strict=True):
                    changed[:, column] = value
                    expected += count * self.margins(replace(features, **{kind: changed}))
                columns.append(margins - expected / len(values))
        of_vectors = np.zeros(features.numbers.shape[::-1])
        medians = encoder.typical_numbers[len(encoder.typical_numbers) // 2].cpu().numpy()
        for places in self.network.vectors:
            numbers = features.numbers.copy()
            numbers[:, places] = medians[places]
            of_vectors[places.start] = margins - self.margins(replace(features, numbers=numbers))
        own = self.network.own_numbers
        return np.stack([*columns[:own], *of_vectors[own:], *columns[own:]], axis=1)

    def files(self) -> dict[str, bytes]:
        state = self.network.state_dict()
        tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in state.items()}
        return {_WEIGHTS: safetensors.torch.save(tensors)}

    @classmethod
    def from_files(
        cls, family: NetworkFamily, files: Mapping[str, bytes], params: Params, schema: Schema
    ) -> NetworkScorer:
        state = safetensors.torch.load(files[_WEIGHTS])
        layout = {
            name.removeprefix("encoder."): tensor
            for name, tensor in state.items()
            if name.startswith("encoder.") and not name.startswith("encoder.embedding.")
        }
        with torch.random.fork_rng(devices=[]):
            network = Network(family, params, schema, layout)
        network.load_state_dict(state)
        return cls(network)
