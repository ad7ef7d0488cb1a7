"""What a model family is. The stages know nothing else about one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from fairtune.types import Floats, Params

if TYPE_CHECKING:
    from torch import nn

    from fairtune.data.dataset import Features
    from fairtune.data.schema import Schema
    from fairtune.metrics import Target
    from fairtune.models.problem import Problem
    from fairtune.models.space import Space
    from fairtune.penalties.protocol import Options


class Scorer(Protocol):
    """A trained function of the features."""

    def margins(self, features: Features) -> Floats:
        """Return (n,) float64 logits or standardised targets. No row affects another's."""

    def contributions(self, features: Features) -> Floats:
        """Return (n, columns): how far each number, then category, column moved each margin."""

    def files(self) -> dict[str, bytes]:
        """Return what ``Family.load`` needs, by file name."""


@runtime_checkable
class HasHiddenLayer(Protocol):
    """A scorer with a layer that a penalty can be set on."""

    def hidden(self, features: Features) -> Floats:
        """Return the hidden layer, (n, width)."""


@dataclass(frozen=True)
class PenaltyConfig:
    """The fairness term of the loss: λ times a penalty from the registry."""

    name: str
    strength: float
    options: Options


@dataclass(frozen=True)
class SteeringConfig:
    """A second term, with a weight for each pair of groups. ``models.steering`` describes it."""

    target: Target
    #: A pair's aim is the limit, less this share of the margin that its test will need.
    margin_share: float
    #: The holdout's size over that of the validation part.
    holdout_ratio: float
    #: The term's share that is on the groups' rates. The rest is on one of ``DIVERGENCES``.
    rate_share: float
    divergence: str
    bandwidth: float


@dataclass(frozen=True)
class TrainConfig:
    """One model to train."""

    params: Params
    seed: int
    penalty: PenaltyConfig | None = None
    #: Fetches the unpenalised model with these settings, which a penalised one continues from.
    baseline: Callable[[], Scorer] | None = None
    #: Told the epoch (from 1), the λ in force and the validation margins as training goes.
    on_epoch: Callable[[int, float, Floats], None] | None = None
    steering: SteeringConfig | None = None
    #: Directions that this run keeps besides the problem's, in a family that ``takes_monotone``.
    held: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Trained:
    scorer: Scorer
    #: The margins of the training rows, which show whether the model has memorised them.
    train_margins: Floats
    #: Settings that training found, for penalised models that build on this one.
    settled: Params = field(default_factory=dict)
    #: If training has them at hand.
    validation_margins: Floats | None = None


class Trainer(Protocol):
    """Holds a problem in the form that a family trains on, so that it is encoded only once."""

    def fit(self, config: TrainConfig) -> Trained:
        """Train one model, or raise ``DivergedError``."""


class Family(ABC):
    """A kind of model. A ``fairtune.families`` entry point refers to an instance."""

    #: Whether it is a network trained on batches, which has a hidden layer to penalise.
    is_network = False
    takes_images = False
    takes_monotone = False
    #: The hyperparameters that shape a run which continues from the baseline, and no other.
    correction_keys: tuple[str, ...] = ()
    #: Whether the margins of a mix are that mix of the two models' margins.
    mixes_margins = False

    @abstractmethod
    def space(self, rows: int) -> Space:
        """Return the hyperparameters for a table of ``rows`` training rows.

        A family that can measure the penalty on rows that it does not fit has a boolean ``aside``.
        """

    def penalty_rows(self, params: Params, rows: int) -> int:
        """Return how many rows the penalty sees at a time, which sets the scale of ε."""
        return rows

    def check(self, space: Space) -> None:  # noqa: B027
        """Raise ``InputError`` if the study file's settings contradict each other."""

    def has_paths(self, params: Params) -> bool:
        """Tell whether a penalised run continues from the baseline, so that ``mixed`` works."""
        return self.mixes_margins

    def mixed(self, baseline: Scorer, end: Scorer, mix: float) -> Scorer:
        """Return the model ``mix`` of the way from a baseline to the run that continued from it."""
        raise NotImplementedError

    @abstractmethod
    def trainer(self, problem: Problem, device: str) -> Trainer: ...

    @abstractmethod
    def load(self, files: Mapping[str, bytes], params: Params, schema: Schema) -> Scorer: ...


@dataclass(frozen=True)
class NetworkFamily:
    """What the network and its training need of a ``TorchFamily``, which describes the fields."""

    build: Callable[[Params, int], nn.Module]
    settings: Space | None = None
    takes_images: bool = False
    initialise: Callable[[nn.Module, Params], None] | None = None
