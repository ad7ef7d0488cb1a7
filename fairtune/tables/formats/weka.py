"""Weka's ARFF files, dense or sparse."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import arff
import numpy as np
import pyarrow as pa

from fairtune import size_limits
from fairtune.errors import InputError
from fairtune.results.data import FileForm
from fairtune.tables.formats.decoding import open_text
from fairtune.tables.formats.raw import Block, Request
from fairtune.types import Json

_BLOCK_CELLS = 500_000
_ATTRIBUTE = r"""^(\s*@attribute\s+(?:"[^"]*"|'[^']*'|\S+)\s+)"""
_DATE = re.compile(rf"{_ATTRIBUTE}date\b.*", re.I)
_NUMBER = re.compile(rf"{_ATTRIBUTE}(?:integer|real)\b.*", re.I)


def is_arff(lines: Iterable[str]) -> bool:
    first = next((line for line in lines if line.strip()[:1] not in ("", "%")), "")
    return bool(re.match(r"\s*@relation\s", first, re.I))


def _declared(line: str) -> str:
    """Rewrite a declaration for liac-arff, which knows no dates or tabs and truncates integers."""
    line = _NUMBER.sub(r"\1numeric", _DATE.sub(r"\1string", line))
    return re.sub(r"^\s*(@\w+)\s+", r"\1 ", line)


def _blocks(content: Json, form: FileForm) -> Iterator[Block]:
    names = [name for name, _ in content["attributes"]]
    kinds = [
        pa.float64() if kind == "NUMERIC" else pa.string() for _, kind in content["attributes"]
    ]
    start, size = 1, _BLOCK_CELLS // len(names)
    while True:
        rows = list(islice(content["data"], size))
        cells = [pa.array([row[index] for row in rows], kind) for index, kind in enumerate(kinds)]
        yield Block(names, cells, start + np.arange(len(rows)), form)
        if len(rows) < size:
            return
        start += size


def read_blocks(path: Path, request: Request, encoding: str, line_count: int) -> Iterator[Block]:
    """Read an ARFF file. Its lines are counted first, since a short one can be a wide row."""
    try:
        with open_text(path, encoding) as stream:
            content = arff.load(map(_declared, stream), return_type=arff.DENSE_GEN)
            width = len(content["attributes"])
            rows = line_count - width - 2  # less @relation, each @attribute and @data
            size_limits.enforce_shape(rows if request.whole else 0, width, str(path))
            yield from _blocks(content, FileForm(format="arff", encoding=encoding))
    except (arff.ArffException, ValueError, ZeroDivisionError) as error:
        raise InputError(
            f"{path} is an ARFF file that can't be read: {error} Correct it, or save it as CSV."
        ) from error
