"""A short hash of a user's model, by which a study, its workers and its reruns agree on it."""

import ast
import dataclasses
import dis
import hashlib
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType
from typing import Any

import numpy as np

_PLAIN = (bool, int, float, str, tuple)
#: Their classes are known by name, so that workers may have other versions of them.
_LIBRARIES = ("sklearn", "xgboost", "lightgbm")


def digest(model: object) -> str:
    """Hash its settings, and the source of its functions and of what they use in their module."""
    return hashlib.sha256(repr(_described(model)).encode()).hexdigest()[:8]


def _described(value: Any) -> Any:
    if isinstance(value, type):
        methods = [one for one in vars(value).values() if inspect.isfunction(one)]
        fixed = {k: v for k, v in vars(value).items() if k[0] != "_" and isinstance(v, _PLAIN)}
        return value.__qualname__, _described([methods, fixed])
    if hasattr(value, "get_params"):
        is_library = type(value).__module__.partition(".")[0] in _LIBRARIES
        kind = type(value).__qualname__ if is_library else _described(type(value))
        return kind, _described(value.get_params(deep=False))
    if dataclasses.is_dataclass(value):
        return type(value).__qualname__, _described(vars(value))
    if isinstance(value, Mapping):
        return sorted((str(key), _described(one)) for key, one in value.items())
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, list | tuple):
        return list(map(_described, value))
    if isinstance(value, partial):
        return _described([value.func, value.args, value.keywords])
    if inspect.isfunction(value):
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        settings = [one for one in (*enclosed, value.__defaults__) if isinstance(one, _PLAIN)]
        reached = _reached(value, set())
        used = {name for one in reached for name in (one.__qualname__, *_names(one.__code__))}
        return sorted(map(str, map(_source, reached))), _globals(value, used), _described(settings)
    if isinstance(value, np.ndarray):
        return value.tolist()
    held = getattr(value, "__dict__", {}) if " object at 0x" in repr(value) else {}
    plain = {key: one for key, one in held.items() if isinstance(one, _PLAIN)}
    return re.sub(r" at 0x\w+", "", f"{value!r} {plain}")


def _reached(function: Any, found: set[Any]) -> set[Any]:
    """Add a function, and the functions and methods of its own module that it leads to."""
    found.add(function)
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    for used in (*map(function.__globals__.get, _names(function.__code__)), *enclosed):
        for one in vars(used).values() if isinstance(used, type) else [used]:
            if (
                inspect.isfunction(one)
                and one not in found
                and one.__module__ == function.__module__
            ):
                _reached(one, found)
    return found


def _names(code: CodeType) -> set[str]:
    """Return the globals that some code reads, in its comprehensions and inner functions too."""
    inner = (_names(one) for one in code.co_consts if isinstance(one, CodeType))
    steps = dis.get_instructions(code)
    return {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}.union(*inner)


def _globals(function: Any, used: set[str]) -> list[str]:
    """Return the statements of a function's module that set the ``used`` names, and so on.

    Their values may differ between workers, as a device's does. A notebook has only the values.
    """
    try:
        module = ast.parse(inspect.getsource(sys.modules[function.__module__]))
    except (KeyError, OSError, TypeError):
        values = ((name, function.__globals__.get(name)) for name in sorted(used))
        return [f"{name} = {value!r}" for name, value in values if _is_setting(value)]
    definitions, found = list(_definitions(module)), dict[ast.AST, None]()
    while new := [one for one, names in definitions if names & used and one not in found]:
        found |= dict.fromkeys(new)
        used = used.union(*map(_mentioned, new))
    return list(map(ast.unparse, found))


def _is_setting(value: Any) -> bool:
    """A list is none, since a loop may keep its losses in one."""
    values = value.values() if isinstance(value, dict) else [value]
    return all(isinstance(one, _PLAIN) for one in values)


def _definitions(node: ast.AST) -> Iterator[tuple[ast.AST, set[str]]]:
    """Yield a module's assignments, functions and classes, each with the names that it sets."""
    for one in ast.iter_child_nodes(node):
        if isinstance(one, ast.FunctionDef | ast.ClassDef):
            yield one, {one.name}
        elif isinstance(one, ast.Assign):
            yield one, set().union(*map(_mentioned, one.targets))
        elif isinstance(one, ast.AnnAssign | ast.AugAssign):
            yield one, _mentioned(one.target)
        else:
            yield from _definitions(one)


def _mentioned(node: ast.AST) -> set[str]:
    """Return the names in a statement. A function's own variables are left out."""
    names = [one for one in ast.walk(node) if isinstance(one, ast.Name)]
    own: set[str] = set()
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        own = {one.id for one in names if isinstance(one.ctx, ast.Store)}
        own |= {one.arg for one in ast.walk(node) if isinstance(one, ast.arg)}
    return {one.id for one in names} - own


def _source(function: Any) -> Any:
    try:
        return inspect.getsource(function)
    except OSError:  # it was typed at a prompt
        code = function.__code__
        return code.co_code, code.co_names, [c for c in code.co_consts if isinstance(c, _PLAIN)]
