"""From the tests of a sequence to the delivered model and its verdict."""

from collections.abc import Sequence
from dataclasses import replace

from fairtune.inference.assessment import Assessment, assess, listed
from fairtune.inference.recorded import unvouched
from fairtune.study.candidate_models import CandidateModels
from fairtune.study.candidates import Candidate
from fairtune.study.confirmation import Test
from fairtune.study.holdout import Finding, Holdout
from fairtune.study.objections import judged, without_bounds
from fairtune.study.sequence import Selection
from fairtune.training.stored_dataset import StoredDataset
from fairtune.training.testability import covered_groups
from fairtune.types import Groups

NOT_TESTED = "No model came within the limit on the validation rows, so none was tested."
SECOND_TRY = (
    "No model passed in the order that was fixed for the test. A second try would not keep the "
    "stated confidence, so this one can't be confirmed on these rows."
)


def delivered_by(models: CandidateModels, selection: Selection, tests: Sequence[Test]) -> Candidate:
    """Return the last model that passed, or else the fallback if the holdout allows it."""
    if passed := [test.candidate for test in tests if test.found.passed]:
        return passed[-1]
    limit, outcomes = models.dataset.spec.limit, models.outcomes(selection.fallback, "holdout")
    found = assess(limit, outcomes, planning=False)
    within = [test.candidate for test in tests if limit.allows(test.found.value)]
    if within and not limit.allows(found.value):
        return within[-1]
    return tests[0].candidate if tests and found.broken else selection.fallback


def finding_of(
    models: CandidateModels, holdout: Holdout, candidate: Candidate, refusal: str | None
) -> Finding:
    """Assess the very model that is delivered. With a ``refusal``, it has not passed."""
    dataset, outcomes = models.dataset, holdout.outcomes(candidate)
    limit, testability = dataset.spec.limit, dataset.about.testability

    def upheld(found: Assessment) -> Assessment:
        if refusal == NOT_TESTED:
            is_told = found.value is None or not can_judge(dataset)
            found = without_bounds(found, (is_told and found.reason) or refusal)
        elif refusal and found.passed:
            found = without_bounds(found, refusal)
        return judged(dataset, outcomes, found)

    whole, covered = (
        upheld(assess(limit, outcomes)),
        covered_groups(dataset.testable_problem.train),
    )
    if not testability.excluded:
        return Finding(whole, None, covered if whole.passed else {})
    among = upheld(assess(limit, models.outcomes(candidate, "holdout")))
    if among.broken:
        whole = replace(whole, broken=True, opposite=among.opposite)
    elif not whole.broken and dataset.reads_holdout:
        whole = without_bounds(whole, _too_small(testability.untestable))
    return Finding(whole, among.record(), covered if among.passed else {})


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
