"""What to do about a study that confirmed nothing."""

from fairtune.report.numbers import count, sentences
from fairtune.report.study.view import View
from fairtune.results.study import SelectedModel

_CLOSER = (
    "To get closer, try more trials (search.sweep_trials), a stronger penalty (search.lambda), or "
    "another penalty or model family."
)


def advice(view: View, *, useless: bool) -> str:
    """More rows are advised only where they would confirm a model that is worth having."""
    result, model = view.result, view.selected
    if result.verdict == "confirmed" or view.data.copies or result.chosen_by_user:
        return ""
    if not model:
        return (
            "Check that the features predict the target, and try a weaker penalty "
            "(search.lambda) or, for a rare outcome, model.selection_rate."
        )
    if (rate := model.holdout["selection_rate"]) in (0, 1):
        return f"{'Raise' if rate else 'Lower'} model.threshold, or set model.selection_rate."
    if useless:
        return (
            "Confirming this model would be worth little. Try a looser limit or, if the baseline "
            "is no better, features that predict the outcome."
        )
    value = view.judgement.value
    if value is None or any(row.in_target and not row.rows for row in model.groups):
        return "Add rows, merge small groups (data.recode) or set fairness.min_group_share."
    if model.tested and view.metric.allows(value, view.limit):
        return sentences(_more_rows(view, model), _looser(view, model))
    if not result.calibration.confirmable:
        too_small = "A holdout of this size is too small to confirm this limit."
        return sentences(too_small, _CLOSER * (result.verdict == "not_met"), _looser(view, model))
    return sentences(_near_miss(view) or _CLOSER, _looser(view, model))


def _near_miss(view: View) -> str:
    """Tell of the model that was tested, if it was within the limit and only its bound was not."""
    first = next(iter(view.result.candidates), None)
    test = first.holdout if first and not first.delivered else None
    if not test or test.value is None or not view.metric.allows(test.value, view.limit):
        return ""
    return (
        f"The safer model that was tested had {view.unit.words(test.value, view.limit)} on the "
        f"holdout, but its bound was {view.unit.words(test.bound, view.limit)}. More rows might "
        "confirm a model like it."
    )


def _more_rows(view: View, model: SelectedModel) -> str:
    if model.bound is None:
        return ""
    if model.rows_needed is None:
        return "The estimate is too close to the limit for any realistic holdout to settle it."
    return sentences(
        f"If the estimate held, a holdout of about {count(model.rows_needed)} rows, in place of "
        f"{count(view.data.parts.holdout)}, would confirm the target.",
        "They need no outcome (data.unlabelled)." * (not view.metric.needs_labels),
    )


def _looser(view: View, model: SelectedModel) -> str:
    if model.confirmable_limit is None:
        return ""
    return (
        f"A limit of {view.unit.chosen(model.confirmable_limit, long=True)} could probably be "
        "confirmed on a table of this size. Testing it on these same rows counts as a second look."
    )
