"""What a model knows of its table: enough to read new rows as the training rows were read.

Importing this module imports neither pandas nor Arrow, so that workers start quickly.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import TypeAdapter, ValidationError

from fairtune.data.dataset import Features
from fairtune.errors import InputError
from fairtune.spec import TableOptions, parse_section
from fairtune.types import Json, Task

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
#: The options that say what cells mean, which hold for every file. The others describe one file.
_MEANING = {"missing", "recode", "numeric"}
_EXAMPLES = 3


@dataclass(frozen=True)
class Notes:
    """What was noticed in some new rows. Add up the notes of a file's chunks."""

    #: For each column, the rows whose category the model does not know.
    unseen: Mapping[str, int] = field(default_factory=dict)
    #: A few of those categories.
    examples: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()

    def __add__(self, other: Notes) -> Notes:
        unseen = dict(Counter(self.unseen) + Counter(other.unseen))
        examples = {
            name: tuple(
                dict.fromkeys((*self.examples.get(name, ()), *other.examples.get(name, ())))
            )[:_EXAMPLES]
            for name in unseen
        }
        return Notes(unseen, examples, tuple(dict.fromkeys(self.remarks + other.remarks)))

    def warnings(self) -> list[str]:
        """Return the notes as whole sentences."""
        return [*self.remarks] + [
            f"Column {name!r} has a category unseen in training in {count:,} "
            f"row{'' if count == 1 else 's'}, such as "
            f"{', '.join(map(repr, self.examples.get(name, ())))}. It counts as missing."
            for name, count in self.unseen.items()
        ]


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

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that new rows must have."""
        return (*self.numeric, *self.categorical, *([self.image] if self.image else []))

    def to_json(self) -> Json:
        """Return the schema as JSON data. Categories are pairs, so their order is never lost."""
        content = TypeAdapter(Schema).dump_python(self, mode="json", by_alias=True)
        pairs = [[name, list(levels)] for name, levels in self.categorical.items()]
        options = self.options.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return {"format": FORMAT, **content, "categorical": pairs, "options": options}

    @classmethod
    def from_json(cls, content: Json) -> Schema:
        try:
            if content["format"] > FORMAT:
                raise InputError("The model was saved by a newer fairtune. Upgrade to use it.")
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

    def _options(self, overrides: Mapping[str, Any]) -> TableOptions:
        kept = self.options.model_dump(by_alias=True, include=_MEANING)
        given = {key: value for key, value in overrides.items() if value is not None}
        return parse_section(TableOptions, kept | given, source="Options")

    def encode(
        self, frame: pd.DataFrame, *, folder: Path | None = None, **overrides: Any
    ) -> tuple[Features, Notes]:
        """Return what the model sees of new rows. No row is left out.

        Image paths are relative to ``folder``; by default, to the file that ``read_chunks`` read
        or else the working folder. ``overrides`` are keys of ``[data]``, such as ``date_order``;
        those given to ``read_chunks`` need not be repeated.
        """
        from fairtune.data.encoding import encode_frame

        return encode_frame(self, frame, self._options(_overrides_of(frame) | overrides), folder)

    def read_chunks(self, path: Path | str, **overrides: Any) -> Iterator[pd.DataFrame]:
        """Yield a file of any size as DataFrames for ``encode``, with its cells as they stand.

        The file's form is found afresh; the training table's settles only what this one leaves
        open, such as the names for a file without a header. ``overrides`` are keys of ``[data]``,
        such as ``delimiter``. A file without rows gives one empty chunk.
        """
        from fairtune.tables.formats import Request
        from fairtune.tables.reading import read_chunks

        request = Request(self._options(overrides), self.columns, self.options, whole=False)
        for frame in read_chunks(Path(path), request):
            frame.attrs["fairtune.overrides"] = overrides
            yield frame


def _overrides_of(frame: pd.DataFrame) -> Json:
    return dict(getattr(frame, "attrs", {}).get("fairtune.overrides", {}))
