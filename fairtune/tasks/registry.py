"""The tasks by name, and as they are stored. A new loss is one more entry of ``TASKS``."""

from dataclasses import asdict

from fairtune.errors import suggest
from fairtune.tasks.base import Task
from fairtune.tasks.log_loss import LogLoss
from fairtune.tasks.squared import Squared
from fairtune.types import Direction, Json, TaskKind

TASKS: dict[str, type[Task]] = {task.name: task for task in (LogLoss, Squared)}
#: The task of a study that names no loss.
USUAL: dict[TaskKind, Task] = {"classification": LogLoss(), "regression": Squared()}


def find_task(loss: str | None, *, has_classes: bool) -> Task:
    """Return the task for ``model.loss``, or raise ``ValueError`` if that does not suit."""
    if loss is None:
        return USUAL["classification" if has_classes else "regression"]
    if loss not in TASKS:
        raise ValueError(f"model.loss is {loss!r}, which is not known. {suggest(loss, TASKS)}")
    if TASKS[loss].classes and not has_classes:
        raise ValueError(f"model.loss {loss} needs labels. Set data.favourable, or remove it.")
    if has_classes and not TASKS[loss].classes:
        raise ValueError(
            f"model.loss {loss} is for a regression, and data.favourable makes this a "
            "classification. Remove one."
        )
    return TASKS[loss]()


def task_to_json(task: Task) -> Json:
    """Return the task's kind, and its loss unless that is the usual one. Its direction is apart."""
    if task.upright == USUAL[task.kind]:
        return {"task": task.kind}
    settings = {key: value for key, value in asdict(task).items() if key != "direction"}
    return {"task": task.kind, "loss": {"name": task.name, **settings}}


def task_from_json(content: Json, direction: Direction) -> Task:
    settings = dict(content.get("loss") or {"name": USUAL[content["task"]].name})
    return TASKS[settings.pop("name")](direction=direction, **settings)
