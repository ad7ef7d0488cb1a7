"""The contract between the work (``study``, ``comparison``) and what schedules it (``workers``).

A job is a list of stages, each an Optuna study with a budget of slots. The job says what a
slot means; the scheduler sees that every slot is run exactly once, by whichever worker is free.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

from fairtune.files import plain
from fairtune.types import Json, Verdict

if TYPE_CHECKING:
    import optuna


@dataclass(frozen=True)
class Stage:
    """One Optuna study of a job, named ``<job>.<stage>``, whose value is maximised."""

    name: str
    budget: int
    #: The most slots that may be under way at once, for a stage that learns from its own trials.
    window: int | None = None


@dataclass(frozen=True)
class Identity:
    """What must be equal for two jobs of one name to be the same job."""

    settings: Json
    digest: str

    def changes(self, new: Identity) -> list[str]:
        """Return a phrase for each setting that differs in ``new``."""
        return list(_differences(self.settings, plain(new.settings)))


def _differences(old: object, new: object, path: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{path}.{key}" if path else key)
    elif old != new:
        yield f"{path} was {_brief(old)} and is now {_brief(new)}"


def _brief(value: object) -> str:
    text = "not set" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else f"{text[:59]}…"


@dataclass(frozen=True)
class Growth:
    """The settings that may change under a job's name, as paths such as ``search.timeout``."""

    #: Each stage's budget. A larger one continues the job.
    budgets: Mapping[str, str]
    #: The seconds for all stages, if it is set.
    timeout: str
    #: Given the stored job and the first stage that is to go on, says why it can't, if so.
    obstacle: Callable[[JobStorage, str], str | None] = lambda storage, stage: None


@dataclass(frozen=True)
class Submission:
    """Everything that a worker needs for a job. It all travels through the storage."""

    name: str
    kind: str
    #: The same name may be submitted again only with equal ``digest`` and, ``growth`` aside,
    #: equal ``settings``.
    settings: Json
    #: A hash of the prepared rows and their split.
    digest: str
    #: A hash of the table, whatever its split: the key under which holdout looks are counted.
    fingerprint: str
    stages: tuple[Stage, ...]
    blobs: Mapping[str, bytes]
    #: Facts for the record that do not identify the job, such as the command that submitted it.
    origin: Json = field(default_factory=dict)
    #: Plug-ins that a worker must have, as ``fairtune.plugins.requirement`` names them.
    requires: tuple[str, ...] = ()
    #: Given this job's identity, and the identity, format and storage of a stored job of its name,
    #: returns the identity to compare with that one. See ``fairtune.migrations.submissions``.
    identity_beside: Callable[[Identity, Identity, int, JobStorage], Identity] | None = None
    #: False leaves the holdout unread. Submitting the job again with True concludes it anew.
    test: bool = True
    #: Why the job may not be started. One that is stored already keeps its work and its result.
    refusal: str | None = None
    growth: Growth | None = None


@dataclass(frozen=True)
class TrialRecord:
    """A trial as the storage holds it."""

    stage: str
    number: int
    slot: int
    state: Literal["RUNNING", "COMPLETE", "PRUNED", "FAIL"]
    value: float | None
    params: Json
    #: Optuna's user attributes: scalars, which the dashboard shows as columns.
    attrs: Json
    #: What ``Job.propose`` returned; present from the moment the slot is claimed.
    proposal: Json
    #: ``TrialResult.details``; empty until the trial is COMPLETE.
    details: Json

    @property
    def failed(self) -> bool:
        """Whether it ended in an error. Any other PRUNED trial was stopped by the pruner."""
        return self.state == "PRUNED" and "error" in self.attrs


@dataclass(frozen=True)
class Copy:
    """A finished trial of another job of the storage, which is to fill a slot without training.

    Its parameters, its learning curve and its model, if that is still kept, come from the
    original. Its value, attributes, proposal and details are ``trial``'s, and so can be changed.
    """

    job: str
    trial: TrialRecord
    #: A learning curve in place of the original's.
    curve: Mapping[int, float] | None = None


@dataclass(frozen=True)
class Plan:
    """What is decided once, when a stage opens."""

    content: Json
    #: Markdown for the dashboard that explains the stage.
    note: str
    #: The name of the trials' value, such as ``roc_auc``.
    objective: str | None = None
    #: Parameters to try first, each as ``optuna.Study.enqueue_trial`` takes them.
    enqueue: Sequence[Json] = ()
    #: They take the first slots, and count towards the budget.
    copies: Sequence[Copy] = ()


class Reporter(Protocol):
    """What a trial in training uses of ``optuna.Trial``."""

    def report(self, value: float, step: int) -> None:
        """Add a point to the trial's learning curve. Larger values are better."""

    def should_prune(self) -> bool:
        """Ask the pruner. No trial is pruned before one of its stage is COMPLETE."""


@dataclass(frozen=True)
class TrialResult:
    """What a trained trial leaves behind."""

    value: float
    attrs: Json
    #: Figures that the job needs later and that would clutter the dashboard.
    details: Json = field(default_factory=dict)
    #: The trial's artifact.
    model: bytes | None = None


@dataclass(frozen=True)
class Summary:
    """What a stage's Optuna study shows in the dashboard once the job has finished."""

    #: Markdown that stands above the plan's note.
    note: str | None = None
    #: The study's user attributes.
    attrs: Json = field(default_factory=dict)
    #: Markdown by trial number. Optuna lets nothing else of a finished trial change.
    trial_notes: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Conclusion:
    """What a finished job leaves behind. It stands until the job is continued and ends again."""

    result: Json
    verdict: Verdict | None
    #: Added to the job's blobs.
    blobs: Mapping[str, bytes] = field(default_factory=dict)
    #: The (stage, trial number) of the models worth keeping; the others are deleted.
    keep: frozenset[tuple[str, int]] = frozenset()
    #: By stage.
    summaries: Mapping[str, Summary] = field(default_factory=dict)


@dataclass(frozen=True)
class Looks:
    """How often a storage has seen a holdout of some people read."""

    total: int
    #: False if the storage had recorded no look at any table, and so can't tell of earlier ones.
    earlier_known: bool


class JobStorage(Protocol):
    """One job's view of the storage."""

    name: str
    settings: Json
    #: ``Submission.origin``, and ``submitted_at`` in ISO 8601 by the storage's clock.
    origin: Json

    def blob(self, key: str) -> bytes: ...

    def trials(self, stage: str) -> list[TrialRecord]:
        """Return the stage's trials in every state, by number."""

    def plan(self, stage: str) -> Json:
        """Return ``Plan.content`` of a stage that has been opened."""

    def model(self, stage: str, number: int) -> bytes: ...

    def last_result(self) -> Json | None:
        """Return ``Conclusion.result`` of the job's latest conclusion, if it has had one."""

    def other(self, name: str) -> JobStorage:
        """Return the view of another job of the storage, or raise ``InputError``."""

    def look(self, count: int = 1) -> Looks:
        """Record, before reading it, that this job looks at the holdout ``count`` times.

        Returns the looks so far at tables of mostly the same people, these included. A job is
        counted once however often it calls this, and gets the same answer each time, until it is
        continued.
        """

    def earlier_looks(self) -> Looks:
        """Return the looks so far at tables of mostly the same people, and record none."""

    def tests(self) -> bool:
        """Tell whether the job is now to read its holdout: the latest ``Submission.test``."""


class Job(Protocol):
    """The work itself. A worker makes one from its storage and a device, and keeps it."""

    def open_stage(self, stage: str) -> Plan:
        """Plan a stage from the finished ones."""

    def sampler(self, stage: str, slot: int) -> optuna.samplers.BaseSampler: ...

    def pruner(self, stage: str) -> optuna.pruners.BasePruner: ...

    def propose(
        self, stage: str, slot: int, trial: optuna.Trial, peers: Callable[[], list[TrialRecord]]
    ) -> Json:
        """Choose what a slot trains. ``peers()`` reads the stage's other trials.

        Only a stage with a ``window`` waits for those that are being chosen at the same moment.
        If the trial was enqueued, ``trial.user_attrs["enqueued"]`` holds the parameters given.
        """

    def train(self, stage: str, slot: int, proposal: Json, reporter: Reporter) -> TrialResult:
        """Train one slot, or raise ``optuna.TrialPruned``, which uses the slot too.

        Any other exception that is not the storage's own fails this trial alone.
        """

    def finish(self) -> Conclusion:
        """Conclude when every stage is done. Deterministic, so that a retry is no second look."""
