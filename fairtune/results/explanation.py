"""What makes a model's gap, what its features do, and what it changes: ``explain.json``.

Log-odds stand for the output itself in a regression, and for its logarithm with a log link.
"""

from collections.abc import Mapping
from typing import Literal, Self, TypeAlias

from pydantic import Field

from fairtune.results.record import Record
from fairtune.types import Direction, TaskKind

#: The model that is explained, and those that it is set beside.
ModelRole: TypeAlias = Literal["model", "baseline", "incumbent"]
CORRECTION = "the correction"


class GapShares(Record):
    #: The first group's mean log-odds less the second's.
    gap: float
    #: Each feature's part of it, the largest first. They add up to it.
    features: dict[str, float]
    #: How many pairs of rows were drawn; ``None`` if every row took part.
    sampled: int | None
    #: The column of the score that the model corrects. ``features`` are then it and ``CORRECTION``.
    start_from: str | None = None

    def of_correction(self, start_from: str) -> Self:
        """Merge the other features' shares, which leave out what they do within the score."""
        start = self.features.get(start_from, 0.0)
        shares = {start_from: start, CORRECTION: self.gap - start}
        ranked = dict(sorted(shares.items(), key=lambda share: -abs(share[1])))
        return self.model_copy(update={"features": ranked, "start_from": start_from})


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
    #: The standard errors of observed less predicted.
    error: float | None = None
    bins_error: list[float] = Field(default_factory=list)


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
    task: TaskKind
    #: Which predictions are favourable.
    direction: Direction = "higher"
    #: Whether the model has a log link, so that its gaps and effects are in logarithms.
    multiplicative: bool = False
    rows: int
    attributes: dict[str, AttributeGap]
    effects: list[FeatureEffect]
    calibration: dict[ModelRole, list[CalibrationRow]]
    #: Against each other model. The incumbent is set to select the same share of the rows.
    swaps: dict[ModelRole, list[SwapRow]]

    def of_corrections(self, starts: Mapping[ModelRole, str]) -> Self:
        """Keep only what is true of the whole score, for models that correct these columns.

        Changing a feature would also change the score that such a model starts from, in a way that
        is not known. So the model has an effect for that score alone.
        """
        attributes = {}
        for name, gap in self.attributes.items():
            own = gap.of_correction(starts["model"]) if "model" in starts else gap
            if gap.baseline and "baseline" in starts:
                own = own.model_copy(
                    update={"baseline": gap.baseline.of_correction(starts["baseline"])}
                )
            attributes[name] = own
        effects = []
        for effect in self.effects:
            changes = {
                role: line
                for role, line in effect.changes.items()
                if starts.get(role, effect.feature) == effect.feature
            }
            if "model" in changes:
                effects.append(effect.model_copy(update={"changes": changes}))
        return self.model_copy(update={"attributes": attributes, "effects": effects})


class ExplainedModel(ExplanationResult):
    """An explanation on its own, and not in a study's result."""

    format: int
    study: str | None
    fingerprint: str
    warnings: list[str]
