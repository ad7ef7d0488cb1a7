"""The end of a study: fix the candidates, read the holdout once, and write down the result."""

import platform
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import version

from fairtune.data.dataset import Rows
from fairtune.jobs import Conclusion
from fairtune.metrics import Assessment, Outcomes, Target, assess, target_value
from fairtune.metrics.recorded import unvouched
from fairtune.models.profile import profile_of
from fairtune.models.saved import Provenance, SavedModel, fingerprint, zipped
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
from fairtune.results.target import RuleSummary, TargetSummary
from fairtune.spec.rules import RULES
from fairtune.study.calibration import Calibrator
from fairtune.study.candidate_models import CandidateModels
from fairtune.study.candidates import (
    Candidate,
    candidate_of,
    is_collapsed,
    origin_of,
    usable,
)
from fairtune.study.confirmation import Confirmation, confirm
from fairtune.study.constrained import ConstrainedPlan
from fairtune.study.holdout import Holdout
from fairtune.study.loss_limit import select_by_loss
from fairtune.study.objections import judged, without_bounds
from fairtune.study.selection import Selection, select
from fairtune.study.sweep_state import SweepPlan, SweepState
from fairtune.training.measurements import Measurements
from fairtune.training.stored_dataset import StoredDataset
from fairtune.training.trials import StudyTrial
from fairtune.types import Verdict
from fairtune.version import __version__

FORMAT = 1
STAGES = ("baseline", "sweep", "constrained")
#: The blob that holds the delivered model's folder.
MODEL = "model.zip"
_UNTESTED = "No model came within the limit on the validation rows, so none was tested."
_SECOND_TRY = (
    "A safer model was tested first and did not pass. A second try would not keep the stated "
    "confidence, so this one can't be confirmed on these rows."
)
_LIBRARIES = ("numpy", "scipy", "torch", "lightgbm", "optuna")


def conclude(dataset: StoredDataset, sweep: SweepPlan, plan: ConstrainedPlan) -> Conclusion:
    storage, calibration = dataset.storage, plan.calibration
    stages = {stage: StudyTrial.parse(storage.trials(stage)) for stage in STAGES}
    baseline, unpenalised = candidate_of(sweep.baseline), sweep.baseline.measured
    models = CandidateModels(dataset)
    trials = [trial for stage in stages.values() for trial in usable(stage, unpenalised)]
    if loss := dataset.spec.fairness.max_utility_loss:
        selection, limit = select_by_loss(models, sweep, trials, loss)
        calibration = Calibrator(SweepState.read(storage)).calibration(limit)
        dataset = dataset.with_limit(limit)
        models = CandidateModels(dataset)
    else:
        selection = select(models, sweep, trials)
    spec, target = dataset.spec, dataset.spec.target

    # Only now, with the sequence fixed, is the holdout read.
    holdout = Holdout(models)
    test = confirm(target, selection.sequence, lambda one: models.outcomes(one, "holdout"))
    record, blobs, selected = _record(dataset), {}, None
    can_judge = dataset.reads_holdout and not _estimates_alone(target, dataset.problem.train)
    verdict: Verdict = "not_met" if can_judge else "unconfirmed"
    delivered = (
        test.delivered
        if test.verdict == "confirmed"
        else _unconfirmed(target, test, selection, holdout)
    )
    if delivered is not None:
        outcomes = holdout.outcomes(delivered)
        assessment = judged(dataset, outcomes, _in_sequence(target, test, outcomes))
        if selection.sequence or not can_judge:
            verdict = assessment.verdict
        test = _upheld(models, test, verdict)
        files = model_files(dataset, holdout.scored(delivered)[0], verdict)
        selected = holdout.selected(
            delivered, assessment, baseline, selection.alternatives, selection.sequence[:1]
        )
        selected = selected.model_copy(
            update={"fingerprint": fingerprint(files), "tested": bool(test.tested)}
        )
        blobs[MODEL] = zipped(files)
    rule = spec.fairness.rule
    result = StudyResult(
        format=FORMAT,
        study=spec.name,
        verdict=verdict,
        target=TargetSummary(
            **asdict(target), rule=RuleSummary(name=rule, **asdict(RULES[rule])) if rule else None
        ),
        task=spec.task,
        utility=spec.utility,
        holdout_looks=dataset.holdout_looks(),
        earlier_looks_known=dataset.earlier_looks_known(),
        warnings=dataset.about.warnings,
        data=dataset.about.summary,
        stages={stage: _counts(trials) for stage, trials in stages.items()},
        calibration=calibration,
        search=ConstrainedSearch(
            gamma=plan.gamma, alpha=plan.alpha, lambda_range=plan.lambda_range, **asdict(plan.arm)
        ),
        baseline=holdout.figures(baseline),
        selected=selected,
        incumbent=holdout.incumbent(delivered) if delivered else None,
        candidates=[_candidate_row(one, test, delivered) for one in selection.sequence],
        alternatives=_alternatives(target, selection, test, delivered),
        trials=[_trial_row(trial, unpenalised) for trials in stages.values() for trial in trials],
        record=record,
    )
    kept = [baseline, *selection.alternatives, *selection.sequence]
    stored = {model for one in kept for model in (one.model, one.start) if model}
    keep = frozenset((model.stage, model.trial) for model in stored)
    return Conclusion(result.to_json(), verdict, blobs, keep)


def model_files(dataset: StoredDataset, model: SavedModel, verdict: Verdict) -> dict[str, bytes]:
    """Return the folder of a model that leaves the study with this verdict."""
    provenance = Provenance(
        study=dataset.spec.name,
        target=TargetSummary(**asdict(dataset.spec.target)),
        verdict=verdict,
        text_labels=dataset.storage.origin.get("text_labels", False),
    )
    profile = profile_of(dataset.spec, dataset.problem, model)
    return replace(model, provenance=provenance, profile=profile).files()


def _upheld(models: CandidateModels, test: Confirmation, verdict: Verdict) -> Confirmation:
    """Take back the passes that can't stand. Those after one that does are more useful still."""
    tested = list(test.tested)
    for index, (candidate, found) in enumerate(tested):
        found = judged(models.dataset, models.outcomes(candidate, "holdout"), found)
        tested[index] = candidate, found
        if found.passed and verdict == "confirmed":
            break
    return replace(test, tested=tested)


def _unconfirmed(
    target: Target, test: Confirmation, selection: Selection, holdout: Holdout
) -> Candidate | None:
    """A margin that confirmed nothing is given back, unless the holdout shows that to be unfair.

    Then the most useful model is taken that the holdout too puts within the limit, if any is.
    """
    if not test.tested or not selection.fallback:
        return selection.fallback
    if test.verdict == "not_met":
        return test.delivered
    if assess(target, holdout.outcomes(selection.fallback), planning=False).verdict != "not_met":
        return selection.fallback
    within = (
        one
        for one in reversed(selection.sequence)
        if target.allows(target_value(target.metric, holdout.outcomes(one)))
    )
    return next(within, test.delivered)


def _estimates_alone(target: Target, rows: Rows | Outcomes) -> bool:
    """Tell whether some groups are known only by probabilities that nobody vouched for."""
    return any(unvouched(target, one) for one in rows.sensitive if one.targeted)


def _in_sequence(target: Target, test: Confirmation, outcomes: Outcomes) -> Assessment:
    """Assess the very model that is delivered. It passes only if it did so in the sequence."""
    assessment = assess(target, outcomes)
    if not test.tested:
        is_told = assessment.value is None or _estimates_alone(target, outcomes)
        cause = assessment.reason if is_told else None
        return without_bounds(assessment, cause or _UNTESTED)
    if assessment.passed and test.verdict != "confirmed":
        return without_bounds(assessment, _SECOND_TRY)
    return assessment


def _candidate_row(
    candidate: Candidate, test: Confirmation, delivered: Candidate | None
) -> CandidateRow:
    assert candidate.value is not None  # only those that have one are in the sequence
    return CandidateRow(
        **candidate.origin.given(),
        validation=ValidationFigures(utility=candidate.utility, metric=candidate.value),
        chance=candidate.chance,
        holdout=next((found.record() for one, found in test.tested if one is candidate), None),
        delivered=candidate == delivered,
    )


def _alternatives(
    target: Target, selection: Selection, test: Confirmation, delivered: Candidate | None
) -> list[Alternative]:
    passed = [candidate for candidate, found in test.tested if found.passed]
    listed = {one.id: one for one in (*selection.alternatives, delivered) if one}
    return [
        Alternative(
            **one.origin.given(),
            id=one.id,
            validation={"utility": one.utility, "metric": one.value},
            confirmed=one in passed,
            delivered=one == delivered,
        )
        for one in sorted(listed.values(), key=lambda one: -one.gap(target))
    ]


def _trial_row(trial: StudyTrial, baseline: Measurements) -> TrialRow:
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
        collapsed=is_collapsed(trial, baseline) if measured else None,
        error=trial.error,
    )


def _counts(trials: Sequence[StudyTrial]) -> StageCounts:
    states = Counter(trial.state for trial in trials)
    finished = states["COMPLETE"] + states["PRUNED"]
    return StageCounts(finished=finished, failed=states["PRUNED"], lost=states["FAIL"])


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
