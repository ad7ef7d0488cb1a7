"""Which look at its holdout a study takes, and how strictly that look is tested.

The k-th look may wrongly confirm 1/k² as often as the first. The first keeps the study's own
confidence, and all of them together err at most π²/6 times as often: 8.2% for a test at 95%.
"""

from collections.abc import Callable
from dataclasses import replace
from decimal import ROUND_FLOOR, Context, Decimal

from fairtune.jobs import Conclusion, JobStorage
from fairtune.results.study import StudyResult
from fairtune.training.stored_dataset import StoredDataset


def confidence_at(look: int, confidence: float) -> float:
    """Return the confidence of a ``look``, counted from 1. Its risk is cut to two digits."""
    if look == 1:
        return confidence
    risk = Context(prec=2, rounding=ROUND_FLOOR).divide(1 - Decimal(str(confidence)), look**2)
    return float(1 - risk)


def take_look(storage: JobStorage, conclude: Callable[[StoredDataset], Conclusion]) -> Conclusion:
    """Count the study's look, and conclude at the confidence that it calls for.

    A study that is not to be tested rehearses the next look on its validation rows.
    """
    tests = storage.tests()
    look = storage.look().total if tests else storage.earlier_looks().total + 1
    confidence = confidence_at(look, StoredDataset(storage).spec.limit.confidence)
    conclusion = conclude(StoredDataset(storage, confidence=confidence, reads_holdout=tests))
    if tests:
        return conclusion
    result = StudyResult.from_json(conclusion.result)
    # The test is still to come, and may need any of the models.
    keep = frozenset((trial.stage, trial.trial) for trial in result.trials)
    return replace(conclusion, result=without_holdout(result).to_json(), keep=keep)


def as_concluded(storage: JobStorage, result: StudyResult) -> StoredDataset:
    """Return a finished study's table, with the limit, the confidence and the look that it had."""
    return StoredDataset(
        storage,
        limit=result.target.limit,
        confidence=result.target.confidence,
        reads_holdout=result.holdout_read,
    )


def without_holdout(result: StudyResult) -> StudyResult:
    """Return a rehearsal's result, in which no figure of validation passes for the holdout's."""
    changes: dict[str, object] = {
        "holdout_read": False,
        "candidates": [row.model_copy(update={"holdout": None}) for row in result.candidates],
    }
    for name in ("baseline", "selected", "incumbent"):
        if model := getattr(result, name):
            unread = {"holdout": {}, "validation": model.holdout or model.validation}
            if name == "selected":
                unread |= {"tested": False, "confirmable_limit": None}
            changes[name] = model.model_copy(update=unread)
    return result.model_copy(update=changes)
