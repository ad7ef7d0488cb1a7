"""The end of a study: fix the candidates, read the holdout once, and write down the result."""

import platform
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import version

from fairtune.jobs import Conclusion, JobStorage
from fairtune.models.saved import Provenance, fingerprint, zipped
from fairtune.results.study import (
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
from fairtune.study.candidates import (
    Candidate,
    candidate_of,
    candidates_of,
    fairest,
    is_collapsed,
    origin_of,
    worth_testing,
)
from fairtune.study.confirmation import Confirmation, choose_sequence, confirm
from fairtune.study.constrained import ConstrainedPlan
from fairtune.study.holdout import Holdout
from fairtune.study.sweep_state import SweepPlan
from fairtune.training.measurements import Measurements
from fairtune.training.stored_dataset import StoredDataset
from fairtune.training.trials import StudyTrial
from fairtune.version import __version__

FORMAT = 1
STAGES = ("baseline", "sweep", "constrained")
#: The blob that holds the delivered model's folder.
MODEL = "model.zip"
_LIBRARIES = ("numpy", "scipy", "torch", "lightgbm", "optuna")


def conclude(dataset: StoredDataset, sweep: SweepPlan, plan: ConstrainedPlan) -> Conclusion:
    spec, target, storage = dataset.spec, dataset.spec.target, dataset.storage
    stages = {stage: StudyTrial.parse(storage.trials(stage)) for stage in STAGES}
    baseline, unpenalised = candidate_of(sweep.baseline), sweep.baseline.measured
    candidates = [c for trials in stages.values() for c in candidates_of(trials, unpenalised)]
    useful = worth_testing(target, candidates, baseline.utility, sweep.constant_utility)
    sequence = choose_sequence(target, useful)

    # Only now, with the sequence fixed, is the holdout read.
    holdout = Holdout(dataset)
    test = confirm(target, sequence, holdout.outcomes)
    delivered = test.delivered or fairest(target, candidates)

    record, blobs, selected = _record(storage), {}, None
    if delivered is not None:
        provenance = Provenance(
            study=spec.name,
            target=TargetSummary(**asdict(target)),
            verdict=test.verdict,
            text_labels=record.text_labels,
        )
        files = replace(holdout.scored(delivered)[0], provenance=provenance).files()
        selected = holdout.selected(delivered, test.assessment, baseline, fingerprint(files))
        blobs[MODEL] = zipped(files)
    rule = spec.fairness.rule
    result = StudyResult(
        format=FORMAT,
        study=spec.name,
        verdict=test.verdict,
        target=TargetSummary(
            **asdict(target), rule=RuleSummary(name=rule, **asdict(RULES[rule])) if rule else None
        ),
        task=spec.task,
        utility=spec.utility,
        holdout_looks=dataset.holdout_looks(),
        warnings=dataset.about.warnings,
        data=dataset.about.summary,
        stages={stage: _counts(trials) for stage, trials in stages.items()},
        calibration=plan.calibration,
        search=ConstrainedSearch(
            gamma=plan.gamma, alpha=plan.alpha, lambda_range=plan.lambda_range, **asdict(plan.arm)
        ),
        baseline=holdout.figures(baseline),
        selected=selected,
        incumbent=holdout.incumbent(delivered) if delivered else None,
        candidates=[_candidate_row(candidate, test) for candidate in sequence],
        trials=[_trial_row(trial, unpenalised) for trials in stages.values() for trial in trials],
        record=record,
    )
    keep = frozenset((c.model.stage, c.model.trial) for c in (baseline, delivered) if c)
    return Conclusion(result.to_json(), test.verdict, blobs, keep)


def _candidate_row(candidate: Candidate, test: Confirmation) -> CandidateRow:
    assert candidate.value is not None  # only those within the limit are in the sequence
    return CandidateRow(
        **dict(candidate.origin),
        validation=ValidationFigures(utility=candidate.utility, metric=candidate.value),
        chance=candidate.chance,
        holdout=next((found.record() for one, found in test.tested if one is candidate), None),
        delivered=candidate is test.delivered,
    )


def _trial_row(trial: StudyTrial, baseline: Measurements) -> TrialRow:
    measured = trial.details
    return TrialRow(
        **dict(origin_of(trial)),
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


def _record(storage: JobStorage) -> RunRecord:
    versions = {"fairtune": __version__, "python": platform.python_version()}
    return RunRecord(
        **storage.origin,
        finished_at=datetime.now(UTC).isoformat(timespec="seconds"),
        settings=storage.settings,
        versions=versions | {name: version(name) for name in _LIBRARIES},
    )
