"""What a model predicts: each task's loss, link and direction."""

from fairtune.tasks.base import Task
from fairtune.tasks.log_loss import LogLoss
from fairtune.tasks.squared import Squared

__all__ = ["LogLoss", "Squared", "Task"]
