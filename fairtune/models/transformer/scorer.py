"""A trained transformer: the adapters of its encoder, and the scorecard that reads its vectors."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import safetensors.torch
from numpy.typing import NDArray

from fairtune.data.dataset import Features
from fairtune.data.schema import Schema
from fairtune.models.scorecard.shapes import FILE, Scorecard
from fairtune.models.transformer.adapters import Adapters, Tunable, tunable
from fairtune.types import Floats, Params

_ADAPTERS = "adapters.safetensors"


@dataclass(frozen=True, eq=False)
class TransformerScorer:
    """See ``Scorer``. The encoder is loaded when the first row is scored."""

    schema: Schema
    layers: int
    adapters: Adapters
    scorecard: Scorecard
    device: str | None = None
    _known: dict[bytes, NDArray[np.float32]] = field(default_factory=dict, init=False, repr=False)

    @property
    def encoder(self) -> Tunable:
        assert self.schema.encoder is not None
        return tunable(self.schema.encoder, self.layers, self.device)

    def tuned(self, features: Features) -> Features:
        """Return the features with the tuned encoder's vectors in place of the frozen one's."""
        assert features.tokens is not None
        numbers, pretrained = features.numbers.copy(), self.encoder.pretrained
        adapters = {name: one.to(pretrained.device) for name, one in self.adapters.items()}
        for index, name in enumerate(self.schema.text):
            numbers[:, self.schema.vector_places[name]] = pretrained.in_batches(
                partial(self.encoder.encoded, adapters), features.tokens[:, index], self._known
            )
        return replace(features, numbers=numbers)

    def margins(self, features: Features) -> Floats:
        return self.scorecard.margins(self.tuned(features))

    def contributions(self, features: Features) -> Floats:
        return self.scorecard.contributions(self.tuned(features))

    def files(self) -> dict[str, bytes]:
        tensors = {name: one.cpu().contiguous() for name, one in self.adapters.items()}
        return self.scorecard.files() | {_ADAPTERS: safetensors.torch.save(tensors)}

    @classmethod
    def from_files(
        cls, files: Mapping[str, bytes], params: Params, schema: Schema
    ) -> TransformerScorer:
        scorecard = Scorecard.from_json(json.loads(files[FILE]), schema)
        return cls(schema, params["layers"], safetensors.torch.load(files[_ADAPTERS]), scorecard)
