"""An encoder with a family's module behind it, and that pair as a saved scorer."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from fairtune.data.dataset import Features
from fairtune.data.schema import Schema
from fairtune.errors import InputError
from fairtune.models.contributions import against_typical
from fairtune.models.networks.encoding import ImageEncoder, Inputs, TableEncoder
from fairtune.models.networks.raw import RawEncoder
from fairtune.models.protocol import NetworkFamily
from fairtune.types import Floats, Params

_WEIGHTS = "weights.safetensors"


def rows_at_once(features: Features | Inputs) -> int:
    """Return how many rows to score in one pass, which bounds the memory."""
    return 4096 if features.images is None else 64


def check_built_anew(first: nn.Module, second: nn.Module) -> None:
    """Refuse a user's ``build`` if two of its modules have a trainable parameter in common."""
    seen = set(map(id, first.parameters()))
    if any(one.requires_grad and id(one) in seen for one in second.parameters()):
        raise InputError(
            "build returns the same module or layer each time, so training one model would change "
            "the others. Make a new one in build, with no weights that were learnt on this table."
        )


class Network(nn.Module):
    def __init__(
        self, family: NetworkFamily, params: Params, schema: Schema, layout: Mapping[str, Tensor]
    ) -> None:
        super().__init__()
        levels = [len(categories) for categories in schema.categorical.values()]
        kind = RawEncoder if family.inputs == "raw" else TableEncoder
        self.encoder = ImageEncoder() if family.takes_images else kind(layout, levels)
        self.vectors = list(schema.vector_places.values())
        inputs = (
            self.encoder.columns if isinstance(self.encoder, RawEncoder) else self.encoder.width
        )
        self.body = family.build(params, inputs)

    def head(self) -> nn.Linear | None:
        """Return the last linear layer, whose input is the hidden layer."""
        layers = [layer for layer in self.body.modules() if isinstance(layer, nn.Linear)]
        return layers[-1] if layers else None

    def forward(self, inputs: Inputs) -> Tensor:
        """Return the margins, (n,)."""
        encoder = self.encoder
        given = encoder.raw(inputs) if isinstance(encoder, RawEncoder) else [encoder(inputs)]
        margins: Tensor = self.body(*given)
        if margins.numel() != len(inputs):
            raise InputError(
                f"The module returned the shape {tuple(margins.shape)} for {len(inputs)} rows. "
                "Return one number for each row, shaped (n,) or (n, 1)."
            )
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
        encoder = self.network.encoder
        if not isinstance(encoder, TableEncoder):
            raise InputError("An image model has no columns to give as reasons. Leave them out.")
        typical = Features(
            encoder.typical_numbers.cpu().numpy(), encoder.typical_codes.cpu().numpy()
        )
        return against_typical(self.margins, features, typical, self.network.vectors)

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
