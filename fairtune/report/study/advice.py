"""What to do about a study that confirmed nothing."""

from fairtune.report.numbers import count, sentences
from fairtune.report.study.conflict import conflict
from fairtune.report.study.directions import if_free
from fairtune.report.study.testable import for_small_groups
from fairtune.report.study.view import View
from fairtune.results.study import SelectedModel

_TOO_SMALL = "A holdout of this size is too small to confirm this limit."


def advice(view: View, *, useless: bool) -> str:
    """More rows are advised only where they would confirm a model that is worth having."""
    result, model = view.result, view.selected
    if result.verdict == "confirmed" or view.data.copies or result.chosen_by_user:
        return ""
    if result.is_withdrawn:
        return "Run the study under a new name with a larger data.sample_rows."
    if not model:
        return (
            "Check that the features predict the target. For a rare outcome, set "
            "model.selection_rate."
        )
    if (rate := model.holdout["selection_rate"]) in (0, 1):
        return f"{'Raise' if rate else 'Lower'} model.threshold, or set model.selection_rate."
    if model.bound is None and any(row.estimated and row.in_target for row in model.groups):
        return ""  # the reason for the missing test gives the remedy
    if told := conflict(view):
        return sentences(told, if_free(view), for_small_groups(model) * bool(model.among_testable))
    if model.among_testable:
        return sentences(_for_the_others(view, model, useless=useless), for_small_groups(model))
    closer = _closer(view) * (result.verdict == "not_met")
    if any(len(groups) > 1 for groups in model.untestable_groups.values()):
        return sentences(for_small_groups(model), closer, _looser(view, model))
    if reversal := if_free(view):
        return sentences(reversal, _looser(view, model))
    if useless:
        return (
            "Confirming this model would be worth little. Try a looser limit or, if the baseline "
            "is no better, features that predict the outcome."
        )
    value = view.judgement.value
    if value is None or any(row.in_target and not row.rows for row in model.groups):
        return "Add rows, merge small groups (data.recode) or set fairness.min_group_share."
    if model.tested and view.metric.allows(value, view.limit):
        return sentences(_more_rows(view, model) or _near_miss(view), _looser(view, model))
    if not result.calibration.confirmable:
        return sentences(_TOO_SMALL, closer, _looser(view, model))
    return sentences(_near_miss(view) or _closer(view), _looser(view, model))


def _for_the_others(view: View, model: SelectedModel, *, useless: bool) -> str:
    """Say what would help among the groups that can be tested, unless they are confirmed."""
    if model.confirmed_groups:
        return ""
    if not view.result.calibration.confirmable:
        return _TOO_SMALL
    if reversal := if_free(view):
        return reversal
    if useless:
        return "Confirming this model would be worth little."
    return _near_miss(view) or _closer(view) * (not model.tested)


def _closer(view: View) -> str:
    settings = view.result.record.settings
    if settings["search"].get("lambda") is not None:
        return "The study file sets search.lambda. Remove it, and the search finds its own λ."
    if candidates := view.result.candidates:
        figures = [one.validation.metric for one in candidates if one.delivered]
        if not all(view.metric.allows(one, view.limit) for one in figures):
            return (
                "The validation rows were too few to guide the model to the limit. Add rows, or "
                "merge small groups (data.recode)."
            )
        return (
            "The model was within the limit on the validation rows. With more rows, those would "
            "be a better guide."
        )
    if view.passed_over:
        return (
            "Another trial was within the limit on the validation rows, but only the final path is "
            "tested. Raise search.constrained_trials, so that the search has more paths to choose "
            "from."
        )
    is_narrowed = settings["model"].get("family", "auto") != "auto" or settings["fairness"].get(
        "penalty"
    )
    return sentences(
        "No model got closer with these rows and features. More of either may help.",
        "So may leaving model.family and fairness.penalty to the search." * bool(is_narrowed),
    )


def _near_miss(view: View) -> str:
    """Tell of the model that was tested, if it was within the limit and only its bound was not."""
    tests = [one.holdout for one in view.result.candidates if one.holdout and not one.delivered]
    test = next(
        (
            one
            for one in tests
            if one.value is not None and one.bound is not None and not one.passed
            if view.metric.allows(one.value, view.limit)
        ),
        None,
    )
    if not test:
        return ""
    return (
        f"Another model that was tested had {view.unit.words(test.value, view.limit)} on the "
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
        f"{count(view.data.parts.holdout)}, would confirm the limit.",
        "They need no outcome (data.unlabelled)."
        * (not any(one.needs_labels for one in view.metrics)),
    )


def _looser(view: View, model: SelectedModel) -> str:
    if model.confirmable_limit is None:
        return ""
    return (
        f"A limit of {view.unit.chosen(model.confirmable_limit, long=True)} could probably be "
        "confirmed on a table of this size. Testing it on these same rows counts as a second look."
    )
