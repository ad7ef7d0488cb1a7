"""Running a ``TorchModel``'s own loop."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import optuna
import torch
from torch import Tensor, nn

from fairtune.errors import DivergedError, FairtuneError, InputError
from fairtune.models.networks.network import check_built_anew
from fairtune.models.own.framing import Framing, check_rows_apart
from fairtune.models.own.module import Functions, ModuleScorer, built
from fairtune.models.own.scales import as_floats, differ_in_scale, watching
from fairtune.models.own.trial import OwnTrial
from fairtune.models.problem import Problem
from fairtune.models.protocol import BatchPenalty, Learner, LearnerConfig, TrainConfig, Trained
from fairtune.tables import text
from fairtune.types import Floats, Ints, Params

#: A model is compared with its saved form on this many rows.
_COMPARED_ROWS = 200
_IN_BUFFERS = (
    "Keep whatever fit learns, such as a column's mean, in a parameter or a buffer that build "
    "makes, and let margins use no statistic of its own rows and nothing random."
)


class _Enough(BaseException):
    """Ends a loop that is only tried out. A user's ``except Exception`` lets it pass."""


class _Lowest:
    """Suggests the first choice, and the low end of a range."""

    def suggest_float(self, name: str, low: float, high: float, **options: Any) -> float:
        return low

    suggest_int = suggest_float

    def suggest_categorical(self, name: str, choices: Any) -> Any:
        return choices[0]


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


class LoopTrainer:
    """See ``Trainer``. Each model of a path is trained on its own, so it has no learner."""

    def __init__(self, functions: Functions, problem: Problem) -> None:
        self._functions, self._problem, self._framing = functions, problem, Framing.of(problem)
        self._labelled = np.flatnonzero(~np.isnan(problem.train.labels))
        self._takes_weights = "sample_weight" in inspect.signature(functions.fit).parameters

    def fit(self, config: TrainConfig) -> Trained:
        trial = OwnTrial(config.params, reporter=config.reporter)
        with _seeded(config.seed):
            module = built(self._functions, trial)
            if config.batch_penalty and config.baseline:
                baseline = config.baseline()
                assert isinstance(baseline, ModuleScorer)
                module.load_state_dict(baseline.module.state_dict())
            self._run(module, trial, lambda *batch: self._penalty(config.batch_penalty, *batch))
        return Trained(self._as_saved(module, trial.values))

    def learner(self, config: LearnerConfig) -> Learner:
        raise NotImplementedError("A TorchModel is trained whole at each λ.")

    def suggest(self, source: optuna.Trial, baseline: Params | None) -> Params:
        """Run the functions up to the first batch, to learn which settings they ask for."""
        trial = OwnTrial({}, source if baseline is None else optuna.trial.FixedTrial(baseline))

        def stop(margins: Tensor, rows: Any) -> Tensor:
            raise _Enough

        with _seeded(0), suppress(_Enough):
            module = built(self._functions, trial)
            trial.source = source
            self._run(module, trial, stop)
        return trial.values

    def rehearse(self) -> None:
        """Train until the penalty's gradient has been used once, or raise ``InputError``."""
        if self._problem.is_weighted and not self._takes_weights:
            raise InputError(
                "This study's rows are weighted, by data.weight, by data.exposure or as a sample "
                "of a large table, and the TorchModel's fit would ignore that. Give fit the "
                "further argument sample_weight, and multiply each row's loss by it."
            )
        source: Any = _Lowest()
        trial, reached = OwnTrial({}, source), list[Tensor]()
        last: list[tuple[Floats, Floats, Ints]] = []

        def penalty(margins: Tensor, rows: Any) -> Tensor:
            if reached:
                last.append((seen[0], as_floats(margins), self._places(margins, rows)))
                raise _Enough
            trial.source, zero = None, self._penalty(None, margins, rows)
            if zero.requires_grad:
                zero.register_hook(reached.append)  # type: ignore[no-untyped-call]
            return zero

        try:
            with _seeded(0), suppress(_Enough):
                module = built(self._functions, trial)
                check_built_anew(module, built(self._functions, trial))
                with watching(module) as seen:
                    self._run(module, trial, penalty)
            if trial.source:
                raise InputError(
                    "fit never calls the penalty, so no λ could make the model fairer. Add "
                    "penalty(margins, rows) to each batch's loss."
                )
            if not reached:
                raise InputError(
                    "The penalty's gradient never reaches the module. Add penalty(margins, rows) "
                    "to the loss before backward(), and detach neither it nor the margins."
                )
            with suppress(DivergedError):  # other settings may do better
                scorer = self._as_saved(module, trial.values)
                rows = self._problem.train.features.take(slice(0, _COMPARED_ROWS))
                check_rows_apart(scorer.margins, rows, _IN_BUFFERS)
                if last and len(last[0][2]):
                    self._check_one_scale(scorer, *last[0])
        except FairtuneError:
            raise
        except Exception as error:
            raise InputError(
                f"The TorchModel failed on its first batch: {type(error).__name__}: {error}. X has "
                f"the columns {text.listing(self._problem.schema.columns, 30)}."
            ) from error

    def _check_one_scale(
        self, scorer: ModuleScorer, output: Floats, given: Floats, places: Ints
    ) -> None:
        """The loop made ``given`` of the module's ``output`` for the rows at ``places``."""
        with watching(scorer.module) as seen:
            own = scorer.outputs(self._problem.train.features.take(self._labelled[places]))
        if differ_in_scale((output, given), (seen[0], own)):
            raise InputError(
                "The penalty and margins are on different scales. Give both logits, or in a "
                "regression values in the target's own units, and not their logarithms."
            )

    def _run(self, module: nn.Module, trial: OwnTrial, penalty: Callable[..., Tensor]) -> None:
        train, rows = self._problem.train, self._labelled
        frame = self._framing.frame(train.features.take(rows), whole_vectors=True)
        outcomes, weights = self._framing.outcomes(train.labels[rows]), train.row_weights()[rows]
        more = {"sample_weight": weights / weights.mean()} if self._takes_weights else {}
        self._functions.fit(module, trial, frame, outcomes, penalty, **more)

    def _penalty(self, penalty: BatchPenalty | None, outputs: Tensor, rows: Any) -> Tensor:
        """Return a tensor with the penalty's value and gradient."""
        places = self._places(outputs, rows)
        if penalty is None or not len(places):
            return outputs.sum() * 0
        given = as_floats(outputs)
        if not np.isfinite(given).all():
            raise DivergedError("The model's margins are not finite. Lower the learning rate.")
        margins = self._framing.margins(given)
        value, slopes = penalty(margins, self._labelled[places])
        gradient = torch.as_tensor(slopes * self._rise(given, margins), dtype=torch.float32)
        moved = (outputs - outputs.detach()) * gradient.to(outputs.device)
        return moved.sum() + value

    def _rise(self, outputs: Floats, margins: Floats) -> Floats:
        """Return the slope of each margin in the module's output."""
        step = 1e-6 * (np.abs(outputs) + 1e-3)
        return np.asarray((self._framing.margins(outputs + step) - margins) / step)

    def _places(self, outputs: Tensor, rows: Any) -> Ints:
        places = np.asarray(rows.cpu() if torch.is_tensor(rows) else rows)
        if not torch.is_tensor(outputs) or outputs.ndim != 1 or outputs.shape != places.shape:
            raise InputError(
                f"penalty got margins of the shape {tuple(np.shape(outputs))} and rows of "
                f"{places.shape}. Give a tensor of the shape (n,), and those n positions in X."
            )
        is_whole = places.dtype.kind in "iu"
        if len(places) and not (
            is_whole and 0 <= places.min() <= places.max() < len(self._labelled)
        ):
            raise InputError(
                "penalty got rows that are no positions in X. Give whole numbers from 0 to "
                f"{len(self._labelled) - 1}."
            )
        return places

    def _as_saved(self, module: nn.Module, params: Params) -> ModuleScorer:
        """Return the model as it will be loaded, which must be the model that was trained."""
        trained = ModuleScorer(self._functions, module, self._framing)
        rows = self._problem.validation.features.take(slice(0, _COMPARED_ROWS))
        if not np.isfinite(expected := trained.margins(rows)).all():
            raise DivergedError("The model's margins are not finite. Lower the learning rate.")
        saved = ModuleScorer.from_files(
            self._functions, trained.files(), params, self._problem.schema
        )
        try:
            is_same = np.allclose(saved.margins(rows), expected, atol=1e-4)
        except AttributeError:
            is_same = False
        if not is_same:
            raise InputError(
                f"Built again from its state_dict, the module scores otherwise. {_IN_BUFFERS}"
            )
        return saved
