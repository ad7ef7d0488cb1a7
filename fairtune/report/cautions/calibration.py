"""The caution that the delivered scores no longer mean what they say."""

from collections.abc import Iterator
from dataclasses import dataclass

from fairtune.report.names import quoted_group
from fairtune.report.numbers import percent, significant
from fairtune.results.cautions import Caution
from fairtune.results.explanation import CalibrationRow, ExplanationResult

#: So many standard errors. Each group has up to eleven comparisons.
_BEYOND_CHANCE = 3.5
#: Scores are badly calibrated if they are off by this share of what happened.
_BAD = 0.2
#: The baseline's were not, if they were off by less than that, or than this share of the model's.
_BETTER = 0.5


@dataclass(frozen=True)
class _Miss:
    size: float
    predicted: float
    observed: float
    is_whole: bool


def miscalibrated(explanation: ExplanationResult | None) -> Iterator[Caution]:
    """Name the worst miss, overall or in a group, that the baseline did not have."""
    if not explanation or not {"model", "baseline"} <= explanation.calibration.keys():
        return
    found, models = [], explanation.calibration
    for ours, theirs in zip(models["model"], models["baseline"], strict=True):
        before = _misses(explanation, theirs)
        for miss in _misses(explanation, ours):
            earlier = max((one.size for one in before if one.is_whole == miss.is_whole), default=0)
            if miss.size > _BAD and earlier <= max(_BAD, _BETTER * miss.size):
                found.append((miss, ours))
    if not found:
        return
    miss, row = max(found, key=lambda one: (one[0].is_whole, one[0].size))
    who = quoted_group(row.attribute, row.group) if row.attribute and row.group else "all rows"
    where = f"For {who}" if miss.is_whole else f"In one band of scores for {who}"
    shown = percent if explanation.task == "classification" else significant
    what = "favourable outcomes" if explanation.task == "classification" else "on average"
    yield Caution(
        kind="miscalibrated",
        message=f"The scores are less well calibrated than the baseline's. {where}, the model "
        f"predicts {shown(miss.predicted)} {what}, and the actual figure is "
        f"{shown(miss.observed)}. Do not read them as risks or costs. model.calibrate mends a "
        "miss that all groups share; one in a single group is a price of the limit.",
    )


def _misses(explanation: ExplanationResult, row: CalibrationRow) -> list[_Miss]:
    """Return those that are beyond chance, in the whole group and in its bands of scores."""
    if row.error is None:
        return []
    bands = zip(row.bins_predicted, row.bins_observed, row.bins_error, strict=True)
    return [
        _Miss(abs(predicted - observed) / unit, predicted, observed, is_whole=not index)
        for index, (predicted, observed, error) in enumerate(
            [(row.predicted, row.observed, row.error), *bands]
        )
        if abs(predicted - observed) > _BEYOND_CHANCE * error
        and (unit := max(_unit(explanation, observed), _unit(explanation, row.observed))) > 0
    ]


def _unit(explanation: ExplanationResult, observed: float) -> float:
    """Return what a miss is a share of. A plain regression may have no true zero."""
    if explanation.task == "classification":
        return min(observed, 1 - observed)
    if explanation.multiplicative:
        return observed
    bands = explanation.calibration["baseline"][0].bins_observed
    return max(bands) - min(bands)
