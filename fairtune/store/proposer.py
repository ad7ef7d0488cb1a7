"""Asking a job what a slot should train."""

import optuna
import sqlalchemy as sa
from optuna.distributions import distribution_to_json
from optuna.trial import FrozenTrial

from fairtune.files import to_json
from fairtune.jobs import Job, TrialRecord
from fairtune.store import mirror
from fairtune.store.job_storage import trial_record
from fairtune.store.schedule import Step
from fairtune.store.schema import tasks
from fairtune.types import Json


class Proposer:
    """Keeps a stage's trials in memory, and reads again only those that have changed."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[TrialRecord, FrozenTrial]] = {}

    def choose(self, connection: sa.Connection, job_id: str, job: Job, step: Step) -> Json:
        """Return the proposal, params and distributions of a slot's first attempt.

        Neither the sampler nor the job sees FAIL trials, so a lost trial changes no later choice.
        The sampler sees trials only: what it notes in system attributes is not kept.
        """
        self._refresh(connection, job_id, step.stage)
        past = list(self._known.values())
        for number, (_, trial) in enumerate(past):
            trial.number = number
        with mirror.quiet():
            asked = optuna.create_study(
                storage=mirror.Scratch([trial for _, trial in past]),
                sampler=job.sampler(step.stage, step.slot),
                direction="maximize",
            ).ask()
            proposal = job.propose(step.stage, step.slot, asked, [record for record, _ in past])
        to_json(proposal)  # fail here, as the job's error, and not in the database's driver
        distributions = {key: distribution_to_json(d) for key, d in asked.distributions.items()}
        return {"proposal": proposal, "params": asked.params, "distributions": distributions}

    def _refresh(self, connection: sa.Connection, job_id: str, stage: str) -> None:
        query = sa.select(tasks.c.id, tasks.c.state).filter_by(
            job=job_id, kind="trial", stage=stage
        )
        current = connection.execute(query.where(tasks.c.state != "FAIL").order_by(tasks.c.slot))
        states = {task.id: task.state for task in current}
        known = self._known
        changed = [i for i, state in states.items() if i not in known or known[i][0].state != state]
        for task in connection.execute(sa.select(tasks).where(tasks.c.id.in_(changed))):
            trial = mirror.frozen(
                task.number, task.state, task.value, task.params, task.distributions, task.attrs
            )
            known[task.id] = trial_record(task), trial
        self._known = {task_id: known[task_id] for task_id in states}
