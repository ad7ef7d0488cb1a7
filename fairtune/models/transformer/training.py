"""Training a transformer: first a scorecard on the frozen vectors, and then the encoder under it.

That order keeps what the encoder has learnt before (Kumar et al. 2022). Dropout stays off.
"""

from __future__ import annotations

from dataclasses import replace
from typing import cast

import numpy as np
import torch

from fairtune.data.dataset import Features
from fairtune.errors import DivergedError, InputError
from fairtune.models.problem import Problem
from fairtune.models.protocol import (
    Checkpoints,
    Learner,
    LearnerConfig,
    Snapshots,
    TrainConfig,
    Trained,
)
from fairtune.models.scorecard.shapes import Scorecard
from fairtune.models.scorecard.training import ScorecardTrainer
from fairtune.models.transformer.adapters import tunable
from fairtune.models.transformer.scorer import TransformerScorer
from fairtune.types import Floats, Ints

#: In a round of fine-tuning, the encoder learns from this share of the training rows.
_ROUND_SHARE = 0.125


class _Descent:
    """Adam on a copy of a model's adapters."""

    def __init__(self, model: TransformerScorer, rate: float, batch_size: int) -> None:
        self._device, self._batch_size = model.encoder.pretrained.device, batch_size
        self._adapters = {
            name: one.to(self._device, copy=True).requires_grad_()
            for name, one in model.adapters.items()
        }
        self._optimiser = torch.optim.Adam(self._adapters.values(), rate)

    def run(
        self, model: TransformerScorer, tuned: Features, rows: Ints, local: tuple[Floats, Floats]
    ) -> TransformerScorer:
        """Descend on some ``rows``, given each row's gradient and Hessian at the ``tuned`` ones."""
        for batch in np.array_split(rows, max(len(rows) // self._batch_size, 1)):
            change = self._change(model, tuned.take(batch))
            if change.requires_grad:  # unless every text is blank
                gradient, hessian = (self._tensor(one[batch]) for one in local)
                self._optimiser.zero_grad()
                torch.autograd.backward((change * (gradient + hessian * change / 2)).mean())
                self._optimiser.step()
        adapters = {name: one.detach().clone() for name, one in self._adapters.items()}
        if not all(one.isfinite().all() for one in adapters.values()):
            raise DivergedError("The encoder's weights are not finite. Lower the learning rate.")
        return replace(model, adapters=adapters)

    def _change(self, model: TransformerScorer, batch: Features) -> torch.Tensor:
        """Return how far the adapters have moved these rows' margins since they were tuned."""
        assert batch.tokens is not None
        change, card = torch.zeros(len(batch), device=self._device), model.scorecard
        for index, name in enumerate(model.schema.text):
            places = model.schema.vector_places[name]
            slopes = np.diff(card.points[places])[:, 0] / np.diff(card.knots[places])[:, 0]
            if len(filled := np.flatnonzero(batch.tokens[:, index, 0] >= 0)):
                now = model.encoder.encoded(self._adapters, batch.tokens[filled, index], mixed=True)
                moved = (now - self._tensor(batch.numbers[filled, places])) @ self._tensor(slopes)
                change = change.index_add(0, torch.tensor(filled, device=self._device), moved)
        return change

    def _tensor(self, values: np.typing.ArrayLike) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)


class TransformerTrainer:
    def __init__(self, problem: Problem, device: str) -> None:
        if problem.train.features.tokens is None:
            raise InputError('Only a study with family = "transformer" keeps what it trains on.')
        self._problem, self._device = problem, device

    def fit(self, config: TrainConfig) -> Trained:
        """Return the model of the epoch with the least validation loss."""
        problem, params, random = self._problem, config.params, np.random.default_rng(config.seed)
        assert problem.schema.encoder is not None
        encoder = tunable(problem.schema.encoder, params["layers"], self._device)
        card = cast(Scorecard, ScorecardTrainer(problem).fit(config).scorer)
        adapters = encoder.new_adapters(params["rank"], config.seed)
        model = TransformerScorer(problem.schema, params["layers"], adapters, card, self._device)
        descent = _Descent(model, params["learning_rate"], params["batch_size"])
        labelled, tuned = np.flatnonzero(~np.isnan(problem.train.labels)), problem.train.features
        best, least = model, np.inf
        for epoch in range(params["epochs"]):
            tuned = model.tuned(tuned) if epoch else tuned
            local = problem.task_derivatives(problem.offsets[0] + card.margins(tuned))
            model = descent.run(model, tuned, random.permutation(labelled), local)
            margins = problem.offsets[1] + model.margins(problem.validation.features)
            if (loss := problem.validation_loss(margins)) >= least:
                break
            best, least = model, loss
        frozen = problem.offsets[1] + card.margins(problem.validation.features)
        return Trained(
            best if least < problem.validation_loss(frozen) else replace(best, adapters=adapters)
        )

    def learner(self, config: LearnerConfig) -> Learner:
        return _TransformerLearner(self._problem, config, self._device)


class _TransformerLearner:
    """In each round the encoder takes some small steps, and then the scorecard takes one.

    To take back a part of the encoder's steps would need another pass over all texts. So they are
    kept, and the scorecard alone brings the move to the share that is accepted. See ``Learner``.
    """

    def __init__(self, problem: Problem, config: LearnerConfig, device: str) -> None:
        assert isinstance(config.baseline, TransformerScorer)
        self._problem, self._config, params = problem, config, config.params
        self._model = replace(config.baseline, device=device)
        self._parts = [config.baseline.tuned(f) for f in (problem.train.features, config.watched)]
        self._descent = _Descent(self._model, params["correction_rate"], params["batch_size"])
        self._random = np.random.default_rng(config.seed)
        self._checkpoints: list[TransformerScorer] = []
        self._by_encoder: Floats
        self._proposed: Floats
        self._hessian: Floats

    def propose(self, gradient: Floats, hessian: Floats) -> Floats:
        rows, before = len(gradient), self._margins()
        some = self._random.permutation(rows)[: int(np.ceil(_ROUND_SHARE * rows))]
        self._model = self._descent.run(self._model, self._parts[0], some, (gradient, hessian))
        self._parts = [self._model.tuned(part) for part in self._parts]
        self._by_encoder, self._hessian = self._margins() - before, hessian
        left = gradient + hessian * self._by_encoder[:rows]
        self._proposed = self._by_encoder + self._scorecard().propose(left, hessian)
        return self._proposed

    def accept(self, share: float) -> Floats:
        excess, learner = self._by_encoder - share * self._proposed, self._scorecard()
        moved = learner.propose(self._hessian * excess[: len(self._hessian)], self._hessian)
        learner.accept(1.0)
        self._model = replace(self._model, scorecard=cast(Scorecard, learner.checkpoints().at(0)))
        self._checkpoints.append(self._model)
        return self._by_encoder + moved

    def checkpoints(self) -> Checkpoints:
        return Snapshots(self._checkpoints)

    def _margins(self) -> Floats:
        return np.concatenate([self._model.scorecard.margins(part) for part in self._parts])

    def _scorecard(self) -> Learner:
        """Return a learner of the scorecard, on the vectors as they are now."""
        train = replace(self._problem.train, features=self._parts[0])
        config = replace(self._config, baseline=self._model.scorecard, watched=self._parts[1])
        return ScorecardTrainer(replace(self._problem, train=train)).learner(config)
