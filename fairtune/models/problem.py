"""What a model is trained on, and how its outputs become decisions."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from fairtune.types import Floats, Task

if TYPE_CHECKING:
    from fairtune.data.dataset import Rows
    from fairtune.data.schema import Schema
    from fairtune.metrics.fairness.base import FairnessMetric
    from fairtune.spec.study import StudySpec


@dataclass(frozen=True)
class Link:
    """From a model's margin (a logit, or a standardised target) to its score.

    In a classification, ``centre`` and ``scale`` are the recalibration, if there is one.
    """

    task: Task
    centre: float = 0.0
    scale: float = 1.0

    def scores(self, margins: Floats) -> Floats:
        scaled = margins * self.scale + self.centre
        return np.asarray(expit(scaled)) if self.task == "classification" else scaled

    def standardised(self, labels: Floats) -> Floats:
        return (labels - self.centre) / self.scale


@dataclass(frozen=True)
class DecisionRule:
    """Rows are selected above a fixed score, or above the one that selects a share of them."""

    threshold: float | None = None
    selection_rate: float = 0.5

    @classmethod
    def of(cls, spec: StudySpec) -> DecisionRule:
        if spec.model.selection_rate is not None:
            return cls(selection_rate=spec.model.selection_rate)
        if spec.model.threshold is None and spec.task == "classification":
            return cls(0.5)
        return cls(spec.model.threshold)

    def threshold_for(self, scores: Floats, weights: Floats | None) -> float:
        """Return the threshold, found on these rows if it depends on data."""
        if self.threshold is not None:
            return self.threshold
        values, position = np.unique(scores, return_inverse=True)
        mass = np.bincount(position, weights)
        above = 1 - np.cumsum(mass) / mass.sum()
        # Equal scores are selected together, so take the attainable share that is nearest.
        last = int(np.abs(above[:-1] - self.selection_rate).argmin()) if len(values) > 1 else 0
        return float(values[last : last + 2].mean())


@dataclass(frozen=True)
class Problem:
    """Everything that training may see. The holdout is not part of it."""

    schema: Schema
    train: Rows
    validation: Rows
    metric: FairnessMetric
    rule: DecisionRule
    #: Number columns in which the score may only rise (1) or fall (-1).
    monotone: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: StudySpec, schema: Schema, train: Rows, validation: Rows) -> Problem:
        monotone = {name: int(sign) for name, sign in spec.model.monotone.items()}
        return cls(schema, train, validation, spec.target.kind, DecisionRule.of(spec), monotone)

    @cached_property
    def link(self) -> Link:
        if self.train.task == "classification":
            return Link("classification")
        labels = self.train.labels
        return Link("regression", float(labels.mean()), float(labels.std()) or 1.0)

    @cached_property
    def prior(self) -> float:
        """The margin of the best constant model."""
        mean = np.average(self.link.standardised(self.train.labels), weights=self.train.weights)
        if self.train.task == "regression":
            return float(mean)
        share = np.clip(mean, 1e-6, 1 - 1e-6)
        return float(np.log(share / (1 - share)))
