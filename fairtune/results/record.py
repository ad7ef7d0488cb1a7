"""The base of every typed record."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from fairtune.files import plain
from fairtune.types import Json


class Record(BaseModel):
    """Frozen, typed data whose JSON is its dump.

    A field that was never given is left out of the dump, so that a stored record is written again
    just as it was read. A key that is no Python name, such as ``lambda``, is an alias.
    """

    model_config = ConfigDict(frozen=True, populate_by_name=True, defer_build=True)

    @classmethod
    def from_json(cls, content: Json) -> Self:
        return cls.model_validate(content)

    def given(self) -> dict[str, Any]:
        """Return the fields for a record that extends this one. What was never given stays so."""
        return {name: value for name, value in self if name in self.model_fields_set}

    def to_json(self) -> Json:
        """Return the record as strict JSON data, with ``None`` for what is undefined."""
        return dict(plain(self.model_dump(by_alias=True, exclude_unset=True)))
