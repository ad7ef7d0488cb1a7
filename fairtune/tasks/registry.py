"""The tasks by name, and as they are stored. A new loss is one more entry of ``TASKS``."""

from dataclasses import asdict

from fairtune.errors import suggest
from fairtune.tasks.base import Task
from fairtune.tasks.log_loss import LogLoss
from fairtune.tasks.squared import Squared
from fairtune.tasks.tweedie import Gamma, Poisson, Tweedie
from fairtune.types import Direction, Json, TaskKind

TASKS: dict[str, type[Task]] = {
    task.name: task for task in (LogLoss, Squared, Poisson, Gamma, Tweedie)
}
#: The task of a study that names no loss.
USUAL: dict[TaskKind, Task] = {"classification": LogLoss(), "regression": Squared()}


def find_task(
    loss: str | None, power: float | None = None, *, has_classes: bool, has_exposure: bool = False
) -> Task:
    """Return the task for ``model.loss`` and ``model.tweedie_power``, or raise ``ValueError``."""
    if has_exposure and has_classes:
        raise ValueError(
            "data.exposure is for a count or an amount, and data.favourable makes this a "
            "classification. Remove one."
        )
    if power is not None and loss != Tweedie.name:
        raise ValueError('model.tweedie_power needs model.loss = "tweedie". Set it, or remove it.')
    if loss is None:
        usual = USUAL["classification" if has_classes else "regression"]
        return Poisson() if has_exposure else usual
    if loss not in TASKS:
        raise ValueError(f"model.loss is {loss!r}, which is not known. {suggest(loss, TASKS)}")
    if TASKS[loss].classes and not has_classes:
        raise ValueError(f"model.loss {loss} needs labels. Set data.favourable, or remove it.")
    if has_classes and not TASKS[loss].classes:
        raise ValueError(
            f"model.loss {loss} is for a regression, and data.favourable makes this a "
            "classification. Remove one."
        )
    return TASKS[loss]() if power is None else Tweedie(power=power)


def task_to_json(task: Task) -> Json:
    """Return the task's kind, and its loss unless that is the usual one. Its direction is apart."""
    if task.upright == USUAL[task.kind]:
        return {"task": task.kind}
    settings = {key: value for key, value in asdict(task).items() if key != "direction"}
    return {"task": task.kind, "loss": {"name": task.name, **settings}}


def task_from_json(content: Json, direction: Direction) -> Task:
    settings = dict(content.get("loss") or {"name": USUAL[content["task"]].name})
    return TASKS[settings.pop("name")](direction=direction, **settings)
