"""A study's cautions."""

from collections.abc import Iterator

from fairtune.data.checks.memorised import memorised_warning
from fairtune.migrations.results import cautions_in_warnings, dropped_without_outcome
from fairtune.report.cautions import groups, rows
from fairtune.report.cautions.calibration import miscalibrated
from fairtune.report.numbers import capital, listing, percent, plural, quoted, sentences
from fairtune.report.strata import StrataView, strata_cautions
from fairtune.report.study.directions import turned
from fairtune.report.study.view import View
from fairtune.report.terms import UTILITY_TERMS
from fairtune.results.cautions import LITTLE_GAIN, Caution
from fairtune.results.study import EARLIER_LOOK

_NO_OUTCOME = "missing target"


def study_cautions(view: View) -> list[Caution]:
    """Return the cautions, the gravest first."""
    data, rule = view.data, view.result.target.rule
    tested = (view.selected or view.baseline).groups
    vouched = bool(view.result.record.settings["fairness"].get("trust_probabilities"))
    return [
        *_memorised(view),
        *_useless(view),
        *_leaks(view),
        *rows.copied(data.copies),
        *cautions_in_warnings(view.result),
        *_dropped(view),
        *_not_streamed(view),
        *_reused(view),
        *_better_earlier(view),
        *_cut_short(view),
        *_reversed(view),
        *miscalibrated(view.selected.explanation if view.selected else None),
        *strata_cautions(
            StrataView.of(view.judgement.by_attribute, view.metric, view.limit, view.findings)
        ),
        *rows.estimated(tested, data.cut_probabilities, vouched=vouched),
        *groups.excluded(view.coverage, tested, rule.name if rule else None),
        *groups.empty(tested, data.targeted, f"in the {view.sample}"),
        *(
            caution
            for test, metric in zip(view.findings or (view.judgement,), view.metrics, strict=False)
            for caution in groups.small(tested, test, metric, f"{view.part} row")
        ),
        *rows.unlabelled(*without_outcome(view)),
        *rows.unknown({name: data.unknown[name] for name in data.sensitive}, data.rows),
    ]


def without_outcome(view: View) -> tuple[str, bool]:
    data = view.data
    if not (metric := next((one for one in view.metrics if one.needs_labels), None)):
        return _untested(view)
    if data.rows_unlabelled:  # they serve another limit, and this one can't use them
        lacking = data.rows_unlabelled + data.dropped.get(_NO_OUTCOME, 0)
        told, _ = rows.without_outcome(metric, lacking, {})
        return sentences(told, _untested(view)[0]), lacking >= rows.MANY_UNLABELLED * data.rows
    # Bins that were cut with the dropped rows have other names, and no known size.
    shares = {
        (attribute, group): lacking / (data.groups[attribute][group] + lacking)
        for attribute in data.sensitive
        for group, lacking in data.unlabelled.get(attribute, {}).items()
        if lacking and group in data.groups[attribute]
    }
    dropped = data.dropped.get(_NO_OUTCOME, 0)
    told, many = rows.without_outcome(metric, dropped, shares)
    return told, many or dropped >= rows.MANY_UNLABELLED * (data.rows + dropped)


def _untested(view: View) -> tuple[str, bool]:
    data = view.data
    if not (total := max((sum(one.values()) for one in data.untested.values()), default=0)):
        return "", False
    causes = {
        "a weight": data.weight,
        "an exposure": data.exposure,
        "a time": data.split.kind == "time",
        "their share of the holdout": data.split.kind == "column",
    }
    many = total >= rows.MANY_UNLABELLED * data.rows or any(
        lacking >= rows.MANY_UNLABELLED * data.groups[attribute].get(group, data.rows)
        for attribute, by_group in data.untested.items()
        for group, lacking in by_group.items()
    )
    cause = " or ".join(name for name, applies in causes.items() if applies)
    return f"The test leaves out {plural(total, 'row')} with no outcome, for lack of {cause}.", many


def _useless(view: View) -> Iterator[Caution]:
    if not (model := view.selected) or view.data.memorised_start:
        return
    utility, pair = view.utility, model.against_baseline.utility
    ours, baseline, constant = pair.first, pair.second, model.constant_utility
    if (gain := model.against_constant) and gain.name != view.result.utility:
        # The decision is judged by another figure, which the baseline was not measured against.
        utility, ours, constant, baseline = UTILITY_TERMS[gain.name], gain.first, gain.second, None
    figures = (
        f"{capital(utility.name)} is {utility.text(ours)}, against {utility.text(constant)} for "
        "giving everyone the same answer"
    )
    if model.beats_constant is False:
        ahead = ours is not None and constant is not None and ours > constant
        doubt = ", a lead that could be chance" * ahead
        yield Caution(
            kind="useless_model",
            message=f"The model is no better than a constant. {figures}{doubt}.",
        )
    elif ours is not None and baseline is not None and constant is not None and baseline > constant:
        kept = utility.cost(constant, ours) / utility.cost(constant, baseline)
        if kept < LITTLE_GAIN:
            yield Caution(
                kind="useless_model",
                message=f"The model keeps only {percent(kept, 0)} of what the baseline gains. "
                f"{figures} and {utility.text(baseline)} for the baseline.",
            )


def _leaks(view: View) -> Iterator[Caution]:
    if leaks := view.data.leaks:
        named = [f"{quoted(one.feature)} ({one.measure} {one.strength:.2f})" for one in leaks]
        yield Caution(
            kind="leak",
            message=f"The outcome can be read almost exactly from {listing(named, 3)}. If that is "
            "not known when the decision is made, none of these figures will hold in use: list it "
            "in data.drop. If it is, list it in data.known_beforehand.",
        )


def _dropped(view: View) -> Iterator[Caution]:
    data, lacking = view.data, dropped_without_outcome(view.result)
    if lacking >= rows.MANY_UNLABELLED * (data.rows + lacking):
        told = f"The study left out {plural(lacking, 'row')} without an outcome."
        yield from rows.unlabelled(told, many=True)


def _reversed(view: View) -> Iterator[Caution]:
    if effects := view.selected.reversed_effects if view.selected else {}:
        is_free = view.result.record.settings["model"].get("monotone") == "free"
        remedy = (
            'Without model.monotone = "free", a study keeps these directions.'
            if is_free
            else 'model.monotone = "auto" forbids it for numbers and for columns of two categories.'
        )
        yield Caution(
            kind="reversed_effect",
            message=f"The model turns round what the baseline found: {turned(effects)}. "
            f"Such decisions are hard to defend. {remedy}",
        )


def _memorised(view: View) -> Iterator[Caution]:
    if found := view.data.memorised:
        message = memorised_warning(found, is_start=view.data.memorised_start)
        yield Caution(kind="incumbent_saw_rows", message=message)


def _cut_short(view: View) -> Iterator[Caution]:
    search = view.result.record.settings.get("search", {})
    counts = [
        f"{stage.finished:,} of {search[f'{name}_trials']:,} {name} trials"
        for name, stage in view.result.stages.items()
        if stage.cut_short
    ]
    if counts:
        yield Caution(
            kind="cut_short",
            message=f"The search was cut short by its timeout, after {listing(counts)}. The "
            "verdict holds for this model, but a longer search may find a better one. Raise "
            "search.timeout to continue it.",
        )


def _not_streamed(view: View) -> Iterator[Caution]:
    result = view.result
    if result.verdict == "confirmed" and result.awaits_streaming:
        command = "verify" if result.chosen_by_user else "run"
        yield Caution(
            kind="not_streamed",
            message="The model was tested on a sample. The table's other rows could still withdraw "
            f"its confirmation: run `fairtune {command}` where the table is, to score them.",
        )


def _better_earlier(view: View) -> Iterator[Caution]:
    result, utility = view.result, view.utility
    if not (earlier := result.confirmed_earlier) or result.is_withdrawn:
        return
    found = (
        f"Before it was continued, this study confirmed a model with {utility.name} "
        f"{utility.text(earlier.utility)}"
    )
    if result.verdict == "confirmed" and view.selected:
        ours = view.selected.holdout[result.utility] or 0.0
        if ours > earlier.utility or utility.text(ours) == utility.text(earlier.utility):
            return
        found += f", against this one's {utility.text(ours)}"
    yield Caution(
        kind="better_earlier",
        message=f"{found}. That confirmation stands. The output folder that held it keeps it in "
        f"{EARLIER_LOOK}{earlier.look}.",
    )


def _reused(view: View) -> Iterator[Caution]:
    result = view.result
    if (looks := result.holdout_looks) <= 1 or not result.holdout_read:
        return
    allowance = "The stated confidence holds for one look"
    if result.target.confidence != result.record.settings["fairness"]["confidence"]:
        allowance = "The stricter test allows for the tries, but not for what they revealed"
    yield Caution(
        kind="holdout_reused",
        message=f"The people in this holdout have been looked at {looks} times. {allowance}: if "
        "earlier results shaped this study, confirm it on new rows.",
    )
