"""What the results of ``tune``, ``audit`` and ``compare`` share."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from fairtune.api.outputs import write_output
from fairtune.files import to_json
from fairtune.results.record import Record
from fairtune.types import Json


class Document:
    """A JSON document that is read by key. What it hands out is a copy."""

    def __init__(self, content: Json) -> None:
        self._content = content

    def __getitem__(self, key: str) -> Any:
        return copy.deepcopy(self._content[key])

    def to_json(self) -> Json:
        """Return the content of the JSON file that ``save`` writes."""
        return copy.deepcopy(self._content)

    def _write(self, folder: str | os.PathLike[str], stem: str, page: str) -> Path:
        """Write a page with this document beside it, and return the page's path."""
        files = {f"{stem}.html": page, f"{stem}.json": to_json(self._content) + "\n"}
        write_output(Path(folder), {name: text.encode() for name, text in files.items()})
        return Path(folder, f"{stem}.html")


class Summarised(Document, ABC):
    """A document with a verdict, which prints as its summary."""

    def __init__(self, content: Json, cautions: Sequence[Record]) -> None:
        super().__init__(content | {"cautions": [caution.to_json() for caution in cautions]})

    @property
    def cautions(self) -> list[Json]:
        """What to know before relying on the verdict: a ``kind`` and a ``message`` for each."""
        return list(self["cautions"])

    @abstractmethod
    def _paragraphs(self) -> list[str]: ...

    def summary(self) -> str:
        """Return the verdict, and how sure it is, in a few plain sentences."""
        return "\n\n".join(self._paragraphs())

    def __str__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return "".join(f"<p>{escape(paragraph)}</p>" for paragraph in self._paragraphs())
