"""Testing a study's delivered model again, from its result and its table alone.

The table goes through the code that read it for the study, and the model through the code that
judged it. So this shows that a result is what fairtune makes of that model and that table.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, cast

from fairtune.data.dataset import Dataset
from fairtune.data.groups.limits import fairness_summary
from fairtune.files import plain
from fairtune.inference.joint import assess_all
from fairtune.jobs import JobStorage, Looks
from fairtune.metrics import Outcomes
from fairtune.models.saved import SavedModel
from fairtune.results.record import Record
from fairtune.results.study import CandidateRow, StudyResult
from fairtune.spec import StudySpec
from fairtune.study.alternatives import NOT_PASSED, WITHDRAWN
from fairtune.study.candidate_models import CandidateModels, Part
from fairtune.study.candidates import Candidate
from fairtune.study.feasibility import testability_of
from fairtune.study.holdout import Holdout
from fairtune.study.looks import confidence_at, without_holdout
from fairtune.study.objections import judged
from fairtune.study.streamed import stream_holdout
from fairtune.study.verdict import NOT_TESTED, SECOND_TRY, can_judge, finding_of
from fairtune.training.stored_dataset import StoredDataset, pack_study
from fairtune.training.testability import without
from fairtune.types import Json, Verdict

#: Figures agree if they are this close. Their last digits depend on the machine.
_RELATIVE, _ABSOLUTE = 1e-5, 1e-6
#: The keys that say where a table came from, or that need a model which is not in the folder.
_NOT_RECOMPUTED = (
    "data.files",
    "data.ignored",
    "data.encoder",
    "target.rule",
    "selected.against_baseline.*.second",
    "selected.against_baseline.*.difference",
    "selected.against_baseline.*.interval",
    "selected.limits.*.baseline",
    "selected.utility_at_limit",
    "selected.confirmable_limit",
    "selected.reversed_effects",
    "selected.explanation",
)


@dataclass(frozen=True)
class Mismatch:
    """A key of ``result.json`` whose value is not the one that was recomputed."""

    key: str
    stated: Any
    recomputed: Any


@dataclass(frozen=True)
class _Memory:
    """As much of a storage as a ``StoredDataset`` reads."""

    name: str
    settings: Json
    blobs: dict[str, bytes]
    looks: Looks

    def blob(self, key: str) -> bytes:
        return self.blobs[key]

    def look(self, looks: int = 1) -> Looks:
        return self.looks

    def earlier_looks(self) -> Looks:
        return self.looks


class _OneModel(CandidateModels):
    """Every candidate is the one model that a folder holds."""

    def __init__(self, dataset: StoredDataset, model: SavedModel) -> None:
        self.dataset, self._model = dataset, model

    def model(self, candidate: Candidate) -> SavedModel:
        return self._model

    def outcomes(self, candidate: Candidate, part: Part) -> Outcomes:
        excluded = self.dataset.about.testability.excluded
        return self._model.outcomes(without(self._rows(part), excluded))


def as_stored(result: StudyResult, spec: StudySpec, dataset: Dataset) -> StoredDataset:
    """Return a refined table as the study's test had it, at the confidence of its look."""
    decided = spec.deciding(dataset.summary.default_decision)
    blobs, _ = pack_study(dataset, [], testability_of(decided, dataset))
    looks = Looks(result.holdout_looks, bool(result.earlier_looks_known))
    look = max(result.holdout_looks + (not result.holdout_read), 1)
    return StoredDataset(
        cast(JobStorage, _Memory(spec.name, spec.settings(), blobs, looks)),
        limit=result.target.limit if spec.fairness.max_utility_loss else None,
        confidence=confidence_at(look, spec.limit.confidence),
        reads_holdout=result.holdout_read,
    )


def recomputed(
    result: StudyResult, stored: StoredDataset, model: SavedModel | None, dataset: Dataset
) -> StudyResult:
    """Return the result with all that follows from its model and its table worked out anew."""
    spec, rest = stored.spec, (dataset.as_read or dataset).rest
    changes: dict[str, object] = {
        "study": spec.name,
        "verdict": _verdict_untested(stored),
        "target": fairness_summary(spec.fairness, stored.problem.train.sensitive),
        "task": spec.task.kind,
        "utility": spec.utility,
        "data": stored.about.summary,
    }
    if model and result.streamed:
        streamed = stream_holdout(spec, model, rest) if rest else None
        if streamed and not streamed.within:
            has_passed = result.verdict == "confirmed" or result.streamed.withdrawn
            streamed = streamed.model_copy(update={"withdrawn": has_passed})
        result = result.model_copy(update={"streamed": streamed})
    if model:
        changes |= _of_model(result, _OneModel(stored, model))
    result = result.model_copy(update=changes)
    return result if result.holdout_read else without_holdout(result)


def _verdict_untested(stored: StoredDataset) -> Verdict:
    return "not_met" if can_judge(stored) else "unconfirmed"


def _of_model(result: StudyResult, models: _OneModel) -> dict[str, object]:
    assert result.selected
    stored, holdout = models.dataset, Holdout(models)
    delivered = Candidate(result.selected.origin(), 0.0, None)
    was_tested = any(row.confidence for row in result.candidates)
    rows, has_passed = list(result.candidates), False
    for place, row in enumerate(rows):
        if row.delivered and row.confidence:
            rows[place], has_passed = _tested_again(models, delivered, row)
    refusal = None if has_passed else SECOND_TRY if was_tested else NOT_TESTED
    if is_after_test := result.chosen_by_user or result.is_withdrawn:
        stands = any(row.delivered and row.holdout and row.holdout.passed for row in rows)
        refusal = WITHDRAWN if result.is_withdrawn else None if stands else NOT_PASSED
    finding = finding_of(models, holdout, delivered, refusal)
    has_test = was_tested or is_after_test
    has_missed = not has_test and can_judge(stored)
    selected = holdout.selected(delivered, finding, delivered, [], has_missed=has_missed)
    fingerprint = models.model(delivered).fingerprint
    return {
        "verdict": "not_met" if has_missed else finding.whole.verdict,
        "selected": selected.model_copy(update={"fingerprint": fingerprint, "tested": has_test}),
        "incumbent": holdout.incumbent(delivered),
        "candidates": rows,
    }


def _tested_again(
    models: _OneModel, delivered: Candidate, row: CandidateRow
) -> tuple[CandidateRow, bool]:
    """Repeat the model's own test in the sequence, which is never laxer than the study's."""
    limit, outcomes = models.limit, models.outcomes(delivered, "holdout")
    confidence = max(row.confidence or 0.0, limit.confidence)
    found = assess_all(replace(limit, confidence=confidence), outcomes, planning=False)
    is_barred = row.holdout is not None and row.holdout.bound is None
    test = judged(models.dataset, outcomes, found) if is_barred else found
    changes = {"confidence": confidence, "holdout": test.record()}
    return row.model_copy(update=changes), found.passed


def mismatches(stated: StudyResult, again: StudyResult) -> list[Mismatch]:
    """Return where two results differ, the verdict first."""
    found = list(_compared("", _in_full(stated), _in_full(again)))
    ours, theirs = (one.selected and one.selected.explanation for one in (stated, again))
    if ours and theirs:
        own = ([*map(_in_full, one.calibration.get("model", ()))] for one in (ours, theirs))
        found += _compared("selected.explanation.calibration.model", *own)
    return found


def _in_full(record: Record) -> Any:
    return plain(record.model_dump(by_alias=True))


def _compared(key: str, stated: Any, again: Any) -> Iterator[Mismatch]:
    if stated == again or any(fnmatchcase(key, pattern) for pattern in _NOT_RECOMPUTED):
        return
    if isinstance(stated, list) and isinstance(again, list) and len(stated) == len(again):
        stated, again = dict(enumerate(stated)), dict(enumerate(again))
    if isinstance(stated, dict) and isinstance(again, dict):
        for name in stated | again:
            yield from _compared(f"{key}.{name}".lstrip("."), stated.get(name), again.get(name))
    elif not (
        isinstance(stated, float)
        and isinstance(again, float)
        and math.isclose(stated, again, rel_tol=_RELATIVE, abs_tol=_ABSOLUTE)
    ):
        yield Mismatch(key, stated, again)
