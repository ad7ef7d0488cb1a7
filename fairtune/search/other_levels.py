"""Calibrating several limits at other levels, from the trials that pressed the study's own."""

from collections.abc import Sequence
from dataclasses import replace

from fairtune.jobs import JobStorage
from fairtune.search.calibration import Calibrator
from fairtune.search.sweep_state import SweepPlan, SweepState
from fairtune.training.measurements import Measurements
from fairtune.training.stored_dataset import StoredDataset
from fairtune.training.trials import StudyTrial, best_trial


def calibrator_at(storage: JobStorage, levels: Sequence[float]) -> Calibrator:
    """Return the calibrator of a study whose limits, in order, were at these ``levels``."""
    spec, plan = StoredDataset(storage).spec, SweepPlan.from_json(storage.plan("sweep"))
    stated = zip(spec.fairness.limits or (), levels, strict=True)
    limits = [keys.model_copy(update={"limit": level}) for keys, level in stated]
    changes = {"fairness": spec.fairness.model_copy(update={"limits": limits})}
    # The study file's γ and α were meant for its own limits alone.
    search = spec.search.model_copy(update={"gamma": None, "alpha": None})
    spec = spec.model_copy(update=changes | {"search": search})
    limit = replace(spec.limit, parts=spec.limits)

    def moved(trial: StudyTrial) -> StudyTrial:
        return trial.model_copy(update={"details": trial.measured.against(limit)})

    records = [
        replace(one, details=Measurements.from_json(one.details).against(limit).to_json())
        for one in storage.trials("sweep")
        if one.details
    ]
    baselines = {family: moved(trial) for family, trial in plan.baselines.items()}
    state = SweepState(spec, plan.model_copy(update={"baselines": baselines}), records)
    best = best_trial(storage)
    return Calibrator(state, moved(best) if best else None)
