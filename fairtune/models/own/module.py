"""A user's torch module as a saved scorer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import safetensors.torch
import torch
from torch import nn

from fairtune.data.dataset import Features
from fairtune.data.schema import Schema
from fairtune.errors import InputError
from fairtune.models.own.framing import Framing
from fairtune.models.own.trial import OwnTrial
from fairtune.types import Floats, Params

_WEIGHTS = "weights.safetensors"
_ROWS_AT_ONCE = 8192


class Functions(Protocol):
    """Those of a ``TorchModel``."""

    @property
    def build(self) -> Callable[..., Any]: ...
    @property
    def fit(self) -> Callable[..., Any]: ...
    @property
    def margins(self) -> Callable[..., Any]: ...


def built(functions: Functions, trial: OwnTrial) -> nn.Module:
    if not isinstance(module := functions.build(trial), nn.Module):
        raise InputError(f"build returned a {type(module).__name__}. Return an nn.Module.")
    return module


@dataclass(frozen=True, eq=False)
class ModuleScorer:
    """See ``Scorer``."""

    functions: Functions
    module: nn.Module
    framing: Framing

    def margins(self, features: Features) -> Floats:
        return self.framing.margins(self.outputs(features))

    @torch.no_grad()
    def outputs(self, features: Features) -> Floats:
        """Return what the user's ``margins`` gives."""
        self.module.eval()
        parts = [np.empty(0)]
        for start in range(0, len(features), _ROWS_AT_ONCE):
            frame = self.framing.frame(
                features.take(slice(start, start + _ROWS_AT_ONCE)), whole_vectors=True
            )
            given = self.functions.margins(self.module, frame)
            parts.append(
                np.asarray(given.double().cpu() if torch.is_tensor(given) else given, float)
            )
            if len(frame) == 1 and not parts[-1].ndim:  # squeeze() leaves no axis of a single row
                parts[-1] = parts[-1][None]
            if parts[-1].shape != (len(frame),):
                raise InputError(
                    f"margins returned the shape {parts[-1].shape} for {len(frame)} rows. Return "
                    f"one number for each row, shaped ({len(frame)},)."
                )
        return np.concatenate(parts)

    def contributions(self, features: Features) -> Floats:
        return self.framing.contributions(self.margins, features)

    def files(self) -> dict[str, bytes]:
        state = self.module.state_dict()
        tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in state.items()}
        return {_WEIGHTS: safetensors.torch.save(tensors), **self.framing.files(self.margins)}

    @classmethod
    def from_files(
        cls, functions: Functions, files: Mapping[str, bytes], params: Params, schema: Schema
    ) -> ModuleScorer:
        with torch.random.fork_rng(devices=[]):
            module = built(functions, OwnTrial(params))
        try:
            module.load_state_dict(safetensors.torch.load(files[_WEIGHTS]))
        except RuntimeError as error:
            raise InputError(
                "The trained weights do not fit the module that build returns. Give the study's "
                "own build, and make every parameter and buffer there at its full size. "
                + " ".join(str(error).split())
            ) from error
        return cls(functions, module, Framing.from_files(files, schema))
