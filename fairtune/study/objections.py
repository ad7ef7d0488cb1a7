"""What bars a confirmation, even of a model whose bound is within the limit."""

from fairtune.inference.assessment import Assessment
from fairtune.inference.paired import against_constant
from fairtune.metrics import Outcomes
from fairtune.results.figures import Difference
from fairtune.spec.study import StudySpec
from fairtune.training.stored_dataset import StoredDataset
from fairtune.types import UtilityName

_NOT_READ = "The holdout was not read, so nothing was tested."
_COPIED = "Rows of the table are copies of each other, so the holdout is not new to the model."
_MEMORISED = "The score that it starts from has seen these rows, so they are not new to the model."
_USELESS = (
    "It is within the limit, but so is giving everyone the same answer. Only a model that does "
    "better than that, beyond chance, is confirmed."
)


def judged(dataset: StoredDataset, outcomes: Outcomes, found: Assessment) -> Assessment:
    """Return what the test ``found`` of a model's ``outcomes``, less a pass that can't stand."""
    if not dataset.reads_holdout:
        return found.without_bounds(_NOT_READ)
    if not found.passed:
        return found
    if dataset.about.summary.copies:
        return found.without_bounds(_COPIED)
    if dataset.about.summary.memorised_start:
        return found.without_bounds(_MEMORISED)
    if is_a_gain(gain_over_constant(dataset.spec, outcomes)) is False:
        return found.without_bounds(_USELESS)
    return found


def figure_of_usefulness(spec: StudySpec) -> UtilityName:
    """Return the figure in which a model must beat a constant.

    A study that sets the share to select can't give everyone one answer, and one that moves the
    threshold weighs the two errors unequally. Its decisions must then beat a lottery, whose
    balanced accuracy is a half whatever share it selects.
    """
    model = spec.model
    if not spec.task.is_classification or spec.utility == "auc":
        return spec.utility
    is_moved = model.threshold not in (None, 0.5) and spec.utility in ("accuracy", "f1")
    return "balanced_accuracy" if model.selection_rate or is_moved else spec.utility


def gain_over_constant(spec: StudySpec, outcomes: Outcomes) -> Difference:
    """The lower end of its interval is a one-sided bound at the test's confidence."""
    return against_constant(figure_of_usefulness(spec), outcomes, 2 * spec.limit.confidence - 1)


def is_a_gain(gain: Difference) -> bool | None:
    """Tell whether a gain is beyond chance. ``None`` if it can't be measured."""
    return None if gain.difference is None else bool(gain.interval and gain.interval[0] > 0)
