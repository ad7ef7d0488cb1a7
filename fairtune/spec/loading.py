"""Studies from a file, from keywords, and from other studies."""

import datetime
import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from fairtune import size_limits
from fairtune.errors import InputError
from fairtune.spec.keys import HOMES, SECTIONS, explain, is_misspelt, unknown_key
from fairtune.spec.rules import RULES
from fairtune.spec.section import Section
from fairtune.spec.study import StudySpec
from fairtune.types import Json

SectionT = TypeVar("SectionT", bound=Section)

_SYNONYMS = {"lambda_": "lambda", "strength": "lambda"}
_DEEPEST = 8


def load_study(path: Path | str) -> StudySpec:
    """Read a study file."""
    path = Path(path)
    try:
        with path.open("rb") as stream:
            content = stream.read(size_limits.STUDY_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Can't read the study file {path}: {error.strerror}. "
            "Check the path, or write one with `fairtune init`."
        ) from error
    remedy = "Give the study file here, not the data; `fairtune init` writes one."
    size_limits.enforce(len(content), size_limits.STUDY_FILE_BYTES, "bytes", str(path), remedy)
    spec = parse_study({"name": name_from(path.stem), **_toml(content, path)}, source=str(path))
    if not spec.data.path:
        raise InputError(f"{path}: data.path is missing. Set it to the table's file.")
    return spec


def name_from(stem: str) -> str:
    """Return the study name nearest to a file's stem."""
    return re.sub(r"[^\w.-]+", "-", stem)[:100].strip(".-") or "study"


def _toml(content: bytes, path: Path) -> Json:
    try:
        text = content.decode(json.detect_encoding(content))
        return tomllib.loads(re.sub(r"\r\n?", "\n", text))
    except UnicodeError:
        problem, remedy = "it is not UTF-8 text", "Save it as UTF-8."
    except (ValueError, RecursionError) as error:
        problem = str(error)
        remedy = "Put text in straight quotes, give each key once, and write paths with /."
    if path.suffix.lower() != ".toml":
        remedy = "If this is the data, write a study file for it with `fairtune init`."
    raise InputError(f"{path} is not valid TOML: {problem}. {remedy}")


def _native(value: Any, depth: int = 0) -> Any:
    """Return ``value`` in the types of a TOML file, with dates as text. ``None`` unsets a key."""
    if depth > _DEEPEST:
        raise InputError("A setting is nested too deeply. Use plain values, lists and tables.")
    if isinstance(value, Section):
        value = value.model_dump(by_alias=True)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(k): _native(v, depth + 1) for k, v in value.items() if v is not None}
    if isinstance(value, list | tuple):
        return [_native(item, depth + 1) for item in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def parse_section(section: type[SectionT], mapping: Mapping[str, Any], *, source: str) -> SectionT:
    """Validate the keys of one section, such as ``TableOptions`` from a command's flags."""
    keys = _native(mapping)
    try:
        return section.model_validate(keys)
    except ValidationError as failure:
        raise InputError(f"{source}: {explain(failure, section, keys)}") from None


def parse_study(mapping: Mapping[str, Any], *, source: str) -> StudySpec:
    """Validate keys that are nested as in a study file. ``source`` starts any message."""
    keys = {"name": "study", "data": {}, "fairness": {}, **_native(mapping)}
    return parse_section(StudySpec, keys, source=source)


def _place(keys: Mapping[str, Any], source: str) -> dict[tuple[str, str], Any]:
    """Return flat, dotted or nested keys by their section and name."""
    placed: dict[tuple[str, str], Any] = {}
    for written, value in keys.items():
        if written in SECTIONS and isinstance(value, Mapping):
            placed |= _place({f"{written}.{key}": item for key, item in value.items()}, source)
            continue
        home, _, key = written.rpartition(".")
        key = _SYNONYMS.get(key, key)
        if home and home not in SECTIONS:
            raise InputError(f"{source}: {unknown_key('', home)}")
        if key in SECTIONS:
            raise InputError(f"{source}: {key} is a section. Give its keys, or a dict of them.")
        if not home and key not in HOMES and is_misspelt(key):
            nearest = unknown_key("", key).partition(", which goes")[0].rstrip("?")
            raise InputError(f"{source}: {nearest}?")
        place = (home or HOMES.get(key, "model"), key)
        if place in placed:
            raise InputError(f"{source}: {key} is given twice. Remove one.")
        placed[place] = value
    return placed


def _merge(study: Json, placed: Mapping[tuple[str, str], Any], source: str) -> StudySpec:
    for (home, key), value in placed.items():
        (study.setdefault(home, {}) if home else study)[key] = value
    return parse_study(study, source=source)


def study_from_keywords(**keys: Any) -> StudySpec:
    """Return the study for flat keys, as ``fairtune.tune`` takes them.

    ``lambda_`` or ``strength`` stands for ``lambda``. A key of no section is a hyperparameter.
    """
    return _merge({}, _place(keys, "Arguments"), "Arguments")


def with_keys(spec: StudySpec, keys: Mapping[str, Any]) -> StudySpec:
    """Return ``spec`` with some flat or dotted keys changed. ``None`` restores a default.

    A new rule replaces the earlier metric and limit, and a new metric or limit replaces a rule
    that it contradicts. A limit and ``max_utility_loss`` replace each other.
    """
    source = f"Study {spec.name}"
    placed = _place(keys, source)
    study = spec.model_dump(by_alias=True, exclude_none=True)
    fairness = study["fairness"]
    changed = {key: value for (home, key), value in placed.items() if home == "fairness"}
    if changed.get("limits") is not None:
        for key in ("rule", "metric", "limit", "max_utility_loss"):
            fairness.pop(key, None)
    elif changed.get("rule") or (
        changed.get("metric") and changed.keys() & {"limit", "max_utility_loss"}
    ):
        fairness.pop("limits", None)
    if changed.get("rule") or changed.get("limit") is not None:
        fairness.pop("max_utility_loss", None)
    if changed.get("max_utility_loss") is not None:
        fairness.pop("limit", None)
        fairness.pop("rule", None)
    if changed.get("rule"):
        fairness.pop("metric", None)
        fairness.pop("limit", None)
        for key in ("intersect", "min_group_share"):
            if not fairness[key]:
                del fairness[key]
    elif rule := RULES.get(fairness.get("rule")):
        other_limit = rule.sets_limit and changed.get("limit", rule.limit) != rule.limit
        if other_limit or changed.get("metric", rule.metric) != rule.metric:
            del fairness["rule"]
    return _merge(study, placed, source)
