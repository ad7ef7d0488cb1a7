"""The commands that run a study: demo, run and submit."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from fairtune.cli import common
from fairtune.cli.progress import watching
from fairtune.cli.results import deliver

if TYPE_CHECKING:
    from fairtune.api.studies import Study

commands = typer.Typer()

#: A larger file may leave room for fewer workers than there are cores.
_SMALL_BYTES = 2**25


def _read(study_file: Path, storage: str | None, *, test: bool) -> Study:
    from fairtune.api.studies import Study

    study = Study.from_file(study_file, storage).testing(test)
    for note in study.warnings:
        common.warn(note)
    if study.rest:
        common.tell("The study uses a stratified sample of the table. sample_rows sets its size.")
    return study


def _can_start_early(study_file: Path, storage: str | None) -> bool:
    """Tell, without reading the table, whether workers will be needed and will fit beside it."""
    from fairtune.pool.store import Store
    from fairtune.spec import load_study

    spec = load_study(study_file)
    for written in spec.data.path:
        path = study_file.parent / written
        is_file = os.path.isfile(path)  # noqa: PTH113 (Path.is_file can raise)
        if path.stat().st_size > _SMALL_BYTES if is_file else _may_be_many(written, path):
            return False
    with Store.open(storage, create=False) as store:
        return not any(
            j.name == spec.name and j.state == "finished" for j in store.status().studies
        )


def _may_be_many(written: str, path: Path) -> bool:
    return "://" in written or "*" in written or os.path.isdir(path)  # noqa: PTH112


@commands.command()
def demo(
    storage: common.Storage = None,
    out: common.Out = None,
    workers: common.Workers = None,
    device: common.Device = "auto",
    as_json: common.AsJson = False,
) -> None:
    """Run a whole study on generated data."""
    from fairtune.api.outputs import output_folder
    from fairtune.api.studies import write_demo

    folder = output_folder("demo", out)
    study_file = write_demo(folder)
    (common.tell if as_json else common.say)(
        "This demo uses generated data: loan applicants who don't exist, with a planted bias by "
        f"sex. Its study file is {study_file}.\n"
    )
    run(study_file, storage, folder, workers, device, as_json)


@commands.command()
def run(
    study_file: common.StudyFile,
    storage: common.Storage = None,
    out: common.Out = None,
    workers: common.Workers = None,
    device: common.Device = "auto",
    as_json: common.AsJson = False,
    strict: common.Strict = False,
    no_test: common.NoTest = False,
) -> None:
    """Run a study, or resume it, and write its output folder."""
    from fairtune.pool.workers import devices, local, resources

    likely = resources.default_workers(devices.candidates(device)) if workers is None else workers
    with local.standing_by(likely if _can_start_early(study_file, storage) else 0):
        from fairtune.api.outputs import output_folder

        with devices.reading_on(device):
            study = _read(study_file, storage, test=not no_test)
        folder = output_folder(study.name, out)
        try:
            with watching() as show:
                result = study.run(
                    storage, workers=workers, device=device, on_progress=show, on_event=common.tell
                )
        except KeyboardInterrupt:
            common.tell("Stopped. Finished trials are kept: the same command resumes the study.")
            raise
    if no_test and result.holdout_read:
        common.warn(f"{study.name} was tested earlier. This is that result, and no new look.")
    deliver(result, folder, as_json, strict=strict)


@commands.command()
def submit(
    study_file: common.StudyFile,
    storage: common.Storage = None,
    as_json: common.AsJson = False,
    no_test: common.NoTest = False,
) -> None:
    """Submit a study for workers to run, and return."""
    study = _read(study_file, storage, test=not no_test)
    is_new = study.submit(storage)
    if as_json:
        common.say_json({"study": study.name, "submitted": is_new, "warnings": study.warnings})
        return
    name = shlex.quote(study.name)
    common.say(
        f"{'Submitted' if is_new else 'Already submitted:'} {study.name}. Its data is in the "
        "storage, so this machine may go away.\n"
        f"Work on it with `fairtune worker`, follow it with `fairtune status {name}`, and fetch "
        f"the result with `fairtune report {name}`."
    )
