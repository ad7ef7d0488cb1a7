"""The end of a study: its result, and the delivered model's folder."""

import platform
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import version

from fairtune.data.groups.limits import fairness_summary
from fairtune.fairness.limit import Limit
from fairtune.jobs import Conclusion
from fairtune.models.saved import Provenance, SavedModel, fingerprint, zipped
from fairtune.results.limits import RuleSummary
from fairtune.results.study import (
    Alternative,
    CandidateRow,
    ConstrainedSearch,
    RunRecord,
    StageCounts,
    StudyResult,
    TrialRow,
    ValidationFigures,
)
from fairtune.search.calibration import Calibrator
from fairtune.search.constrained import Found
from fairtune.spec.rules import RULES
from fairtune.spec.study import StudySpec
from fairtune.study.candidate_models import CandidateModels
from fairtune.study.candidates import Candidate, origin_of
from fairtune.study.confirmation import Test
from fairtune.study.continuation import STAGES, confirmed_earlier, needed_models
from fairtune.study.holdout import Holdout
from fairtune.study.profiling import profile_of
from fairtune.study.sequence import Selection
from fairtune.study.summaries import summaries_of
from fairtune.study.verdict import (
    NOT_TESTED,
    SECOND_TRY,
    can_judge,
    delivered_by,
    finding_of,
    upheld_tests,
)
from fairtune.training.stored_dataset import StoredDataset
from fairtune.training.trials import StudyTrial
from fairtune.types import Verdict
from fairtune.version import __version__

FORMAT = 1
#: The blob that holds the delivered model's folder.
MODEL = "model.zip"
#: About this many models of the path are offered as alternatives, besides those of the sequence.
_ALTERNATIVES = 20
_LIBRARIES = ("numpy", "scipy", "torch", "lightgbm", "optuna")


def conclusion_of(
    models: CandidateModels,
    found: Found,
    path: Sequence[Candidate],
    selection: Selection,
    tests: Sequence[Test],
) -> Conclusion:
    """Write down a study whose ``path``, from the baseline on, has had its ``tests``."""
    dataset, baseline, holdout = models.dataset, path[0], Holdout(models)
    storage, spec, limit = dataset.storage, dataset.spec, dataset.spec.limit
    stages = {stage: StudyTrial.parse(storage.trials(stage)) for stage in STAGES}
    delivered = delivered_by(models, selection, tests)
    has_passed = any(test.found.passed for test in tests)
    line = _line(limit, path, [*selection.sequence, delivered])
    verdict: Verdict = "not_met" if can_judge(dataset) else "unconfirmed"
    blobs, selected = {}, None
    if path[1:] or not found.sweep.baseline.attrs["collapsed"]:
        refusal = None if has_passed else SECOND_TRY if tests else NOT_TESTED
        finding = finding_of(models, holdout, delivered, refusal)
        if tests or not can_judge(dataset):
            verdict = finding.whole.verdict
        tests = upheld_tests(models, tests)
        files = model_files(dataset, holdout.scored(delivered)[0], verdict)
        selected = holdout.selected(
            delivered,
            finding,
            baseline,
            line,
            selection.sequence[:1],
            has_missed=verdict == "not_met" and not tests,
        )
        selected = selected.model_copy(
            update={"fingerprint": fingerprint(files), "tested": bool(tests)}
        )
        blobs[MODEL] = zipped(files)
    rule = spec.fairness.rule
    result = StudyResult(
        format=FORMAT,
        study=spec.name,
        verdict=verdict,
        target=fairness_summary(spec.fairness, dataset.problem.train.sensitive).model_copy(
            update={"rule": RuleSummary(name=rule, **asdict(RULES[rule])) if rule else None}
        ),
        task=spec.task.kind,
        utility=spec.utility,
        holdout_looks=dataset.holdout_looks(),
        earlier_looks_known=dataset.earlier_looks_known(),
        warnings=dataset.about.warnings,
        data=dataset.about.summary,
        stages={stage: _counts(spec, stage, trials) for stage, trials in stages.items()},
        calibration=Calibrator.read(storage).calibration(limit.limit),
        search=_search(found, path),
        baseline=holdout.figures(baseline),
        selected=selected,
        incumbent=holdout.incumbent(delivered) if selected else None,
        candidates=[_candidate_row(one, tests, delivered) for one in selection.sequence],
        alternatives=[_alternative(one, tests, verdict, delivered) for one in line if selected],
        trials=[_trial_row(trial) for trials in stages.values() for trial in trials],
        record=_record(dataset),
    )
    if earlier := confirmed_earlier(storage):
        result = result.model_copy(update={"confirmed_earlier": earlier})
    keep = frozenset((one.origin.stage, one.origin.trial) for one in line)
    keep |= {(trial.stage, trial.number) for trial in needed_models(storage)}
    return Conclusion(result.to_json(), verdict, blobs, keep, summaries_of(result))


def model_files(dataset: StoredDataset, model: SavedModel, verdict: Verdict) -> dict[str, bytes]:
    """Return the folder of a model that leaves the study with this verdict."""
    provenance = Provenance(
        study=dataset.spec.name,
        target=fairness_summary(dataset.spec.fairness, dataset.problem.train.sensitive),
        verdict=verdict,
        text_labels=dataset.storage.origin.get("text_labels", False),
    )
    profile = profile_of(dataset.spec, dataset.problem, model, dataset.about.summary.split.by)
    return replace(model, provenance=provenance, profile=profile).files()


def _line(limit: Limit, path: Sequence[Candidate], needed: Sequence[Candidate]) -> list[Candidate]:
    """Return the ``needed`` models of a path, and those that are clearly fairer than the last."""
    gaps = [one.gap(limit) for one in path if one.value is not None]
    step, names = (max(gaps) - min(gaps) if gaps else 0) / _ALTERNATIVES, {one.id for one in needed}
    line = [path[0]]
    for one in path[1:]:
        if one.id in names or one.gap(limit) < line[-1].gap(limit) - step:
            line.append(one)
    return line


def _search(search: Found, path: Sequence[Candidate]) -> ConstrainedSearch:
    strengths = [one.origin.strength for one in path if one.origin.strength] or [0.0]
    return ConstrainedSearch(
        **asdict(search.plan.arm),
        gamma=search.plan.gamma,
        alpha=search.plan.alpha,
        lambda_range=[strengths[0], strengths[-1]],
        trial=search.best.number if search.best else None,
        held=list(search.held),
        if_free=search.if_free,
        conflict=search.conflict,
    )


def _candidate_row(
    candidate: Candidate, tests: Sequence[Test], delivered: Candidate
) -> CandidateRow:
    assert candidate.value is not None  # only those that have one are in the sequence
    test = next((one for one in tests if one.candidate is candidate), None)
    return CandidateRow(
        **candidate.origin.given(),
        validation=ValidationFigures(utility=candidate.utility, metric=candidate.value),
        chance=candidate.chance,
        holdout=test.found.record() if test else None,
        confidence=test.confidence if test else None,
        delivered=candidate is delivered,
    )


def _alternative(
    one: Candidate, tests: Sequence[Test], verdict: Verdict, delivered: Candidate
) -> Alternative:
    has_passed = any(test.candidate.id == one.id and test.found.passed for test in tests)
    return Alternative(
        **one.origin.given(),
        id=one.id,
        validation={"utility": one.utility, "metric": one.value},
        confirmed=has_passed and verdict == "confirmed",
        delivered=one.id == delivered.id,
    )


def _trial_row(trial: StudyTrial) -> TrialRow:
    measured = trial.details
    return TrialRow(
        **origin_of(trial).given(),
        slot=trial.slot,
        state=trial.state,
        value=trial.value,
        utility=measured.utility if measured else None,
        metric=measured.value if measured else None,
        cvm=measured.cvm if measured else None,
        c=trial.attrs.get("c"),
        collapsed=trial.attrs.get("collapsed"),
        error=trial.error,
    )


def _counts(spec: StudySpec, stage: str, trials: Sequence[StudyTrial]) -> StageCounts:
    states = Counter(trial.state for trial in trials)
    finished = states["COMPLETE"] + states["PRUNED"]
    failed = sum(trial.state == "PRUNED" and trial.error is not None for trial in trials)
    return StageCounts(
        finished=finished,
        failed=failed,
        lost=states["FAIL"],
        pruned=states["PRUNED"] - failed,
        reused=sum("copied_from" in trial.attrs for trial in trials),
        cut_short=finished < getattr(spec.search, f"{stage}_trials"),
    )


def _record(dataset: StoredDataset) -> RunRecord:
    storage, settings = dataset.storage, dataset.storage.settings
    if settings["data"].get("split_shares") == "auto":  # the key has always held a list
        shares = dataset.about.summary.split.shares or dataset.spec.data.shares
        settings = settings | {"data": settings["data"] | {"split_shares": shares}}
    versions = {"fairtune": __version__, "python": platform.python_version()}
    return RunRecord(
        **storage.origin,
        finished_at=datetime.now(UTC).isoformat(timespec="seconds"),
        settings=settings,
        versions=versions | {name: version(name) for name in _LIBRARIES},
    )
