"""Fine-tuning a network while the weights of the pairs of groups are steered.

The steering runs on the host, so on a GPU every step waits for it.
"""

import math
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from fairtune.errors import DivergedError
from fairtune.models.networks.descent import Descent
from fairtune.models.networks.encoding import Inputs
from fairtune.models.networks.network import Network, predict
from fairtune.models.objective import FairnessTerm, LossInputs
from fairtune.models.problem import Problem
from fairtune.models.protocol import TrainConfig
from fairtune.models.steering import Steering
from fairtune.types import Floats

#: The steps between two looks at the pairs.
_STEPS = 6
#: The learning rate falls over this last share of the run, to this share of its value.
_COOLING_SHARE, _COOLEST = 0.5, 0.05


class OnDevice(Protocol):
    """A problem's rows as tensors."""

    problem: Problem
    inputs: Inputs
    validation_inputs: Inputs
    loss_inputs: LossInputs


def steer(network: Network, rows: OnDevice, config: TrainConfig) -> None:
    """Train ``network``, which starts as the baseline. Dropout and batch statistics stay off."""
    assert config.steering is not None
    assert config.penalty is not None
    problem, params, (offsets, validation_offsets) = (
        rows.problem,
        config.params,
        rows.problem.offsets,
    )

    def margins_of(inputs: Inputs, start: Floats) -> Floats:
        margins = predict(network, inputs, hidden=False)[0].double().cpu().numpy()
        if not np.isfinite(margins).all():
            raise DivergedError("The model's scores are not finite. Lower the learning rate or λ.")
        return np.asarray(margins + start)

    steering = Steering(problem, config.steering, margins_of(rows.inputs, offsets))
    device, term = rows.inputs.numbers.device, FairnessTerm(problem, config.penalty)
    watched = rows.inputs.take(torch.tensor(steering.watched, device=device))
    descent, rounds = (
        Descent(network, params | {"averaging": False}, 1),
        params["correction_rounds"],
    )
    random, size = np.random.default_rng(config.seed), min(2 * params["batch_size"], len(offsets))
    for done in range(rounds):
        steering.observe(
            margins_of(watched, offsets[steering.watched]),
            margins_of(rows.validation_inputs, validation_offsets),
        )
        cooling = (1 - math.cos(math.pi * min((1 - done / rounds) / _COOLING_SHARE, 1))) / 2
        descent.set_learning_rate(params["correction_rate"] * max(cooling, _COOLEST))
        for _ in range(_STEPS):
            chosen = random.choice(len(offsets), size, replace=False, shuffle=False)
            batch = torch.tensor(chosen, device=device)
            margins: Tensor = network(rows.inputs.take(batch))
            margins = margins + torch.tensor(offsets[chosen]).to(margins)
            gradient = steering.derivatives(margins.detach().double().cpu().numpy(), chosen)[0]
            loss = margins @ torch.tensor(gradient / size).to(margins)
            descent.step(
                loss + config.penalty.strength * term(margins, rows.loss_inputs.take(batch))
            )
