"""Adversarial debiasing (Louppe et al. 2017): a small network tries to tell the groups apart."""

import torch
from torch import Tensor

from fairtune.penalties.arrays import TINY, lift
from fairtune.penalties.grouping import COARSE, group_rows
from fairtune.penalties.protocol import Batch, Options

_WIDTH = 32
_LEARNING_RATE = 0.02


class Adversary:
    """How much better than the groups' shares alone a network predicts the group, in nats.

    With gradients enabled, each call first trains the network for one step on the batch.
    """

    def __init__(self, options: Options) -> None:
        self._options = options
        self._parameters: list[Tensor] = []
        self._optimiser: torch.optim.Optimizer | None = None

    def __call__(self, batch: Batch) -> Tensor:
        points = batch.reading(self._options.on)
        if len(points) < 2:
            return points.sum() * 0
        inputs = points.reshape(len(points), -1)
        if batch.bounded and self._options.on == "scores":
            inputs = 4 * inputs - 2
        grouping = group_rows(batch, COARSE)
        if self._optimiser is None:
            self._optimiser = self._start(inputs, grouping.count)
        inputs = inputs.to(self._parameters[0].dtype)
        codes = torch.as_tensor(grouping.codes, device=inputs.device)[:, None]
        prior = (lift(grouping.shares, inputs) + 1e-12).log()
        if grouping.weights is None:
            shares = inputs.new_full((len(inputs),), 1 / len(inputs))
        else:
            shares = lift(grouping.weights / (grouping.weights.sum() + TINY), inputs)

        def advantage(inputs: Tensor, parameters: list[Tensor]) -> Tensor:
            first, first_bias, second, second_bias = parameters
            logits = (inputs @ first + first_bias).tanh() @ second + (second_bias + prior)
            return shares @ (logits.log_softmax(1) - prior).gather(1, codes)[:, 0]

        if torch.is_grad_enabled():
            self._optimiser.zero_grad()
            torch.autograd.backward(advantage(inputs.detach(), self._parameters))
            self._optimiser.step()
        # Copies, so that the next step can't change what this value's backward pass reads.
        frozen = [parameter.detach().clone() for parameter in self._parameters]
        # Misleading the adversary earns nothing: it would only reverse the bias.
        return advantage(inputs, frozen).clamp(min=0).to(points.dtype)

    def _start(self, inputs: Tensor, groups: int) -> torch.optim.Optimizer:
        generator = torch.Generator().manual_seed(self._options.seed)
        features = inputs.shape[1]
        dtype = torch.promote_types(inputs.dtype, torch.float32)
        with torch.inference_mode(False):
            initial = [
                torch.randn(features, _WIDTH, generator=generator) / features**0.5,
                torch.randn(_WIDTH, generator=generator),
                torch.zeros(_WIDTH, groups),
                torch.zeros(groups),
            ]
            self._parameters = [part.to(inputs.device, dtype).requires_grad_() for part in initial]
        return torch.optim.Adam(self._parameters, _LEARNING_RATE, maximize=True)
