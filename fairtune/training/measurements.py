"""What is measured of a model after training, on the validation and the training rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from fairtune.errors import FairtuneError
from fairtune.metrics import Outcomes, Target, cvm, forecast, signed_gaps, target_value, utility
from fairtune.models.saved import SavedModel
from fairtune.results.record import Record
from fairtune.spec.study import StudySpec
from fairtune.types import Floats, Json, Params

#: Scores "hardly vary" below this standard deviation, or below this share of the baseline's.
#: A regression's are measured in standard deviations of its target, whose units are arbitrary.
_FLAT, _FLAT_SHARE = 1e-9, 0.01
#: A "handful" of decisions is this many, or this share of the baseline's rarer decision.
_HANDFUL, _HANDFUL_SHARE = 5, 0.02
#: The groups' rates have changed sides when their cosine with the baseline's is below this.
_OPPOSED = -0.5


class PathPoint(Record):
    """One mix on a path, on validation."""

    mix: float
    utility: float
    value: float
    cvm: float | None
    chance: float


class Measurements(Record):
    """A trial's ``details``. The figures are on validation unless they say otherwise."""

    utility: float
    #: The target metric, and what ``Forecast`` says of its test on the holdout.
    value: float | None
    margin: float
    spread: float
    chance: float
    cvm: float | None
    train_value: float | None
    #: Each group's rate less that of all, as ``signed_gaps`` gives them.
    signs: list[float]
    train_signs: list[float]
    score_sd: float
    #: The number of rows selected, or of those not selected if they are fewer.
    rarer_decisions: int
    #: Hyperparameters that training found, for penalised models that build on this one.
    settled: Params = Field(default_factory=dict)
    #: From the baseline, through this model at a mix of 1, to the fairest on that line.
    path: list[PathPoint] = Field(default_factory=list)
    #: The baseline's plain directions that the path turns round by the time that it would pass.
    reversed_effects: dict[str, int] = Field(default_factory=dict)

    def is_collapsed(self, baseline: Measurements | None = None) -> bool:
        """Tell whether a model looks fair only because it hardly tells the rows apart."""
        baseline = baseline or self
        handful = max(_HANDFUL, _HANDFUL_SHARE * baseline.rarer_decisions)
        return (
            self.score_sd <= max(_FLAT, _FLAT_SHARE * baseline.score_sd)
            or self.rarer_decisions <= handful < baseline.rarer_decisions / 2
            or self.rarer_decisions == 0 < baseline.rarer_decisions
        )

    def signed_gaps(self, target: Target, baseline: Measurements) -> tuple[float, float]:
        """Return the validation and the training gap, negative if two groups have changed sides."""
        # Only between two groups must a gap pass through 0 in order to change sides.
        is_one_pair = np.count_nonzero(baseline.signs) <= 2

        def signed(value: float | None, signs: list[float], before: list[float]) -> float:
            gap = 0.0 if value is None else target.gap(value)
            lengths = np.linalg.norm(signs) * np.linalg.norm(before)
            return -gap if is_one_pair and np.dot(signs, before) < _OPPOSED * lengths else gap

        return (
            signed(self.value, self.signs, baseline.signs),
            signed(self.train_value, self.train_signs, baseline.train_signs),
        )

    def attrs(self, metric: str, baseline: Measurements | None) -> Json:
        """Return the figures that the dashboard shows as columns."""
        collapsed = self.is_collapsed(baseline)
        return {
            "utility": self.utility,
            "cvm": self.cvm,
            metric: self.value,
            "collapsed": collapsed,
        }


@dataclass(frozen=True)
class FittedModel:
    """A model fresh from training, and what it does on the rows that training saw."""

    model: SavedModel
    train: Outcomes
    validation: Outcomes
    settled: Params
    #: Those of the training rows, and of the validation rows.
    margins: tuple[Floats, Floats]

    def measure(self, spec: StudySpec, holdout_rows: int) -> Measurements:
        metric, train, validation = spec.target.metric, self.train, self.validation
        useful = utility(spec.utility, validation)
        if useful is None:
            raise FairtuneError(
                f"{spec.utility} is undefined on the validation rows, which have only one label. "
                "Use more rows, or a larger validation share in data.split_shares."
            )
        rows, selected = len(validation.selected), int(validation.selected.sum())
        foreseen = forecast(spec.target, validation, holdout_rows / rows)
        by_decision = spec.target.kind.of_decisions
        return Measurements(
            utility=useful,
            value=foreseen.value,
            margin=foreseen.margin,
            spread=foreseen.spread,
            chance=foreseen.chance,
            cvm=cvm(validation, metric),
            train_value=target_value(metric, train),
            signs=signed_gaps(metric, validation) if by_decision else [],
            train_signs=signed_gaps(metric, train) if by_decision else [],
            score_sd=float(validation.scores.std()) / self.model.link.scale,
            rarer_decisions=min(selected, rows - selected),
            settled=self.settled,
        )
