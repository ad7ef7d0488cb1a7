"""Delivering another of a finished study's models than the one that its test chose."""

from fairtune.errors import InputError, suggest
from fairtune.jobs import JobStorage
from fairtune.migrations.results import alternatives_of
from fairtune.models.saved import fingerprint
from fairtune.results.study import Alternative, StudyResult
from fairtune.search.sweep_state import SweepPlan
from fairtune.study.candidate_models import CandidateModels
from fairtune.study.candidates import Candidate, candidate_of, id_of
from fairtune.study.holdout import Holdout
from fairtune.study.looks import as_concluded, without_holdout
from fairtune.study.result import model_files
from fairtune.study.verdict import finding_of

NOT_PASSED = (
    "This model was chosen after the study's test, which it did not pass or was not part of. "
    "Only new rows can confirm it."
)
WITHDRAWN = (
    "It passed on the sample's holdout, but it is outside the limit on all the rows that it had "
    "not seen, so it is not confirmed."
)


def chosen(
    storage: JobStorage, result: StudyResult, name: str
) -> tuple[StudyResult, dict[str, bytes]]:
    """Return the result with the alternative ``name`` as its model, and that model's files.

    The holdout only describes it. It is confirmed if it passed in the study's own sequence.
    """
    listed = {one.id: one for one in alternatives_of(result)}
    if name not in listed:
        advice = suggest(name, listed) if listed else "It has none."
        raise InputError(
            f"The study {result.study!r} has no alternative {name!r}. {advice} "
            "`fairtune alternatives` lists them."
        )
    dataset = as_concluded(storage, result)
    sweep = SweepPlan.from_json(storage.plan("sweep"))
    candidates, models = (
        {k: _candidate(one) for k, one in listed.items()},
        CandidateModels(dataset, sweep),
    )
    holdout, candidate = Holdout(models), candidates[name]
    passed = {id_of(row) for row in result.candidates if row.holdout and row.holdout.passed}
    refusal = None if listed[name].confirmed or name in passed else NOT_PASSED
    if result.is_withdrawn:
        refusal = WITHDRAWN if listed[name].delivered else NOT_PASSED
    finding = finding_of(models, holdout, candidate, refusal)
    found = finding.whole
    files = model_files(dataset, holdout.scored(candidate)[0], found.verdict)
    selected = holdout.selected(
        candidate, finding, candidate_of(sweep.baseline), list(candidates.values())
    )
    changes = {
        "verdict": found.verdict,
        "chosen_by_user": True,
        "streamed": result.streamed if listed[name].delivered else None,
        "selected": selected.model_copy(update={"fingerprint": fingerprint(files)}),
        "incumbent": holdout.incumbent(candidate),
        "candidates": [
            row.model_copy(update={"delivered": id_of(row) == name}) for row in result.candidates
        ],
        "alternatives": [
            one.model_copy(update={"delivered": one.id == name}) for one in listed.values()
        ],
    }
    result = result.model_copy(update=changes)
    return result if result.holdout_read else without_holdout(result), files


def _candidate(one: Alternative) -> Candidate:
    return Candidate(one.origin(), one.validation["utility"] or 0.0, one.validation["metric"])
