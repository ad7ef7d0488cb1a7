"""A trained transformer: the adapters of its encoder, and the scorecard that reads its vectors."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import safetensors.torch
from numpy.typing import NDArray

from fairtune.data.dataset import Features
from fairtune.data.schema import Schema
from fairtune.models.protocol import Snapshots
from fairtune.models.scorecard.shapes import FILE, Scorecard
from fairtune.models.transformer.adapters import Adapters, Tunable, tunable
from fairtune.types import Floats, Params

_ADAPTERS = "adapters.safetensors"


@dataclass(frozen=True, eq=False)
class TunedEncoder:
    """An encoder with its adapters. It is loaded when first used, and remembers its vectors."""

    schema: Schema
    layers: int
    adapters: Adapters
    device: str | None = None
    _known: dict[bytes, NDArray[np.float32]] = field(default_factory=dict, init=False, repr=False)

    @property
    def tunable(self) -> Tunable:
        assert self.schema.encoder is not None
        return tunable(self.schema.encoder, self.layers, self.device)

    def applied(self, features: Features) -> Features:
        """Return the features with its vectors in place of the frozen encoder's."""
        assert features.tokens is not None
        numbers, pretrained = features.numbers.copy(), self.tunable.pretrained
        adapters = {name: one.to(pretrained.device) for name, one in self.adapters.items()}
        for index, name in enumerate(self.schema.text):
            numbers[:, self.schema.vector_places[name]] = pretrained.in_batches(
                partial(self.tunable.encoded, adapters), features.tokens[:, index], self._known
            )
        return replace(features, numbers=numbers)

    def files(self) -> dict[str, bytes]:
        tensors = {name: one.cpu().contiguous() for name, one in self.adapters.items()}
        return {_ADAPTERS: safetensors.torch.save(tensors)}


@dataclass(frozen=True, eq=False)
class TransformerScorer:
    """See ``Scorer``."""

    encoder: TunedEncoder
    scorecard: Scorecard

    def margins(self, features: Features) -> Floats:
        return self.scorecard.margins(self.encoder.applied(features))

    def contributions(self, features: Features) -> Floats:
        return self.scorecard.contributions(self.encoder.applied(features))

    def files(self) -> dict[str, bytes]:
        return self.scorecard.files() | self.encoder.files()

    @classmethod
    def from_files(
        cls, files: Mapping[str, bytes], params: Params, schema: Schema
    ) -> TransformerScorer:
        encoder = TunedEncoder(schema, params["layers"], safetensors.torch.load(files[_ADAPTERS]))
        return cls(encoder, Scorecard.from_json(json.loads(files[FILE]), schema))


@dataclass(frozen=True)
class Steps(Snapshots):
    """A path's models. Those that share an encoder store it once."""

    scorers: Sequence[TransformerScorer]

    def files(self) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        for step, model in enumerate(self.scorers):
            is_shared = step and model.encoder is self.scorers[step - 1].encoder
            own = model.scorecard.files() if is_shared else model.files()
            files |= {f"{step}.{name}": content for name, content in own.items()}
        return files

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], params: Params, schema: Schema) -> Steps:
        models: list[TransformerScorer] = []
        while card := files.get(f"{len(models)}.{FILE}"):
            if adapters := files.get(f"{len(models)}.{_ADAPTERS}"):
                encoder = TunedEncoder(schema, params["layers"], safetensors.torch.load(adapters))
            models.append(TransformerScorer(encoder, Scorecard.from_json(json.loads(card), schema)))
        return cls(models)
