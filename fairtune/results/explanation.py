"""What makes a model's gap, what its features do, and what it changes: ``explain.json``.

Log-odds stand for the output itself in a regression.
"""

from typing import Literal, TypeAlias

from pydantic import Field

from fairtune.results.record import Record
from fairtune.types import Direction, Task

#: The model that is explained, and those that it is set beside.
ModelRole: TypeAlias = Literal["model", "baseline", "incumbent"]


class GapShares(Record):
    #: The first group's mean log-odds less the second's.
    gap: float
    #: Each feature's part of it, the largest first. They add up to it.
    features: dict[str, float]
    #: How many pairs of rows were drawn; ``None`` if every row took part.
    sampled: int | None


class AttributeGap(GapShares):
    #: The groups that lie furthest apart: under the baseline, if there is one.
    pair: list[str]
    #: Whether rows count by their probabilities of being in the groups.
    estimated: bool
    baseline: GapShares | None


class FeatureEffect(Record):
    """The change in mean log-odds when every row is given each of some values."""

    feature: str
    kind: Literal["number", "date", "category"]
    #: Dates are days since 1899-12-30.
    values: list[float] | list[str]
    changes: dict[ModelRole, list[float]]
    #: A number's special codes, and the change for each.
    codes: list[float] = Field(default_factory=list)
    code_changes: dict[ModelRole, list[float]] = Field(default_factory=dict)


class CalibrationRow(Record):
    """The labelled rows of one group, or of all where it is ``None``, in bins of their scores."""

    attribute: str | None
    group: str | None
    rows: int
    predicted: float
    observed: float
    bins_predicted: list[float]
    bins_observed: list[float]


class Swapped(Record):
    """Rows whose decision changed one way."""

    rows: int
    #: Of the group's rows.
    share: float
    #: The mean true outcome of those that have one.
    outcome: float | None


class SwapRow(Record):
    attribute: str | None
    group: str | None
    rows: int
    newly_selected: Swapped
    newly_refused: Swapped


class ExplanationResult(Record):
    task: Task
    #: Which predictions are favourable.
    direction: Direction = "higher"
    rows: int
    attributes: dict[str, AttributeGap]
    effects: list[FeatureEffect]
    calibration: dict[ModelRole, list[CalibrationRow]]
    #: Against each other model. The incumbent is set to select the same share of the rows.
    swaps: dict[ModelRole, list[SwapRow]]


class ExplainedModel(ExplanationResult):
    """An explanation on its own, and not in a study's result."""

    format: int
    study: str | None
    fingerprint: str
    warnings: list[str]
