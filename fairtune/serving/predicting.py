"""Scoring a file of any size, a few megabytes at a time, into CSV."""

from __future__ import annotations

import gzip
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtune.data.dataset import Features
from fairtune.data.features.encoding import Notes, encode_file
from fairtune.errors import InputError, suggest
from fairtune.files import replacing
from fairtune.models.saved import MANIFEST, SavedModel
from fairtune.serving.blanks import NewBlanks
from fairtune.serving.reasons import Reasons
from fairtune.serving.scales import OutermostBins
from fairtune.tables import text
from fairtune.tables.cells import plain_cells, spelt
from fairtune.tables.formats import Block
from fairtune.tables.table import find_name
from fairtune.tables.text import Arrow

#: Text that a spreadsheet would run: "=" and more, or a sign or "@" before a call or a link.
#: Numbers, "-ve" and "+44 20 7946 0000" are not, so that labels and IDs stay as they are.
_FORMULA = r"(?s)^\s*(?:=.|[-+@].*(?:[\pL_][\w.]*\s*\(|[|!]))"
_OTHER_FORMATS = (".parquet", ".xlsx", ".xls", ".json", ".zip")


@dataclass
class PredictionCounts:
    """What scoring a file came to."""

    model: SavedModel
    rows: int = 0
    #: The rows whose score is above the model's threshold.
    selected: int = 0
    notes: Notes = field(default_factory=Notes)
    #: The rows in which the model found no value at all.
    blank: int = 0
    #: The features that have a value in some row.
    filled: set[str] = field(default_factory=set)
    #: For each number column that had no blank in training, the rows that have one.
    new_blanks: Counter[str] = field(default_factory=Counter)

    @cached_property
    def _blanks(self) -> NewBlanks:
        return NewBlanks(self.model)

    @cached_property
    def _outermost(self) -> OutermostBins:
        return OutermostBins(self.model)

    def add(self, features: Features, selected: int, notes: Notes) -> None:
        schema = self.model.schema
        self.new_blanks += self._blanks.count(features)
        self._outermost.add(features)
        least = [int(name not in schema.own_categories) for name in schema.categorical]
        known = np.hstack([~np.isnan(features.numbers), features.codes >= least])
        known = schema.by_feature(known, np.logical_or)
        self.rows += len(features)
        self.selected += selected
        self.notes += notes
        self._outermost.refuse(self.notes.percent_differs)
        self.blank += 0 if schema.image else int((~known.any(axis=1)).sum())
        self.filled.update(compress(schema.columns, known.sum(axis=0)))

    def warnings(self) -> list[str]:
        """Return what a user should know, since missing values are scored without complaint."""
        schema = self.model.schema
        warnings = self.notes.warnings() + self._blanks.warnings(self.new_blanks)
        warnings += self._outermost.warnings()
        if self.blank:
            warnings.append(
                f"No feature has a value in {text.counted(self.blank)}. Such rows are scored all "
                "the same: check that they are not headings, units or notes."
            )
        explained = {*self.filled, *self.notes.unseen, schema.image}
        if (empty := [name for name in schema.columns if name not in explained]) and self.rows > 1:
            warnings.append(f"No row has a value for {text.listing(empty)}. Check the export.")
        return warnings


def write_predictions(
    model: SavedModel,
    data: Path,
    write: Callable[[bytes], None],
    *,
    keep: Sequence[str] = (),
    reasons: Reasons | None = None,
    **reading: Any,
) -> PredictionCounts:
    """Write a CSV row for each row of ``data``. ``reading`` are keys of ``[data]``."""
    counts, reasons = PredictionCounts(model), reasons or Reasons(model)
    for number, (block, features, notes) in enumerate(encode_file(model.schema, data, **reading)):
        answers, selected = _answers(model, features, reasons, block)
        columns = _carried(block, keep, data, answers) | answers
        counts.add(features, selected, notes)
        if number == 0:
            write(_csv([text.strings([name]) for name in columns]))
        write(_csv(list(columns.values())))
    return counts


def _answers(
    model: SavedModel, features: Features, reasons: Reasons, block: Block
) -> tuple[dict[str, Arrow], int]:
    """Return the model's columns as text, and how many rows it selects."""
    scores = model.scores(features)
    selected = model.selected(features, scores)
    # This is the shortest text that reads back exactly.
    digits = pa.array(model.shown(scores)).cast(pa.string())
    if labels := model.schema.labels:
        columns = {"prediction": pc.if_else(selected, *labels), "score": digits}
    else:
        columns = {"prediction": digits}
        if model.own_thresholds:
            columns["selected"] = pc.if_else(selected, "true", "false")
    named = reasons.columns(features, selected, lambda name: np.asarray(_feature(block, name)))
    return columns | {name: text.strings(why) for name, why in named.items()}, int(selected.sum())


def _spelt(cells: Arrow) -> Arrow:
    return pc.ascii_trim(spelt(plain_cells(cells)), " ")


def _feature(block: Block, name: str) -> Arrow:
    """Return a feature's cells as the table spells them."""
    names = list(map(text.tidy_one, block.names))
    return _spelt(block.cells[names.index(str(find_name(name, dict.fromkeys(names))))])


def _carried(
    block: Block, keep: Sequence[str], data: Path, answers: Mapping[str, Arrow]
) -> dict[str, Arrow]:
    """Return the columns to carry through, as text, under names that the answers do not use."""
    names, columns = list(map(text.tidy_one, block.names)), {}
    for wanted in keep:
        if (name := find_name(wanted, dict.fromkeys(names))) is None:
            raise InputError(
                f"--keep names {wanted!r}, which is not a column of {data}. "
                f"{suggest(wanted, names)}"
            )
        cells, *others = (
            _spelt(cells) for other, cells in zip(names, block.cells, strict=True) if other == name
        )
        if not all(cells.equals(other) for other in others):
            raise InputError(f"{data} has different columns named {name!r}. Rename one.")
        columns[f"input_{name}" if name in answers else name] = cells
    return columns


def _cells(texts: Arrow) -> Arrow:
    texts = texts.fill_null("")
    texts = text.rewrite(texts, text.matches(texts, _FORMULA), lambda some: _around("'", some, ""))
    return text.rewrite(
        texts,
        text.matches(texts, r'[",\r\n]'),
        lambda some: _around('"', pc.replace_substring(some, '"', '""'), '"'),
    )


def _around(before: str, texts: Arrow, after: str) -> Arrow:
    return pc.binary_join_element_wise(before, texts, after, "")


def _csv(columns: Sequence[Arrow]) -> bytes:
    """Return columns of text as lines of CSV. Arrow's own writer would quote every cell."""
    lines = _around("", pc.binary_join_element_wise(*map(_cells, columns), ","), "\n")
    return b"".join(lines.cast(pa.binary()).to_pylist())


def refuse_model_file(path: Path, model_folder: Path) -> None:
    """Refuse an output that would replace one of a model's files."""
    if path.is_file() and path.resolve().with_name(MANIFEST).is_file():
        folders = (model_folder.resolve(), (model_folder / "model").resolve())
        if path.resolve().parent in folders and not {".csv", ".onnx"} & set(path.suffixes):
            raise InputError(f"{path} is part of the model. Choose another file.")


@contextmanager
def output_file(path: Path, data: Path, model_folder: Path) -> Iterator[BinaryIO]:
    """Open a stream that becomes ``path`` when complete, unless that would destroy an input."""
    if path.is_file() and data.exists() and path.samefile(data):
        raise InputError(f"{path} is the table to score, and would be lost. Choose another file.")
    refuse_model_file(path, model_folder)
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{path} would hold CSV. End its name with .csv, or .csv.gz to compress.")
    with replacing(path) as stream:
        if path.suffix.lower() != ".gz":
            yield stream
            return
        with gzip.GzipFile("", "wb", 6, stream, mtime=0) as compressed:
            yield cast(BinaryIO, compressed)
