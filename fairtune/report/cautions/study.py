"""A study's cautions."""

from collections.abc import Iterator

from fairtune.report.cautions import groups
from fairtune.report.numbers import capital, percent
from fairtune.report.study.view import View
from fairtune.results.cautions import Caution, CautionKind

#: A model that keeps less of what the baseline gains over a constant is of little use.
_LITTLE = 1 / 3
#: The first release kept these facts only as warnings, which hold these words.
_WARNED: dict[CautionKind, str] = {
    "leak": "alone gives away the target",
    "copied_rows": "are exact copies of training rows",
}


def study_cautions(view: View) -> list[Caution]:
    """Return the cautions, the gravest first."""
    data, rule = view.data, view.result.target.rule
    rows = (view.selected or view.baseline).groups
    return [
        *_useless(view),
        *_warned(view),
        *_reused(view),
        *groups.excluded(left_out(view), view.min_group_share, rule.name if rule else None),
        *groups.empty(rows, data.targeted, "in the holdout"),
        *groups.small(rows, view.judgement, view.metric, "holdout row"),
        *groups.unknown({name: data.unknown[name] for name in data.sensitive}, data.rows),
    ]


def left_out(view: View) -> list[groups.LeftOut]:
    sizes = view.data.groups
    return [
        groups.LeftOut(attribute, name, sizes[attribute][name] / sum(sizes[attribute].values()))
        for attribute, names in view.data.left_out.items()
        for name in names
        if sizes[attribute][name]
    ]


def _useless(view: View) -> Iterator[Caution]:
    if not (model := view.selected):
        return
    utility, pair = view.utility, model.against_baseline.utility
    ours, baseline, constant = pair.first, pair.second, model.constant_utility
    figures = (
        f"{capital(utility.name)} is {utility.text(ours)}, against {utility.text(constant)} for "
        "giving everyone the same answer"
    )
    if model.beats_constant is False:
        ahead = ours is not None and constant is not None and ours > constant
        yield Caution(
            kind="useless_model",
            message=f"The model is of no use. {figures}{', a lead that could be chance' * ahead}.",
        )
    elif ours is not None and baseline is not None and constant is not None and baseline > constant:
        kept = utility.cost(constant, ours) / utility.cost(constant, baseline)
        if kept < _LITTLE:
            yield Caution(
                kind="useless_model",
                message=f"The model keeps only {percent(kept, 0)} of what the baseline gains. "
                f"{figures} and {utility.text(baseline)} for the baseline.",
            )


def _warned(view: View) -> Iterator[Caution]:
    for kind, words in _WARNED.items():
        for warning in view.result.warnings:
            if words in warning:
                yield Caution(kind=kind, message=warning)


def _reused(view: View) -> Iterator[Caution]:
    if (looks := view.result.holdout_looks) > 1:
        yield Caution(
            kind="holdout_reused",
            message=f"The people in this holdout have been looked at {looks} times. The stated "
            "confidence holds for one look: if earlier results shaped this study, confirm it on "
            "new rows.",
        )
