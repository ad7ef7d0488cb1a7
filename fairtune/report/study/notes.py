"""What is worth knowing beside a study's verdict, but casts no doubt on it."""

from fairtune.fairness.registry import FAIRNESS_METRICS
from fairtune.report.numbers import percent
from fairtune.report.study.view import View
from fairtune.report.terms import unit_of

#: Another gap has got worse when it has grown by this much.
_WIDENED = 0.05
#: The share selected has moved when it differs by the first of these, and moved far when it differs
#: by the second, or by the third's share of itself.
_MOVED, _FAR, _FAR_OF_ITSELF = 0.01, 0.05, 0.25


def share_selected(view: View) -> str:
    """Say if the gap closed by selecting fewer of everybody, or the share selected moved far."""
    if not (model := view.selected):
        return ""
    before, after = (one.holdout["selection_rate"] for one in (view.baseline, model))
    if before is None or after is None or abs(after - before) < _MOVED:
        return ""
    change = f"{percent(after)} of the rows, against {percent(before)} under the baseline"
    if after < before and _closed(view) and _fell_for_all(view):
        return f"The gap closed by selecting fewer people of every group: {change}."
    if abs(after - before) >= min(_FAR, _FAR_OF_ITSELF * before):
        return (
            f"The model selects far {'fewer' if after < before else 'more'} people: {change}. To "
            "hold that share, set model.selection_rate."
        )
    return ""


def _closed(view: View) -> bool:
    before, after = view.baseline.holdout.get(view.metric.name), view.judgement.value
    return (
        before is not None
        and after is not None
        and view.metric.gap(after) < view.metric.gap(before)
    )


def _fell_for_all(view: View) -> bool:
    assert view.selected
    return all(
        ours.selection_rate < theirs.selection_rate
        for ours, theirs in zip(view.selected.groups, view.baseline.groups, strict=True)
        if ours.in_target and ours.selection_rate is not None and theirs.selection_rate is not None
    )


def traded(view: View) -> str:
    """Name the other gap between decisions that grew most."""
    holdout = view.selected.holdout if view.selected else {}
    changes = [
        (after - before, before, after, other)
        for name, other in FAIRNESS_METRICS.items()
        if other.of_decisions and not other.floor and other is not view.metric
        if (before := view.baseline.holdout.get(name)) is not None
        if (after := holdout.get(name)) is not None and after - before >= _WIDENED
    ]
    if not changes:
        return ""
    _, before, after, other = max(changes, key=lambda change: change[0])
    return (
        f"Another measure of fairness got worse: the {other.noun} went from "
        f"{unit_of(other).bare(before)} to {unit_of(other).words(after)}."
    )
