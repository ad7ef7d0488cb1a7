"""Asking a job what a slot should train."""

import time
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any

import optuna
import sqlalchemy as sa
from optuna.distributions import distribution_to_json
from optuna.storages import InMemoryStorage
from optuna.trial import FrozenTrial, TrialState

from fairtune.files import to_json
from fairtune.jobs import Job, TrialRecord
from fairtune.pool.store import optuna_sync
from fairtune.pool.store.database import Database
from fairtune.pool.store.job_storage import trial_record
from fairtune.pool.store.schedule import Step
from fairtune.pool.store.schema import Row, tasks
from fairtune.types import Json

#: Seconds that a slot waits for the choices of earlier slots, and between two glances at them.
_PEER_PATIENCE, _PEER_PAUSE = 5.0, 0.01
_CHOSEN = (
    sa.select(tasks.c.id, tasks.c.state)
    .filter_by(job=sa.bindparam("job"), kind="trial", stage=sa.bindparam("stage"))
    .where(tasks.c.state != "FAIL", tasks.c.number.is_not(None))
    .order_by(tasks.c.slot)
)
_TASKS = sa.select(tasks).where(tasks.c.id.in_(sa.bindparam("ids")))


class Proposer:
    """Keeps a stage's trials in memory, and reads again only those that have changed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: dict[str, tuple[TrialRecord, FrozenTrial]] = {}

    def choose(self, job_id: str, job: Job, step: Step) -> Json:
        """Return the proposal, params and distributions of a slot's first attempt.

        Neither the sampler nor the job sees FAIL trials, so a lost trial changes no later choice.
        The sampler sees trials only: what it notes in system attributes is not kept.
        """

        @cache  # a comparison asks for none of it
        def past() -> list[tuple[TrialRecord, FrozenTrial]]:
            self._database.read(lambda connection: self._refresh(connection, job_id, step.stage))
            return list(self._known.values())

        with optuna_sync.quiet():
            asked = optuna.create_study(
                storage=_HistoryStorage(lambda: [trial for _, trial in past()], step.slot),
                sampler=job.sampler(step.stage, step.slot),
                direction="maximize",
            ).ask()
            proposal = job.propose(
                step.stage, step.slot, asked, lambda: [record for record, _ in past()]
            )
        to_json(proposal)  # fail here, as the job's error, and not in the database's driver
        distributions = {key: distribution_to_json(d) for key, d in asked.distributions.items()}
        return {"proposal": proposal, "params": asked.params, "distributions": distributions}

    def await_peers(self, job_id: str, step: Step) -> None:
        """Wait until the earlier slots have been chosen, unless a worker has stalled on one."""
        unchosen = sa.select(tasks.c.id).filter_by(job=job_id, state="RUNNING", number=None)
        deadline = time.monotonic() + _PEER_PATIENCE
        while self._database.rows(unchosen.where(tasks.c.slot < step.slot)):
            if time.monotonic() > deadline:
                return
            time.sleep(_PEER_PAUSE)

    def _refresh(self, connection: sa.Connection, job_id: str, stage: str) -> None:
        states = dict(connection.execute(_CHOSEN, {"job": job_id, "stage": stage}).all())
        known = self._known
        changed = [i for i, state in states.items() if i not in known or known[i][0].state != state]
        for task in connection.execute(_TASKS, {"ids": changed}):
            known[task.id] = trial_record(task), _frozen_trial(task)
        # A trial can be lost or deleted between the two queries.
        self._known = {i: known[i] for i in states if i in known and known[i][0].state != "FAIL"}


class _HistoryStorage(InMemoryStorage):
    """A study in memory with a given past, in which each trial's number is its slot."""

    def __init__(self, past: Callable[[], list[FrozenTrial]], slot: int) -> None:
        super().__init__()
        self._past, self._slot = past, slot

    def create_new_trial(self, study_id: int, template_trial: FrozenTrial | None = None) -> int:
        trial_id = super().create_new_trial(study_id, template_trial)
        self.get_trial(trial_id).number = self._slot
        return trial_id

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Any = None
    ) -> list[FrozenTrial]:
        if states == (TrialState.WAITING,):  # ``ask`` looks for an enqueued trial
            return []
        past = [trial for trial in self._past() if states is None or trial.state in states]
        return past + super().get_all_trials(study_id, deepcopy, states)


def _frozen_trial(task: Row) -> FrozenTrial:
    now = datetime.now()
    return FrozenTrial(
        number=task.slot,
        trial_id=-1 - task.number,
        state=TrialState[task.state],
        value=task.value,
        datetime_start=now,
        datetime_complete=None if task.state == "RUNNING" else now,
        params=task.params,
        distributions={
            key: optuna_sync.distribution(text) for key, text in task.distributions.items()
        },
        user_attrs=task.attrs,
        system_attrs={},
        intermediate_values={},
    )
