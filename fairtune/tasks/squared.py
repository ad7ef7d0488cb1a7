"""Regression by least squares."""

from types import ModuleType
from typing import Any

import numpy as np

from fairtune.tasks.base import Task
from fairtune.types import Floats


class Squared(Task):
    name = "squared"

    def _losses(self, margins: Any, labels: Any, arrays: ModuleType) -> Any:
        return (margins - labels) ** 2 / 2

    def _derivatives(self, margins: Floats, labels: Floats) -> tuple[Floats, Floats]:
        return margins - labels, np.ones_like(margins)
