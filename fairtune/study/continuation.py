"""Continuing a study with larger budgets, the models that it needs, and what it had found."""

from collections.abc import Iterator

from fairtune.errors import FairtuneError
from fairtune.jobs import Growth, JobStorage
from fairtune.results.study import EarlierModel, StudyResult
from fairtune.search.constrained import ConstrainedPlan
from fairtune.search.sweep_state import SweepPlan
from fairtune.training.trials import StudyTrial, best_by_family, best_trial

STAGES = ("baseline", "sweep", "constrained")


def needed_models(storage: JobStorage, first: str = "baseline") -> Iterator[StudyTrial]:
    """Yield the trials whose models a study may use if it goes on from the stage ``first``."""
    best = best_trial(storage)
    if best and best.measured.steps:  # one without a path gives way to any new trial
        yield best
    if first == "constrained" and best:
        sweep = SweepPlan.from_json(storage.plan("sweep"))
        yield sweep.baseline
        yield sweep.baselines[ConstrainedPlan.from_json(storage.plan(first)).arm.family]
    else:
        yield from best_by_family(StudyTrial.parse(storage.trials("baseline"))).values()


def confirmed_earlier(storage: JobStorage) -> EarlierModel | None:
    """Return the most useful model that an earlier conclusion of this study confirmed."""
    if not (last := _last_result(storage)):
        return None
    models = [last.confirmed_earlier]
    if last.verdict == "confirmed" and last.selected and not last.awaits_streaming:
        utility = last.selected.holdout[last.utility] or 0.0
        models.append(EarlierModel(look=last.holdout_looks, utility=utility))
    return max(filter(None, models), key=lambda one: one.utility, default=None)


def _last_result(storage: JobStorage) -> StudyResult | None:
    return StudyResult.from_json(content) if (content := storage.last_result()) else None


def _obstacle(storage: JobStorage, first: str) -> str | None:
    if (last := _last_result(storage)) and last.is_withdrawn:
        return (
            "Its sample's holdout passed a model that is outside the limit on the whole table, so "
            "it can't vouch for another. Give the study a new name and a larger data.sample_rows."
        )
    for trial in needed_models(storage, first):
        try:
            storage.model(trial.stage, trial.number)
        except FairtuneError:
            return (
                f"It needs the model of {trial.stage} trial {trial.number}, which an earlier "
                "release of fairtune deleted when the study finished. Its result is still there. "
                "For more trials, give the study another name."
            )
    return None


GROWTH = Growth({stage: f"search.{stage}_trials" for stage in STAGES}, "search.timeout", _obstacle)
