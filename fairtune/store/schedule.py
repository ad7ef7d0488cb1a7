"""What a job needs next, given the attempts so far. No storage is touched here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from fairtune.jobs import Stage

#: A step is given up after this many workers were lost on it.
MOST_LOSSES = 3
#: A stage is given up when this many of its trials have failed before any has completed.
_MOST_EARLY_FAILURES = 8


class Attempt(Protocol):
    kind: str
    stage: str
    slot: int
    state: str
    lost: bool


@dataclass(frozen=True)
class Step:
    """A piece of work that no one has done or is doing."""

    kind: Literal["open", "trial", "finish"]
    stage: str = ""
    slot: int = 0


@dataclass(frozen=True)
class FailedStage:
    """A stage that has ended without a COMPLETE trial."""

    stage: str


def next_step(stages: Sequence[Stage], attempts: Sequence[Attempt]) -> Step | FailedStage | None:
    """Return the step to take, or ``None`` while those under way must be waited for."""
    for stage in stages:
        opening = {a.state for a in attempts if a.kind == "open" and a.stage == stage.name}
        if "COMPLETE" not in opening:
            return None if "RUNNING" in opening else Step("open", stage.name)
        slots = {
            a.slot: a.state
            for a in attempts
            if a.kind == "trial" and a.stage == stage.name and a.state != "FAIL"
        }
        states = list(slots.values())
        running, pruned = states.count("RUNNING"), states.count("PRUNED")
        if "COMPLETE" not in states and pruned >= min(stage.budget, _MOST_EARLY_FAILURES) > 0:
            return None if running else FailedStage(stage.name)
        if len(slots) < stage.budget and running < (stage.window or stage.budget):
            return Step("trial", stage.name, min(set(range(stage.budget)) - set(slots)))
        if running:
            return None
    finishing = any(a.kind == "finish" and a.state != "FAIL" for a in attempts)
    return None if finishing else Step("finish")
