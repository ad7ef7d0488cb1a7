"""What the sections of a study file share.

A field's description completes the sentence "KEY must be …" in the message for a bad value.
"""

import re
import unicodedata
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def name_key(name: str) -> str:
    """Return what is left of a column's name when case and word separators are set aside."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def listed(value: Any) -> Any:
    """Let one value stand for a list of one."""
    return [value] if isinstance(value, str | int | float) else value


def expecting(description: str, default: Any = None, **constraints: Any) -> Any:
    """Return an optional field whose value must be ``description``."""
    return Field(default=default, description=description, **constraints)


Text = Annotated[str, Field(pattern=r"\S")]
Texts = Annotated[list[Text], BeforeValidator(listed)]
Positive = Annotated[float, Field(gt=0)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]

A_COLUMN = "a column's name"
COLUMNS = "a list of column names"
A_SEED = f"a whole number from 0 to {2**31 - 1}"


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, populate_by_name=True, strict=True, allow_inf_nan=False
    )


class Range(Section):
    """``{ min =, max = }``: the range in which a setting is searched, on a log scale."""

    min: Positive
    max: Positive

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g}). Swap them.")
        return self
