"""The kinds of job that a worker can do. The storage holds only their names."""

from collections.abc import Callable
from importlib import import_module
from typing import TypeAlias

from fairtune.jobs import Job, Shelf

#: Makes a job from its shelf and a device.
Factory: TypeAlias = Callable[[Shelf, str], Job]


def _on_demand(module: str, name: str) -> Factory:
    def make(shelf: Shelf, device: str) -> Job:
        import_module("torch")  # now, so that the worker can limit its threads
        factory: Factory = getattr(import_module(module), name)
        return factory(shelf, device)

    return make


KINDS: dict[str, Factory] = {
    "study": _on_demand("fairtune.search.study", "StudyJob"),
    "comparison": _on_demand("fairtune.search.comparison", "ComparisonJob"),
}
