"""The models that the study could have delivered, and why it delivered this one."""

from collections.abc import Sequence

from fairtune.report.html_table import Cell, Row, Table
from fairtune.report.numbers import capital, level, plural, sentences, significant
from fairtune.report.study.view import View, model_name
from fairtune.results.study import Alternative, CandidateRow, SelectedModel

#: About this many candidates of a long sequence are shown, besides those that decided it.
_SHOWN = 8
_ONLY = (
    "It was the only candidate: of the models that seemed worth testing on the validation rows, "
    "it has the least penalty."
)


def why(view: View) -> str:
    if not (selected := view.selected):
        return "No trial gave a usable model, so there was nothing to test or to deliver."
    named = f"The delivered model is {model_name(selected)}."
    if not view.result.holdout_read:
        return (
            f"{named} No test was made. A test would deliver it if the holdout were just like "
            "the validation rows."
        )
    if view.result.chosen_by_user:
        passed = (
            "It had passed" if view.has_passed else "It is not confirmed, since that takes a pass"
        )
        return f"{named} It was chosen by hand, after the test. {passed} in the study's own test."
    withdrawn = "Its pass was then withdrawn, as it is outside the limit on the other rows."
    return sentences(named, _by_the_test(view, selected), withdrawn * view.result.is_withdrawn)


def _by_the_test(view: View, selected: SelectedModel) -> str:
    candidates = view.result.candidates
    if not candidates:
        return (
            f"No model {'on the final path ' * view.passed_over}was within the limit on the "
            "validation rows, so none was tested. The one delivered is the search's best trade "
            "between utility and nearness to the limit."
        )
    if view.data.copies:
        return "Nothing could be confirmed on copied rows, whatever a candidate's bound."
    tests = [one.holdout for one in candidates if one.holdout]
    passed = sum(test.passed for test in tests)
    if not passed and (barred := [one.reason for one in tests if one.bound is None and one.reason]):
        return sentences("A candidate was barred, whatever its bound, and none passed.", barred[0])
    only = _ONLY * (len(candidates) == 1 and candidates[0].delivered)
    if not passed:
        return sentences(
            only,
            "No candidate passed, and one more try on the same rows could pass by luck.",
            "This one is delivered so that you can inspect it, and it is not confirmed."
            if any(one.delivered and one.holdout for one in candidates)
            else "The model delivered is another candidate, and it is not confirmed.",
        )
    among = "The tests were among the groups that are large enough." * bool(selected.among_testable)
    if len(candidates) == 1:
        return sentences(only, "It passed.", among)
    return sentences(
        f"Of {plural(len(candidates), 'candidate')}, in order from the fairest towards the most "
        f"useful, {len(tests)} {'was' if len(tests) == 1 else 'were'} tested and {passed} passed.",
        "The last that passed is delivered, since it has the least penalty of those that did.",
        among,
    )


def candidate_table(view: View) -> Table | None:
    if not (candidates := view.result.candidates) or not view.result.holdout_read:
        return None
    passed = [bool(one.holdout and one.holdout.passed) for one in candidates]
    shown = [
        _candidate(view, place + 1, one)
        for place, one in enumerate(candidates)
        if place % (1 + (len(candidates) - 1) // _SHOWN) == 0
        or one.delivered
        or (one.holdout and not (passed[place] and passed[place - 1]))
    ]
    confidence = view.result.target.confidence
    is_stricter = any(one.confidence not in (None, confidence) for one in candidates)
    return Table(
        "The candidates, in the order fixed before the holdout was read",
        ["Candidate", "λ", "Cost on validation", capital(view.metric.short), "Bound", "Test"],
        shown,
        sentences(
            f"The {view.metric.short} and its bound "
            f"are on the holdout, and a candidate passes when its bound is {view.metric.at_most} "
            f"{view.limit_text}.",
            f"The candidates share the study's risk of {level(1 - confidence)}, so each bound here "
            "is at the confidence beneath it, and can be wider than that of the first screen. "
            "After a candidate that does not pass, the next are skipped, up to one that was given "
            "a share of its own beforehand."
            if is_stricter
            else "Testing stops at the first that does not.",
            "result.json has those that are not listed." * (len(shown) < len(candidates)),
        ),
    )


def _candidate(view: View, order: int, candidate: CandidateRow) -> Row:
    test = candidate.holdout
    outcome = "Skipped" if not test else "Passed" if test.passed else "Did not pass"
    if test and view.data.copies:
        outcome = "Not valid"
    among = view.selected and view.selected.among_testable
    confidence = candidate.confidence if test and test.bound is not None else None
    cells = [
        Cell(f"{order}. {model_name(candidate)}", "delivered" * candidate.delivered),
        Cell(significant(candidate.strength)),
        Cell(view.utility.change.text(*view.costs([candidate.validation.utility]))),
        Cell(view.figure(test.value if test else None)),
        Cell(view.figure(test.bound if test else None), level(confidence) if confidence else ""),
        Cell(outcome, "among the larger groups" if test and among else ""),
    ]
    return Row(cells, candidate.delivered, test.reason or "" if test and not test.passed else "")


def alternative_table(view: View, listed: Sequence[Alternative]) -> Table:
    rows = [
        Row(
            [
                one.id,
                view.utility.text(one.validation["utility"]),
                view.figure(one.validation["metric"]),
                ("confirmed" if one.confirmed else "not confirmed") + ", delivered" * one.delivered,
            ],
            one.delivered,
        )
        for one in listed
    ]
    columns = ["Model", capital(view.utility.name), capital(view.metric.short), "Status"]
    note = (
        "Figures are on the validation rows. A model is confirmed only if it passed in the study's "
        "own test. “fairtune report NAME --choose MODEL” delivers another."
        + f" The {view.metric.short} is {view.metric.meaning}."
        * bool(view.limits)
    )
    return Table("The alternatives, on the validation rows", columns, rows, note)
