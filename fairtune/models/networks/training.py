"""The training loop. The table stays on the device, and no step waits for the host."""

from __future__ import annotations

import copy
import math

import numpy as np
import torch
from torch import Tensor

from fairtune.errors import DivergedError
from fairtune.models.networks.descent import Descent
from fairtune.models.networks.encoding import Inputs, TableEncoder, fit_layout, start_from_shapes
from fairtune.models.networks.learner import NetworkLearner
from fairtune.models.networks.network import Network, NetworkScorer, predict
from fairtune.models.networks.schedule import Schedule
from fairtune.models.objective import QUADRATIC_ROWS, FairnessTerm, LossInputs, task_loss
from fairtune.models.problem import Problem
from fairtune.models.protocol import Learner, LearnerConfig, NetworkFamily, TrainConfig, Trained
from fairtune.types import Params

#: With ``aside``, one training row in this many is measured by the penalty and never fitted.
_ASIDE_EVERY = 4
#: The most rows from which the first layer takes its starting shapes.
_SHAPED_ROWS = 30_000
#: The running average of the weights looks back about an epoch, within these numbers of steps.
_AVERAGED_STEPS = (10, 200)


class NetworkTrainer:
    """Puts a problem on a device once, and trains any number of networks on it."""

    def __init__(self, family: NetworkFamily, problem: Problem, device: str) -> None:
        self.family, self.problem, self.device = family, problem, torch.device(device)
        self.inputs = Inputs.of(problem.train.features, device)
        self.loss_inputs = LossInputs.of(problem.train, problem, torch.float32, device)
        self.validation_inputs = Inputs.of(problem.validation.features, device)
        self.validation_loss_inputs = LossInputs.of(
            problem.validation, problem, torch.float32, device
        )
        self.offsets, self.validation_offsets = (
            torch.tensor(offsets, dtype=torch.float32, device=device) for offsets in problem.offsets
        )
        strata = problem.cells
        if problem.train.task.is_classification:
            strata = 3 * strata + np.nan_to_num(problem.train.labels, nan=2).astype(int)
        self.strata = torch.tensor(strata, dtype=torch.float64, device=device)
        self._layouts: dict[tuple[str, int], dict[str, Tensor]] = {}

    def fit(self, config: TrainConfig) -> Trained:
        on_gpu = self.device.type == "cuda"
        with torch.random.fork_rng(devices=[self.device] if on_gpu else []):
            torch.default_generator.manual_seed(config.seed)
            if on_gpu:
                with torch.cuda.device(self.device):
                    torch.cuda.manual_seed(config.seed)
            return Trained(NetworkScorer(Run(self, config).train()))

    def learner(self, config: LearnerConfig) -> Learner:
        return NetworkLearner(self.inputs, config)

    def untrained(self, params: Params) -> NetworkScorer:
        with torch.random.fork_rng(devices=[]):
            return NetworkScorer(
                Network(self.family, params, self.problem.schema, self._layout(params))
            )

    def network(self, config: TrainConfig) -> Network:
        """Return the network that training starts from."""
        params = config.params
        network = Network(self.family, params, self.problem.schema, self._layout(params))
        if config.penalty and config.baseline and params["start"] == "baseline":
            baseline = config.baseline()
            assert isinstance(baseline, NetworkScorer)
            state = baseline.network.state_dict()
            if _shapes(state) == _shapes(network.state_dict()):
                network.load_state_dict(state)
                return network.to(self.device)
        if self.family.initialise:
            self.family.initialise(network.body, params)
        elif params.get("numbers") == "piecewise":
            self._start_from_shapes(network)
        head = network.head()
        if head is not None and head.bias is not None:
            torch.nn.init.constant_(head.bias, self.problem.prior)
            if self.problem.start:
                torch.nn.init.zeros_(head.weight)
        return network.to(self.device)

    def _start_from_shapes(self, network: Network) -> None:
        encoder, train = network.encoder, self.problem.train
        layers = (layer for layer in network.body.modules() if isinstance(layer, torch.nn.Linear))
        first = next(layers, None)
        if isinstance(encoder, TableEncoder) and first and first.in_features == encoder.width:
            labelled = np.flatnonzero(~np.isnan(train.labels))
            rows = labelled[:: 1 + len(labelled) // _SHAPED_ROWS]
            inputs = Inputs.of(train.features.take(rows), "cpu")
            start_from_shapes(first, encoder, inputs, torch.tensor(train.labels[rows]))

    def _layout(self, params: Params) -> dict[str, Tensor]:
        if self.family.takes_images:
            return {}
        key = params.get("numbers", "standard"), params.get("pieces", 1)
        if key not in self._layouts:
            self._layouts[key] = fit_layout(
                self.problem.train, *key, len(self.problem.schema.own_numbers)
            )
        return self._layouts[key]


class Run:
    """The training of one network."""

    def __init__(self, trainer: NetworkTrainer, config: TrainConfig) -> None:
        self._trainer, self._config = trainer, config
        self._task = trainer.problem.train.task
        params, penalty = config.params, config.penalty
        self._network = trainer.network(config)
        self._term = FairnessTerm(trainer.problem, penalty) if penalty else None
        self._needs_hidden = self._term is not None and self._term.traits.needs_hidden
        self._fitted = torch.arange(len(trainer.inputs), device=trainer.device)
        self._aside = None
        if penalty and params["aside"]:
            self._aside, *others = self._stratified(self._fitted, _ASIDE_EVERY)
            self._fitted = torch.cat(others)
        self._steps = max(1, len(self._fitted) // params["batch_size"])
        self._schedule = Schedule(params, penalty.strength if penalty else 0.0, self._steps)
        span = min(max(self._steps, _AVERAGED_STEPS[0]), _AVERAGED_STEPS[1])
        self._descent = Descent(self._network, params, span)

    def train(self) -> Network:
        """Return the network of the epoch with the best penalised validation loss."""
        params, on_epoch = self._config.params, self._config.on_epoch
        best_loss, best_epoch, best_state = math.inf, 0, None
        for epoch in range(params["epochs"]):
            self.epoch(epoch)
            kept = self._descent.kept()
            loss, margins = self._validate(kept)
            if not math.isfinite(loss):
                raise DivergedError(
                    f"The loss is not finite after epoch {epoch + 1}. Lower the learning rate or λ."
                )
            if on_epoch:
                on_epoch(
                    epoch + 1, self._schedule.strength_at(epoch), margins.double().cpu().numpy()
                )
            if not params["patience"] or epoch < self._schedule.first_full_epoch:
                continue
            if loss < best_loss:
                best_loss, best_epoch = loss, epoch
                best_state = copy.deepcopy(kept.state_dict())
            elif epoch - best_epoch >= params["patience"]:
                break
        if best_state is not None:
            kept.load_state_dict(best_state)
        return kept

    def epoch(self, epoch: int) -> None:
        """Pass once over the training rows."""
        self._network.train()
        self._descent.set_learning_rate(self._schedule.learning_rate_at(epoch))
        for step, rows in enumerate(self._stratified(self._fitted, self._steps)):
            self._descent.step(self._loss(rows, self._schedule.strength_at(epoch, step)))

    def _stratified(self, rows: Tensor, parts: int) -> list[Tensor]:
        """Shuffle ``rows`` and split them, so that each part has its share of every group."""
        strata = self._trainer.strata[rows]
        ordered = rows[(strata + torch.rand_like(strata)).argsort()]
        return [ordered[part::parts].contiguous() for part in range(parts)]

    def _forward(self, rows: Tensor) -> tuple[Tensor, Tensor | None]:
        inputs = self._trainer.inputs.take(rows)
        margins, hidden = (
            self._network.with_hidden(inputs)
            if self._needs_hidden
            else (self._network(inputs), None)
        )
        return margins + self._trainer.offsets[
            rows
        ] if self._trainer.problem.start else margins, hidden

    def _loss(self, rows: Tensor, strength: float) -> Tensor:
        margins, hidden = self._forward(rows)
        loss_inputs = self._trainer.loss_inputs.take(rows)
        loss = task_loss(self._task, margins, loss_inputs) / self._task.dispersion
        if self._term is None or not strength:
            return loss
        if self._aside is None:
            return loss.add(self._term(margins, loss_inputs, hidden), alpha=strength)
        measured = self._aside
        if len(measured) > 2 * len(rows):
            measured = measured[torch.randint_like(rows.repeat(2), len(measured))]
        with torch.no_grad():
            other_margins, other_hidden = self._forward(measured)
        loss_inputs, factor = loss_inputs.measured_on(self._trainer.loss_inputs.take(measured))
        if hidden is not None and other_hidden is not None:
            hidden = torch.cat([other_hidden, hidden]).double()
        penalty = self._term(torch.cat([other_margins, margins]).double(), loss_inputs, hidden)
        return loss + strength * factor * penalty

    @torch.no_grad()
    def _validate(self, network: Network) -> tuple[float, Tensor]:
        loss_inputs = self._trainer.validation_loss_inputs
        margins, hidden = predict(
            network, self._trainer.validation_inputs, hidden=self._needs_hidden
        )
        margins = margins + self._trainer.validation_offsets
        loss = task_loss(self._task, margins, loss_inputs) / self._task.dispersion
        if self._term is not None and self._config.params["patience"] and loss.isfinite():
            parts = (
                math.ceil(len(margins) / QUADRATIC_ROWS) if self._term.traits.needs_batches else 1
            )
            for rows in (slice(part, None, parts) for part in range(parts)):
                layer = None if hidden is None else hidden[rows]
                penalty = self._term(margins[rows], loss_inputs.take(rows), layer)
                loss = loss + self._schedule.strength * penalty / parts
        return float(loss), margins


def _shapes(state: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in state.items()}
