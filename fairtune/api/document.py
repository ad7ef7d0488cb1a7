"""What the results of ``tune``, ``audit`` and ``compare`` share."""

import copy
from typing import Any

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
