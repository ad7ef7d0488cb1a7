"""The sweep of an earlier release, in which a trial was one model and not a whole path."""

from collections.abc import Sequence
from dataclasses import replace

from fairtune.jobs import TrialRecord


def with_paths(sweep: Sequence[TrialRecord]) -> list[TrialRecord]:
    """Return the trials that have paths. Without any, those of each arm are joined into one."""
    if any("steps" in trial.details for trial in sweep):
        return [trial for trial in sweep if "steps" in trial.details or not trial.details]
    arms: dict[object, list[TrialRecord]] = {}
    for trial in sweep:
        asked, is_usable = trial.proposal, not trial.attrs.get("collapsed")
        if trial.details.get("value") is not None and is_usable and asked.get("reference", True):
            arm = asked["family"], asked["penalty"], asked["params"].get("aside")
            arms.setdefault(arm, []).append(trial)
    return [trial for trial in sweep if not trial.details] + list(map(_joined, arms.values()))


def _joined(trials: list[TrialRecord]) -> TrialRecord:
    trials = sorted(trials, key=lambda trial: trial.proposal["lambda"])
    steps = [
        {"step": step, "lambda": trial.proposal["lambda"]} | trial.details
        for step, trial in enumerate(trials)
    ]
    middle = trials[len(trials) // 2]
    return replace(middle, details=middle.details | {"steps": steps})
