"""Studies as TOML text."""

import json
import re
from collections.abc import Mapping
from typing import Any

from fairtune.spec.keys import SECTIONS
from fairtune.spec.study import StudySpec


def toml_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else toml_value(key)


def toml_value(value: Any) -> str:
    """Return a value as it is written in a study file, on one line."""
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{toml_key(key)} = {toml_value(item)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def to_toml(spec: StudySpec) -> str:
    """Return a study file that repeats ``spec``, with its defaults spelt out."""
    study = spec.model_dump(mode="json", by_alias=True, exclude_none=True)
    lines = [f"{key} = {toml_value(value)}" for key, value in study.items() if key not in SECTIONS]
    leading = ("path", "target", "favourable", "sensitive", "rule", "metric", "limit")
    for home, section in SECTIONS.items():
        keys = study[home]
        lines += ["", f"[{home}]"]
        for key in dict.fromkeys([*(key for key in leading if key in keys), *keys]):
            field = section.model_fields.get(key)
            if keys[key] not in ([], {}) or field is None or field.default is None:
                lines.append(f"{toml_key(key)} = {toml_value(keys[key])}")
    return "\n".join(lines) + "\n"
