"""A user's own words for the reasons."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fairtune.data.schema import Schema
from fairtune.errors import InputError, suggest
from fairtune.spec import TableOptions
from fairtune.tables import text
from fairtune.tables.reading import read_table
from fairtune.tables.table import Table, find_name

_DIRECTIONS = ("low", "high", "missing", "special")


@dataclass(frozen=True)
class Wording:
    #: By feature and direction. A text without a direction serves for any.
    texts: Mapping[tuple[str, str | None], str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path | None, schema: Schema) -> Wording:
        """Read a table of ``feature``, ``text`` and perhaps ``direction``."""
        if path is None:
            return cls()
        table, texts = read_table([path], TableOptions(), ["feature", "text"]), {}
        if not (table.find("feature") and table.find("text")):
            raise InputError(
                f"{path} needs the columns 'feature' and 'text', and may have 'direction'. "
                f"It has {text.listing(table.names)}."
            )
        columns = (_cells(table, name) for name in ("feature", "direction", "text"))
        for row, (written, direction, words) in enumerate(zip(*columns, strict=True)):
            place, direction = table.source.where(row), direction.lower()
            if (name := find_name(written, schema.columns)) is None:
                advice = suggest(written, schema.columns)
                raise InputError(f"{place}: the model has no feature {written!r}. {advice}")
            if direction and direction not in _DIRECTIONS:
                advice = suggest(direction, _DIRECTIONS)
                raise InputError(f"{place}: {direction!r} is not a direction. {advice}")
            if not words:
                raise InputError(f"{place}: {name!r} has no text. Write one, or remove the row.")
            if (name, direction or None) in texts:
                raise InputError(f"{place}: {name!r} already has such a text. Remove one.")
            texts[name, direction or None] = words
        return cls(texts)

    def __bool__(self) -> bool:
        return bool(self.texts)

    def of(self, name: str, directions: Iterable[str | None]) -> list[str]:
        """Return the text for each of a feature's directions, or else the feature's name."""
        general = self.texts.get((name, None), name)
        return [self.texts.get((name, direction), general) for direction in directions]

    def warnings(self, schema: Schema) -> list[str]:
        bare = [name for name in schema.columns if (name, None) not in self.texts]
        if not (self and bare):
            return []
        return [
            f"The wording has no text without a direction for {text.listing(bare)}. A reason that "
            "no text fits is given as the column's name."
        ]


def _cells(table: Table, name: str) -> list[str]:
    if not table.find(name):
        return [""] * len(table)
    column = table.raw(name)
    texts = [*column.texts.to_pylist(), ""]
    return [texts[code] for code in column.codes]
