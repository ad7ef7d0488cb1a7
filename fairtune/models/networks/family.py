"""A family made from a search space and a function that builds an ``nn.Module``."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal, cast

import numpy as np
from pydantic import Field

from fairtune.errors import InputError
from fairtune.models.protocol import Family, NetworkFamily, Scorer, Trainer
from fairtune.models.space import Count, CountOrZero, NotNegative, Positive, Setting, Share, Space
from fairtune.types import Params

if TYPE_CHECKING:
    from fairtune.data.schema import Schema
    from fairtune.models.networks.encoding import TableEncoder
    from fairtune.models.networks.network import NetworkScorer
    from fairtune.models.problem import Problem

BatchSize = Annotated[int, Field(ge=2)]
_REHEARSED_ROWS = 64


def _training_space(rows: int) -> Space:
    # A penalty needs large batches to see the groups; a small table needs more epochs instead.
    batch_size = 256 if rows < 8_000 else 1024 if rows < 200_000 else 2048
    steps = max(1, rows // batch_size)
    return {
        "learning_rate": Setting(3e-3, (1e-3, 1e-2), log=True, valid=Positive),
        "weight_decay": Setting(1e-2, (1e-4, 1.0), log=True, valid=NotNegative),
        "batch_size": Setting(batch_size, valid=BatchSize),
        "epochs": Setting(min(max(1200 // steps, 15), 200), valid=Count),
        "patience": Setting(min(max(100 // steps, 2), 20), valid=CountOrZero),
        "optimiser": Setting("adamw", valid=Literal["adamw", "adam", "sgd"]),
        "averaging": Setting(True),
        "step_every": Setting(0, valid=CountOrZero),
        "step_factor": Setting(0.1, valid=Share),
        "start": Setting("baseline", valid=Literal["baseline", "fresh"]),
        "plain_epochs": Setting(0, valid=CountOrZero),
        "ramp_every": Setting(0, valid=CountOrZero),
        "correction_rounds": Setting(30, valid=Count),
        "correction_rate": Setting(1e-3, (3e-4, 3e-3), log=True, valid=Positive),
        "aside": Setting(False),
    }


def _encoding_space(rows: int) -> Space:
    pieces = min(max(rows // 500, 3), 48)
    return {
        "numbers": Setting("piecewise", valid=Literal["piecewise", "standard"]),
        "pieces": Setting(
            pieces,
            choices=sorted({max(1, pieces // 4), pieces, min(2 * pieces, 64)}),
            valid=Annotated[int, Field(ge=1, le=256)],
        ),
    }


@dataclass(frozen=True)
class TorchFamily(NetworkFamily, Family):
    """Any torch model. fairtune encodes the table, trains, searches, saves and loads.

    Args:
        build: ``build(params, inputs)`` returns a module that maps a float tensor (n, inputs) to
            (n,) or (n, 1): a logit, or the standardised target. The input of its last
            ``nn.Linear`` is the hidden layer.
        settings: A ``Setting`` for each hyperparameter. They are added to those of the training
            loop, or replace them by name.
        takes_images: The module gets images (n, 3, size, size) instead, and ``inputs`` is 3.
        initialise: ``initialise(module, params)`` sets a new module's weights before training,
            for example to pretrained ones.
        inputs: With ``"raw"`` the module is called as ``module(numbers, codes)``: floats
            (n, inputs.numbers) in their own units, with the median for a blank, and integers
            (n, len(inputs.categories)). Each entry of ``inputs.categories`` is how many codes that
            column has, and 0 stands for a blank or an unseen category.
    """

    is_network = True
    correction_keys = ("correction_rate",)

    def space(self, rows: int) -> Space:
        encoding = {} if self.takes_images or self.inputs == "raw" else _encoding_space(rows)
        return {**_training_space(rows), **encoding, **(self.settings or {})}

    def __post_init__(self) -> None:
        if self.inputs not in ("encoded", "raw"):
            raise InputError(f'TorchFamily\'s inputs is {self.inputs!r}. Use "encoded" or "raw".')

    def rehearse(self, problem: Problem, params: Params) -> list[str]:
        from fairtune.models.networks.network import check_built_anew
        from fairtune.models.networks.training import NetworkTrainer

        few = replace(
            problem, train=problem.train.take(np.arange(len(problem.train))[:_REHEARSED_ROWS])
        )
        try:
            trainer = NetworkTrainer(self, few, "cpu")
            network = trainer.untrained(params)
            check_built_anew(network.network, trainer.untrained(params).network)
            network.margins(few.train.features)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"The TorchFamily's module failed at once: {type(error).__name__}: {error}"
            ) from error
        return []

    def penalty_rows(self, params: Params, rows: int) -> int:
        return min(int(params["batch_size"]), rows)

    def trainer(self, problem: Problem, device: str) -> Trainer:
        from fairtune.models.networks.training import NetworkTrainer

        return NetworkTrainer(self, problem, device)

    def load(self, files: Mapping[str, bytes], params: Params, schema: Schema) -> Scorer:
        from fairtune.models.networks.network import NetworkScorer

        return NetworkScorer.from_files(self, files, params, schema)

    def split_points(self, scorer: Scorer, schema: Schema) -> list[list[float]]:
        return _encoder(scorer).typical_numbers.T.tolist() if schema.numeric else []

    def never_blank(self, scorer: Scorer, schema: Schema) -> list[int]:
        return [i for i in range(len(schema.numeric)) if i not in _encoder(scorer).gappy]


def _encoder(scorer: Scorer) -> TableEncoder:
    return cast("TableEncoder", cast("NetworkScorer", scorer).network.encoder)
