"""From the tests of a sequence to the delivered model and its verdict."""

from collections.abc import Sequence
from dataclasses import replace

from fairtune.inference.assessment import Assessment, listed
from fairtune.inference.joint import assess_all
from fairtune.inference.recorded import unvouched
from fairtune.study.candidate_models import CandidateModels
from fairtune.study.candidates import Candidate
from fairtune.study.confirmation import Test
from fairtune.study.holdout import Finding, Holdout
from fairtune.study.objections import judged
from fairtune.study.sequence import Selection
from fairtune.training.stored_dataset import StoredDataset
from fairtune.training.testability import covered_groups
from fairtune.types import Groups

NOT_TESTED = "No model came within the limit on the validation rows, so none was tested."
SECOND_TRY = (
    "No model passed in the order that was fixed for the test. A second try would not keep the "
    "stated confidence, so this one can't be confirmed on these rows."
)
_NOT_ALONE = "A model is confirmed for all of its limits together, or for none."


def delivered_by(models: CandidateModels, selection: Selection, tests: Sequence[Test]) -> Candidate:
    """Return the last model that passed, or else the fallback if the holdout allows it."""
    if passed := [test.candidate for test in tests if test.found.passed]:
        return passed[-1]
    limit, outcomes = models.limit, models.outcomes(selection.fallback, "holdout")
    found = assess_all(limit, outcomes, planning=False)
    within = [test.candidate for test in tests if limit.allows(test.found.value)]
    if within and not limit.allows(found.value):
        return within[-1]
    return tests[0].candidate if tests and found.broken else selection.fallback


def finding_of(
    models: CandidateModels, holdout: Holdout, candidate: Candidate, refusal: str | None
) -> Finding:
    """Assess the very model that is delivered. With a ``refusal``, it has not passed."""
    dataset, outcomes = models.dataset, holdout.outcomes(candidate)
    testability = dataset.about.testability

    def upheld(found: Assessment) -> Assessment:
        if refusal == NOT_TESTED:
            is_told = found.value is None or not can_judge(dataset)
            found = found.without_bounds((is_told and found.reason) or refusal)
        elif refusal and found.passed:
            found = found.without_bounds(refusal)
        return judged(dataset, outcomes, found)

    def over_all_groups(whole: Assessment, among: Assessment, small: Groups) -> Assessment:
        if among.broken:
            return replace(whole, broken=True, opposite=among.opposite)
        is_open = not whole.broken and dataset.reads_holdout
        return whole.without_bounds(_too_small(small)) if is_open else whole

    whole = upheld(assess_all(dataset.problem.limit, outcomes))
    covered = covered_groups(dataset.testable_problem.train, testability)
    if not testability.excludes_any:
        limits = [(one, None) for one in _each(whole)]
        return Finding(whole, None, covered if whole.passed else {}, limits)
    among = upheld(assess_all(models.limit, models.outcomes(candidate, "holdout")))
    each = zip(_each(whole), _each(among), testability.parts or [testability], strict=True)
    return Finding(
        over_all_groups(whole, among, testability.untestable),
        among.record(),
        covered if among.passed else {},
        [
            (over_all_groups(every, some, own.untestable), some.record())
            if own.excluded
            else (some, None)
            for every, some, own in each
        ],
    )


def _each(found: Assessment) -> list[Assessment]:
    """Return each limit's test. The sequence vouches for a pass only if every limit has one."""
    return [
        replace(one, passed=False, reason=_NOT_ALONE) if one.passed and not found.passed else one
        for one in found.parts or [found]
    ]


def can_judge(dataset: StoredDataset) -> bool:
    """Not without the holdout, nor by probabilities of groups that nobody vouched for."""
    limit, attributes = dataset.spec.limit, dataset.problem.train.sensitive
    estimated = any(unvouched(limit, one) for one in attributes if one.targeted)
    return dataset.reads_holdout and not estimated


def upheld_tests(models: CandidateModels, tests: Sequence[Test]) -> list[Test]:
    """Take back the passes that can't stand. Those after one that does are more useful still."""
    upheld = list(tests)
    for index, test in enumerate(tests):
        found = judged(models.dataset, models.outcomes(test.candidate, "holdout"), test.found)
        upheld[index] = replace(test, found=found)
        if found.passed:
            break
    return upheld


def _too_small(untestable: Groups) -> str:
    named = "; ".join(f"{listed(groups)} of {name!r}" for name, groups in untestable.items())
    return f"Some groups have too few rows for any model to be confirmed for them: {named}."
