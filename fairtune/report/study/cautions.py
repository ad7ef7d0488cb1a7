"""What a reader who stops at the verdict must still know."""

from fairtune.report.numbers import level, listing, plural, quoted
from fairtune.report.study.view import View
from fairtune.report.terms import METRIC_TERMS

#: Another gap has got worse when it has grown by this much.
_WIDENED = 0.05
_FOUR_FIFTHS = 0.8
_TRADED = ("dp_gap", "eo_gap", "eodds_gap")


def cautions(view: View) -> list[str]:
    notes = (note(view) for note in (_looks, _constant, _ratio, _left_out, _unknown, _traded))
    return list(filter(None, notes))


def low_ratio(verdict: str | None, metric: str, ratio: float | None) -> str:
    """Say so if a confirmed gap in selection rates hides a ratio that the usual rule would fail."""
    if verdict != "confirmed" or metric != "dp_gap" or ratio is None or ratio >= _FOUR_FIFTHS:
        return ""
    return (
        "The gap is within its limit, but the impact ratio (the lowest selection rate over the "
        f"highest) is {METRIC_TERMS['impact_ratio'].unit.words(ratio, _FOUR_FIFTHS)}, which is "
        "below four-fifths."
    )


def _ratio(view: View) -> str:
    ratio = view.selected["holdout"].get("impact_ratio") if view.selected else None
    return low_ratio(view.result["verdict"], view.key, ratio)


def _looks(view: View) -> str:
    if (looks := view.result["holdout_looks"]) <= 1:
        return ""
    return (
        f"This holdout has been looked at {looks} times. The stated confidence holds for one "
        "look: if earlier results shaped this study, confirm it on new rows."
    )


def _constant(view: View) -> str:
    if not view.selected or view.selected["beats_constant"] is not False:
        return ""
    constant = view.utility.text(view.selected["constant_utility"])
    return f"Giving everyone the same answer has {view.utility.name} {constant}."


def _left_out(view: View) -> str:
    data = view.result["data"]
    groups = [
        quoted(group)
        for attribute, names in data["left_out"].items()
        for group in names
        if data["groups"][attribute][group]
    ]
    if not groups:
        return ""
    share = level(view.result["record"]["settings"]["fairness"]["min_group_share"])
    return (
        f"The verdict says nothing about {plural(len(groups), 'group')} with under {share} of "
        f"the rows, left out of the target: {listing(groups, 3)}."
    )


def _unknown(view: View) -> str:
    unknown = view.result["data"]["unknown"]
    parts = [
        f"{plural(unknown[name], 'row')} with no known {quoted(name)}"
        for name in view.result["record"]["settings"]["data"]["sensitive"]
        if unknown.get(name)
    ]
    return f"The table has {listing(parts)}, which that comparison leaves out." if parts else ""


def _traded(view: View) -> str:
    if not view.selected:
        return ""
    before, after = view.baseline["holdout"], view.selected["holdout"]
    growth = {
        key: after[key] - before[key]
        for key in _TRADED
        if key != view.key and None not in (before.get(key), after.get(key))
    }
    key = max(growth, key=growth.__getitem__, default=None)
    if key is None or growth[key] < _WIDENED:
        return ""
    other = METRIC_TERMS[key]
    return (
        f"Another measure of fairness got worse: the {other.name} went from "
        f"{other.unit.bare(before[key])} to {other.unit.words(after[key])}."
    )
