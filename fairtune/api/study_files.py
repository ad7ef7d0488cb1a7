"""Looking at a table before anything is trained: ``init`` and ``check``."""

import os
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fairtune.data.guessing import Draft, guess_columns, guess_decision, guess_reading
from fairtune.data.prepare import load_dataset, prepare
from fairtune.data.screening import screen
from fairtune.errors import InputError
from fairtune.files import replacing
from fairtune.spec import (
    StudySpec,
    TableOptions,
    load_study,
    parse_section,
    parse_study,
    study_from_keywords,
)
from fairtune.spec.loading import name_from
from fairtune.spec.template import commented
from fairtune.tables.formats import Request, read_blocks
from fairtune.tables.reading import read_table
from fairtune.types import Json

_STARTING_LIMITS = {"impact_ratio": 0.8, "cvm": 0.01}
_STARTING_GAP = 0.05
_POSITION = re.compile(r"(?:column_)?([1-9]\d*)")


@dataclass(frozen=True)
class Checked:
    """How a study's table was read, and what may go wrong."""

    spec: StudySpec
    #: As in ``result.json``.
    data: Json
    warnings: list[str]
    #: The features that say most about the target, and about each sensitive column.
    predictors: list[Json]
    proxies: list[Json]
    #: Whether the holdout looks large enough to confirm the target.
    confirmable: bool

    def to_json(self) -> Json:
        return {key: value for key, value in vars(self).items() if key != "spec"}


def check(study: Path | str) -> Checked:
    """Read a study file and its table as ``run`` would, and train nothing."""
    from fairtune.study.feasibility import check_study

    spec = load_study(study)
    dataset = load_dataset(spec, Path(study).parent)
    doubts = check_study(spec, dataset)
    screening = screen(dataset)
    warnings = [*dataset.warnings, *screening.warnings(), *doubts]
    return Checked(
        spec, dataset.summary, warnings, screening.predictors, screening.proxies, not doubts
    )


@dataclass(frozen=True)
class Written:
    """A new study file."""

    path: Path
    spec: StudySpec
    #: What was guessed or is suggested, by key.
    guesses: dict[str, list[str]]
    warnings: list[str]


def _name_by_position(draft: Draft, path: Path, options: TableOptions) -> None:
    """Number the columns of a file without a header, if the user refers to them by number."""
    wanted = [draft.keys["target"], *draft.keys["sensitive"]]
    if options.columns or not all(map(_POSITION.fullmatch, wanted)):
        return
    names = next(read_blocks(path, Request(options))).names
    if any(name.startswith("column_") and name in names for name in wanted):
        return
    if set(wanted) <= set(names) and all(map(_POSITION.fullmatch, set(names) - {"0"})):
        return  # the columns are numbered already, as pandas saves an array
    columns = [f"column_{number}" for number in range(1, len(names) + 1)]
    draft.set("columns", columns, "The file has no header. Give the columns their real names here.")
    target, *sensitive = (_POSITION.sub(r"column_\1", name) for name in wanted)
    draft.keys |= {"target": target, "sensitive": sensitive}


def _relative(path: Path, folder: Path) -> str:
    """Return ``path`` from ``folder`` if they are near each other, and otherwise in full."""
    path, folder = path.parent.resolve() / path.name, folder.resolve()
    is_near = any(path.is_relative_to(above) for above in [folder, *folder.parents[:-1][:2]])
    return Path(os.path.relpath(path, folder) if is_near else path).as_posix()


def _options(draft: Draft) -> TableOptions:
    keys = {key: draft.keys[key] for key in TableOptions.model_fields if key in draft.keys}
    return parse_section(TableOptions, keys, source="Options")


def init(
    data: Path | str | Sequence[Path | str],
    *,
    target: str,
    sensitive: str | Sequence[str],
    output: Path | str | None = None,
    overwrite: bool = False,
    **keys: Any,
) -> Written:
    """Write a commented study file for a table, with guesses for what ``keys`` leave open.

    ``keys`` are flat keys of a study, such as ``favourable``, ``limit`` or ``delimiter``.
    The favourable label is never guessed. The file is named after the table by default.
    """
    paths = [Path(data)] if isinstance(data, str | Path) else [Path(path) for path in data]
    output = Path(output or f"{name_from(paths[0].name.partition('.')[0])}.toml")
    if output.exists() and any(path.exists() and output.samefile(path) for path in paths):
        raise InputError(f"{output} is the table itself. Give the study file another name.")
    if output.is_file() and not overwrite:
        raise InputError(f"{output} already exists. Choose another name with -o, or use --force.")
    draft = Draft(
        {
            "name": name_from(output.stem),
            "path": [_relative(path, output.parent) for path in paths],
            "target": target,
            "sensitive": [sensitive] if isinstance(sensitive, str) else list(sensitive),
        }
        | {key: value for key, value in keys.items() if value not in (None, [])}
    )
    if "rule" not in draft.keys:
        metric = draft.keys.setdefault("metric", "dp_gap")
        if "limit" not in draft.keys:
            limit = _STARTING_LIMITS.get(metric, _STARTING_GAP)
            draft.set("limit", limit, "Only a starting point. Set the limit that you must meet.")
    _name_by_position(draft, paths[0], _options(draft))
    table = read_table(paths, _options(draft), [draft.keys["target"], *draft.keys["sensitive"]])
    guess_reading(draft, table)
    spec = study_from_keywords(**draft.keys)
    dataset = prepare(spec, replace(table, options=spec.data), [])
    screening = screen(dataset)
    guess_columns(draft, dataset, screening)
    guess_decision(draft, dataset.summary)
    content = commented(draft.keys, draft.suggestions, draft.reasons)
    spec = parse_study(tomllib.loads(content), source=str(output))
    with replacing(output) as stream:
        stream.write(content.encode())
    return Written(output, spec, draft.reasons, screening.warnings())
