"""The kinds of job that a worker can do. The storage holds only their names."""

from collections.abc import Callable
from importlib import import_module
from typing import TypeAlias

from fairtune.jobs import Job, JobStorage

#: Makes a job from its storage and a device.
Factory: TypeAlias = Callable[[JobStorage, str], Job]


def _on_demand(module: str, name: str) -> Factory:
    def make(job_storage: JobStorage, device: str) -> Job:
        import_module("torch")  # now, so that the worker can limit its threads
        factory: Factory = getattr(import_module(module), name)
        return factory(job_storage, device)

    return make


KINDS: dict[str, Factory] = {
    "study": _on_demand("fairtune.study.pipeline", "StudyJob"),
    "comparison": _on_demand("fairtune.comparison", "ComparisonJob"),
}
