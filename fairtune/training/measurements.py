"""A trial as validation saw it: what is measured after training, and how the stages read it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fairtune.errors import FairtuneError
from fairtune.jobs import TrialRecord
from fairtune.metrics import Outcomes, cvm, forecast, signed_gaps, target_value, utility
from fairtune.spec.study import StudySpec
from fairtune.types import Json

#: Scores "hardly vary" below this standard deviation, or below this share of the baseline's.
#: A regression's are measured in standard deviations of its target, whose units are arbitrary.
_FLAT, _FLAT_SHARE = 1e-9, 0.01
#: A "handful" of decisions is this many, or this share of the baseline's rarer decision.
_HANDFUL, _HANDFUL_SHARE = 5, 0.02
#: The groups' rates have changed sides when their cosine with the baseline's is below this.
_OPPOSED = -0.5


@dataclass(frozen=True)
class Arm:
    """One way to trade utility for fairness. Each has a curve of its own."""

    family: str
    penalty: str
    #: Whether the penalty is measured on rows that the model does not fit.
    aside: bool = False

    @classmethod
    def of(cls, proposal: Json) -> Arm:
        aside = bool(proposal["params"].get("aside"))
        return cls(proposal["family"], proposal["penalty"], aside)


def measurements(
    spec: StudySpec, validation: Outcomes, train: Outcomes, holdout_ratio: float
) -> Json:
    """Return the ``details`` of a trial."""
    metric = spec.target.metric
    useful = utility(spec.utility, validation)
    if useful is None:
        raise FairtuneError(
            f"{spec.utility} is undefined on the validation rows, which have only one label. "
            "Use more rows, or a larger validation share in data.split_shares."
        )
    foreseen = forecast(spec.target, validation, holdout_ratio)
    selected = int(validation.selected.sum())
    by_decision = metric not in ("ks_gap", "cvm")
    return {
        "utility": useful,
        "value": foreseen.value,
        "cvm": cvm(validation, metric),
        "margin": foreseen.margin,
        "spread": foreseen.spread,
        "chance": foreseen.chance,
        "train_value": target_value(metric, train),
        "signs": signed_gaps(metric, validation) if by_decision else [],
        "train_signs": signed_gaps(metric, train) if by_decision else [],
        "score_sd": float(validation.scores.std()) / _unit_of_scores(train),
        "rarer_decisions": min(selected, len(validation.selected) - selected),
    }


def _unit_of_scores(train: Outcomes) -> float:
    if train.task == "classification" or train.labels is None:
        return 1.0
    return float(train.labels.std()) or 1.0


def is_collapsed(details: Json, baseline: Json) -> bool:
    """Tell whether a model looks fair only because it hardly tells the rows apart."""
    handful = max(_HANDFUL, _HANDFUL_SHARE * baseline["rarer_decisions"])
    return bool(
        details["score_sd"] <= max(_FLAT, _FLAT_SHARE * baseline["score_sd"])
        or details["rarer_decisions"] <= handful < baseline["rarer_decisions"] / 2
        or details["rarer_decisions"] == 0 < baseline["rarer_decisions"]
    )


@dataclass(frozen=True)
class Point:
    """A usable trial. Gaps are on the scale of ``as_gap``, and negative if two groups swap."""

    trial: TrialRecord
    strength: float
    utility: float
    gap: float
    train_gap: float
    cvm: float

    @classmethod
    def of(cls, spec: StudySpec, trial: TrialRecord, baseline: Json) -> Point | None:
        """Return ``None`` for a trial that is unfinished, failed, collapsed or undefined."""
        details = trial.details
        if trial.state != "COMPLETE" or details["value"] is None or is_collapsed(details, baseline):
            return None

        # Only between two groups must a gap pass through 0 in order to change sides.
        is_one_pair = np.count_nonzero(baseline["signs"]) <= 2

        def signed(prefix: str) -> float:
            value = details[f"{prefix}value"]
            gap = 0.0 if value is None else spec.target.gap(value)
            now, before = np.array(details[f"{prefix}signs"]), np.array(baseline[f"{prefix}signs"])
            opposed = is_one_pair and now @ before < _OPPOSED * np.linalg.norm(
                now
            ) * np.linalg.norm(before)
            return -gap if opposed else gap

        return cls(
            trial,
            trial.proposal.get("lambda", 0.0),
            details["utility"],
            signed(""),
            signed("train_"),
            details["cvm"] or 0.0,
        )


def complete(trials: Iterable[TrialRecord]) -> list[TrialRecord]:
    """Return the COMPLETE trials by slot, an order that no lost worker changes."""
    return sorted((t for t in trials if t.state == "COMPLETE"), key=lambda trial: trial.slot)
