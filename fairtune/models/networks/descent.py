"""Gradient descent on all of a network's weights as one tensor.

A small network spends much of a step in calls made for each of its tensors. As views of one, they
are updated and averaged in one call each.
"""

import copy

import torch
from torch import Tensor, nn

from fairtune.models.networks.network import Network
from fairtune.types import Params


def _trainable(network: nn.Module) -> list[nn.Parameter]:
    return [weight for weight in network.parameters() if weight.requires_grad]


def _flattened(network: nn.Module) -> Tensor:
    """Make the trainable weights views of one vector, and return it."""
    vector = nn.utils.parameters_to_vector(_trainable(network)).detach()
    nn.utils.vector_to_parameters(vector, _trainable(network))
    return vector


def _optimiser(vector: Tensor, params: Params) -> torch.optim.Optimizer:
    shared = {"lr": params["learning_rate"], "weight_decay": params["weight_decay"], "fused": True}
    if params["optimiser"] == "sgd":
        return torch.optim.SGD([vector], momentum=0.9, **shared)
    kind = torch.optim.AdamW if params["optimiser"] == "adamw" else torch.optim.Adam
    return kind([vector], **shared)


class Descent:
    """Trains ``network``. With ``averaging``, ``kept`` averages it over about ``span`` steps."""

    def __init__(self, network: Network, params: Params, span: int) -> None:
        self._network, self._span, self._steps = network, span, 0
        self._kept = copy.deepcopy(network) if params["averaging"] else None
        self._weights, self._vector = _trainable(network), _flattened(network)
        self._average = None if self._kept is None else _flattened(self._kept)
        self._optimiser = _optimiser(self._vector, params)

    def set_learning_rate(self, rate: float) -> None:
        self._optimiser.param_groups[0]["lr"] = rate

    def step(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self._weights, materialize_grads=True)
        self._vector.grad = torch.cat([gradient.reshape(-1) for gradient in gradients])
        self._optimiser.step()
        self._steps += 1
        if self._average is not None:
            self._average.lerp_(self._vector, 1 / min(self._span, 1 + self._steps / 4))

    def kept(self) -> Network:
        """Return the network to validate and deliver."""
        if self._kept is None:
            return self._network
        for ours, live in zip(self._kept.buffers(), self._network.buffers(), strict=True):
            ours.copy_(live)  # the statistics of batch norms are running averages already
        return self._kept
