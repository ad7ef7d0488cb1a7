"""Everything that a user's program may rely on, as names with the facts that hold of each.

A release adds its list, which is never written again, with
``python tests/support/public_api.py > tests/compatibility/public-api-N.txt``.
"""

import gzip
import inspect
import json
import shutil
import sys
import tempfile
from collections.abc import Mapping
from contextlib import chdir
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path

from typer.main import get_command
from typer.testing import CliRunner

import fairtune
from fairtune import api, metrics
from fairtune.api import pool
from fairtune.cli import app
from fairtune.data.generated import demo_frame
from fairtune.models.registry import BUILT_IN
from fairtune.spec import StudySpec, study_from_keywords

MODULES = ["", ".api", ".api.pool", ".metrics", ".penalties", ".report"]
SPECIAL = {"__call__", "__getitem__", "__iter__", "__len__", "_repr_html_"}
STORED = Path(__file__).parents[1] / "compatibility" / "format-1"
STORAGE = "sqlite:///fairtune.db"
AUDIT = "audit rich.csv --sensitive sex --sensitive band --favourable yes"
#: Run in this order, with --json. Between them they fill the optional parts of each document.
COMMANDS = {
    "init": "init table.csv --target approved --favourable yes --sensitive sex -o new.toml",
    "check": "check trees.toml",
    "submit": "submit unfinished.toml",
    "cancel": "cancel unfinished",
    "delete": "delete unfinished",
    "report": "report trees",
    "calibrate": "calibrate trees --limit 0.3",
    "predict": "predict trees/model table.csv -o scored.csv",
    "audit-decisions": f"{AUDIT} --decision approved --rule nyc-ll144 --by home",
    "audit-scores": f"{AUDIT} --score today --target approved --metric eodds_gap --limit 0.2",
    "compare": "compare trees.toml --penalties cs,post_eodds --splits 2 --lambdas 1 --workers 1",
}


def arguments(name, function):
    for position, argument in enumerate(inspect.signature(function).parameters.values()):
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            yield f"{name}({'*' if argument.kind is argument.VAR_POSITIONAL else '**'})", "optional"
        elif argument.name != "self":
            facts = {
                f"position={position}": argument.kind is not argument.KEYWORD_ONLY,
                "keyword": argument.kind is not argument.POSITIONAL_ONLY,
                "optional": argument.default is not argument.empty,
            }
            yield f"{name}({argument.name})", " ".join(fact for fact in facts if facts[fact])


def members(name, thing):
    """List what a class or an object has, apart from what it inherits from other libraries."""
    kind = thing if inspect.isclass(thing) else type(thing)
    ours = [base for base in kind.__mro__ if base.__module__.startswith("fairtune")]
    found = {key for base in ours for key in [*vars(base), *inspect.get_annotations(base)]}
    for key in found | set(getattr(thing, "__dict__", ())):
        if key in SPECIAL or not key.startswith("_"):
            value = getattr(thing, key, None)
            yield f"{name}.{key}", nature(value)
            if callable(value):
                yield from arguments(f"{name}.{key}", value)


def nature(value):
    if callable(value):
        return "callable"
    return "dict" if isinstance(value, dict) else ""


def python_names():
    exported = {"fairtune.data.generated.demo_frame": demo_frame}
    for module in (import_module(f"fairtune{suffix}") for suffix in MODULES):
        exported |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    for name, value in exported.items():
        yield name, nature(value)
        if inspect.isclass(value):
            yield from members(name, value)
            if not issubclass(value, Exception):
                yield from arguments(name, value)
        elif callable(value):
            yield from arguments(name, value)
    for key, description in metrics.METRICS.items():
        yield f"fairtune.metrics.METRICS[{key}]", ""
        yield from members("fairtune.metrics.METRICS[]", description)


def command_line():
    root = get_command(app)
    for name, command in {"": root, **root.commands}.items():
        name = f"fairtune {name}".strip()
        yield name, "callable"
        for position, parameter in enumerate(command.params):
            facts = ["optional"] * (not parameter.required) + ["repeated"] * parameter.multiple
            if parameter.param_type_name == "argument":
                yield f"{name}({position})", " ".join(facts + ["many"] * (parameter.nargs < 0))
                continue
            facts.append("switch" if parameter.is_flag else "value")
            for flag in [*parameter.opts, *parameter.secondary_opts]:
                yield f"{name}({flag})", " ".join(facts)


def can_be_limited(metric):
    keys = {"name": "a", "path": "a.csv", "target": "y", "favourable": "yes", "sensitive": ["s"]}
    try:
        study_from_keywords(**keys, metric=metric, limit=0.5)
    except fairtune.InputError:
        return False
    return True


def study_keys():
    schema = StudySpec.model_json_schema()
    fairness = schema["$defs"]["FairnessSection"]["properties"]
    fairness["metric"]["enum"] = list(filter(can_be_limited, metrics.METRICS))

    def choices(node):
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        nested = [choice for option in node.get("anyOf", []) for choice in choices(option)]
        return [*node.get("enum", []), *([node["const"]] if "const" in node else []), *nested]

    def keys(name, section):
        yield name, "callable"
        for key, node in section["properties"].items():
            facts = ["optional"] * (key not in section.get("required", []))
            yield f"{name}({key})", " ".join(facts + [f"={choice}" for choice in choices(node)])
            if "$ref" in node:
                yield from keys(f"{name}.{key}", schema["$defs"][node["$ref"].rpartition("/")[2]])

    yield from keys("study", schema)
    for name, family in BUILT_IN.items():
        for key in family.space(1000):
            yield f"study.model.{name}({key})", "optional"


def json_keys(name, value):
    if isinstance(value, Mapping):
        for key, item in value.items():
            # Which of the two a model has depends on the penalty that won.
            key = "SMOOTHING" if key in ("bandwidth", "epsilon") else key
            yield f"{name}.{key}", ""
            yield from json_keys(f"{name}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from json_keys(f"{name}[]", item)


def returned(name, value):
    """List an object's members, and those of the records that it holds."""
    if isinstance(value, dict):
        yield name, "dict"
        return
    yield from members(name, value)
    for key, item in vars(value).items() if is_dataclass(value) else ():
        if isinstance(item, dict):
            item = list(item.values())
        for element in item[:1] if isinstance(item, list | tuple) else ():
            if is_dataclass(element) or isinstance(element, dict):
                yield from returned(f"{name}.{key}[]", element)


def outputs():
    """Use the product briefly in the current folder, and list what it hands back."""
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    Path("fairtune.db").write_bytes(gzip.decompress(Path("fairtune.db.gz").read_bytes()))
    table = demo_frame(3000)
    table["band"] = table["age"].gt(40).map({True: "old", False: "young"})
    table["today"] = table["credit_score"] + table["hours_per_week"]
    table.to_csv("rich.csv", index=False)
    for name, line in COMMANDS.items():
        printed = CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False)
        assert printed.exit_code in (0, 3), f"fairtune {line}: {printed.output}"
        yield from json_keys(f"json:{name}", json.loads(printed.stdout))

    busy = []
    keys = {"target": "approved", "favourable": "yes", "sensitive": ["sex", "band"]}
    result = fairtune.tune(
        table,
        **keys,
        **{"rule": "nyc-ll144", "limit": 0.65, "incumbent": "today"},
        **{"family": "trees", "rounds": 8, "learning_rate": 0.3},
        **{"baseline_trials": 1, "sweep_trials": 3, "constrained_trials": 1},
        name="rich",
        storage=STORAGE,
        on_progress=lambda job: busy.append(pool.status("rich")),
    )
    status = next(status for status in busy if status.workers)
    yield from json_keys("json:result", result.to_json())
    yield from json_keys("json:status", status.to_json())
    objects = {
        "tune": result,
        "load": result.model,
        "audit": fairtune.audit(table, decision="approved", favourable="yes", sensitive="sex"),
        "compare": fairtune.compare("trees.toml", ["cs"], splits=1, lambdas=[1], storage=STORAGE),
        "calibrate": fairtune.calibrate("trees", limit=0.3),
        "check": api.check("trees.toml"),
        "init": api.init("rich.csv", **keys),
        "status": status,
    }
    for name, value in objects.items():
        yield from returned(f"{name}()", value)


def as_facts(entries):
    return {name: set(facts.split()) for name, facts in entries}


def read(path):
    return as_facts(line.partition("\t")[::2] for line in path.read_text("utf-8").splitlines())


def broken_promises(released, current):
    """Say what a program that was written against ``released`` can no longer do."""
    for name, facts in released.items():
        if name not in current:
            yield f"{name} is gone"
        elif lost := facts - current[name]:
            yield f"{name} is no longer {' '.join(sorted(lost))}"
    for name, facts in current.items():
        is_new_argument = name.endswith(")") and name.rpartition("(")[0] in released
        if is_new_argument and name not in released and "optional" not in facts:
            yield f"{name} is new and required"


def everything():
    return as_facts([*python_names(), *command_line(), *study_keys(), *outputs()])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, facts in sorted(everything().items()):
            sys.stdout.write(f"{name}\t{' '.join(sorted(facts))}".rstrip() + "\n")
