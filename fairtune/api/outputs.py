"""Where results are written, and which earlier files may be replaced there."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from fairtune.errors import InputError
from fairtune.files import explained
from fairtune.folders import locked, write_folder
from fairtune.results.study import EARLIER_LOOK, StudyResult

STUDY_FILES = ("model", "split.csv", "trials.csv", "report.html", "result.json")
COMPARISON_FILES = ("compare.html", "runs.csv", "compare.json")
#: What a file holds if fairtune wrote it, by the file's name or else its suffix.
_SIGNATURES = {
    ".html": rb'name="generator" content="fairtune',
    ".json": rb'"format": ?\d',
    "model.json": rb'"written_by": ?"',
    "split.csv": rb"^row,part\b",
    "trials.csv": rb"^stage,trial,",
    "runs.csv": rb"^(?=.*\bmethod,)(?=.*\blambda,).*\bvalidation_",
}
_MODEL_FILE = re.compile(
    r"(model|trees|scorecard|cautions)\.json|trees-\d+\.txt|weights\.safetensors"
)


def output_folder(
    name: str, folder: str | os.PathLike[str] | None, entries: Iterable[str] = STUDY_FILES
) -> Path:
    """Return where a job's ``entries`` go, having checked that they can and nothing is lost."""
    path = Path("runs", name) if folder is None else Path(folder)
    with explained(path):
        existing = next(place for place in (path, *path.absolute().parents) if place.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(
                f"Can't write {path}: {existing} is not a folder that you may write to. "
                "Choose another output folder."
            )
        with locked(path):
            _earlier_files(path, entries)
    return path


def write_output(folder: Path, files: Mapping[str, bytes], entries: Iterable[str] = ()) -> None:
    """Write ``files`` in place of fairtune's earlier ``entries``, by default of the same names."""
    write_folder(folder, files, outdated=lambda: _earlier_files(folder, entries or files))


def keep_earlier_look(folder: Path, result: StudyResult) -> None:
    """Copy aside what a study found before it was continued. The storage no longer has it."""
    with explained(folder), locked(folder):
        if (look := _replaced_look(folder / "result.json", result)) is None:
            return
        files = {name: (folder / name).read_bytes() for name in _earlier_files(folder, STUDY_FILES)}
    write_output(folder / f"{EARLIER_LOOK}{look}", files, STUDY_FILES)


def _replaced_look(path: Path, result: StudyResult) -> int | None:
    """Return the look of the result at ``path``, if it is an earlier test of the same study."""
    if not _is_ours(path):
        return None
    with suppress(KeyError, ValueError):  # it is damaged
        earlier = json.loads(path.read_bytes())
        look, is_tested = earlier["holdout_looks"], earlier.get("holdout_read", True)
        is_same_study = earlier["record"]["submitted_at"] == result.record.submitted_at
        if is_same_study and is_tested and (look < result.holdout_looks or not result.holdout_read):
            return int(look)
    return None


def write_model(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace the model in ``folder``, if there is one."""

    def outdated() -> list[str]:
        ours = _model_files(folder)
        refuse_to_replace(folder / name for name in files if name not in ours)
        return ours

    write_folder(folder, files, outdated=outdated)


def refuse_to_replace(paths: Iterable[Path]) -> None:
    """Raise an error if one of these paths, at which any file would be a user's own, is taken."""
    for path in paths:
        if path.exists():
            raise InputError(
                f"{path} is in the way, and fairtune did not write it as it is now. Move it, or "
                "choose another output folder."
            )


def _earlier_files(folder: Path, entries: Iterable[str]) -> list[str]:
    """Return the files under ``entries`` that are there now, unless one of them is a user's.

    A user's file in ``model`` is refused too, since it would seem to belong to the new model.
    """
    names = []
    for entry in entries:
        if entry == "model" and (folder / entry).is_dir() and not (folder / entry).is_symlink():
            ours = _model_files(folder / entry)
            refuse_to_replace(
                path
                for path in (folder / entry).iterdir()
                if path.name not in ours and not path.name.startswith(".")
            )
            names += [f"{entry}/{name}" for name in ours]
        elif _is_ours(folder / entry):
            names.append(entry)
        else:
            refuse_to_replace([folder / entry])
    return names


def _model_files(folder: Path) -> list[str]:
    """Return the files that a manifest lists. Those of a damaged model are told by their names."""
    manifest = folder / "model.json"
    listing = manifest.read_bytes() if _is_ours(manifest) else b""
    if not listing and not _is_ours(folder.absolute().parent / "result.json"):
        return []
    names = [path.name for path in folder.iterdir() if not path.is_dir()]
    listed = re.findall(r'"([^"]+)": ?"[0-9a-f]{64}"', listing.decode(errors="replace"))
    return [name for name in names if name in listed or _MODEL_FILE.fullmatch(name)]


def _is_ours(path: Path) -> bool:
    signature = _SIGNATURES.get(path.name) or _SIGNATURES.get(path.suffix)
    if not signature or not path.is_file():
        return False
    content = path.read_bytes()
    return not content or bool(re.search(signature, content))
