"""What a model knows of its table: enough to read new rows as the training rows were read.

Importing this module imports neither pandas nor Arrow, so that workers start quickly.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from fairtune.errors import InputError
from fairtune.spec import TableOptions
from fairtune.types import Json, Task

#: A schema without ``first_years`` is written as format 1, which had none.
FORMAT = 2


@dataclass(frozen=True)
class Schema:
    task: Task
    #: In the order of ``Features.numbers``. Dates are among them.
    numeric: tuple[str, ...] = ()
    #: Each column's categories, in the order of ``Features.codes``.
    categorical: dict[str, tuple[str, ...]] = field(default_factory=dict)
    image: str | None = None
    #: What ``predict`` writes for the favourable label and for the other.
    labels: tuple[str, str] | None = None
    image_size: int = 64
    #: The columns of dates, each with the order of day and month if its spelling had one.
    dates: dict[str, Literal["dmy", "mdy"] | None] = field(default_factory=dict)
    #: The columns whose numbers had a percent sign.
    percent: tuple[str, ...] = ()
    #: How the training table was read.
    options: TableOptions = field(default_factory=TableOptions)
    #: For dates whose two-digit years do not start at the usual year, the first that they can mean.
    first_years: dict[str, int] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that new rows must have."""
        return (*self.numeric, *self.categorical, *([self.image] if self.image else []))

    @property
    def two_valued(self) -> list[str]:
        """The columns with two categories. Their codes have an order, as a number's values do."""
        return [name for name, levels in self.categorical.items() if len(levels) == 2]

    def to_json(self) -> Json:
        """Return the schema as JSON data. Categories are pairs, so their order is never lost."""
        content = TypeAdapter(Schema).dump_python(self, mode="json", by_alias=True)
        pairs = [[name, list(levels)] for name, levels in self.categorical.items()]
        options = self.options.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        if not self.first_years:
            del content["first_years"]
        version = FORMAT if self.first_years else 1
        return {"format": version, **content, "categorical": pairs, "options": options}

    @classmethod
    def from_json(cls, content: Json) -> Schema:
        try:
            if content["format"] > FORMAT:
                raise InputError("The model was saved by a newer fairtune. Upgrade to use it.")
            content = {"first_years": {}} | content
            keys = {name: content[name] for name in cls.__dataclass_fields__}
            keys["categorical"] = dict(keys["categorical"])
            keys["options"] = TableOptions.model_validate(keys["options"])
            schema = TypeAdapter(cls).validate_python(keys)
            if not schema.columns or (schema.labels is None) != (schema.task == "regression"):
                raise ValueError("its parts contradict each other")
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, ValidationError) as error:
            raise InputError(
                "The description of the model's columns is damaged. "
                "Write the model again with `fairtune report`."
            ) from error
        return schema
