"""What a model knows of its table: enough to read new rows as the training rows were read.

Importing this module imports neither pandas nor Arrow, so that workers start quickly.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from pathlib import PurePath
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import InstanceOf, TypeAdapter, ValidationError

from fairtune.errors import InputError
from fairtune.spec import TableOptions
from fairtune.tasks import Task
from fairtune.tasks.registry import task_from_json, task_to_json
from fairtune.types import Json

#: A schema is written in the earliest format that holds it. Format 2 adds ``first_years``, and 3
#: special codes, a loss, vectors, text, and a target of which less is better.
FORMAT = 3
#: The names of the two sides of a target that has more than two labels.
POOLED_LABELS = ("favourable", "other")
#: The fields that are written only where they are not these.
_DEFAULTS: Json = {"first_years": {}, "special": {}, "pooled": [], "direction": "higher"}
_DEFAULTS |= {"vectors": {}, "text": [], "encoder": None, "dtypes": []}


@dataclass(frozen=True)
class Special:
    """A number column's special codes.

    A row with a code has no number. Which code it has is in a companion among the category
    columns, whose first category is that of every row without a code.
    """

    codes: tuple[float, ...]
    companion: str
    #: What a blank stands for if training had hardly any. It would otherwise pass for a code.
    typical: float | None = None

    @property
    def categories(self) -> tuple[str, ...]:
        return ("no code", *(f"{code:.15g}" for code in self.codes))


@dataclass(frozen=True)
class Encoder:
    """The pretrained model that turns a text into a vector."""

    #: On Hugging Face, or a folder's absolute path.
    name: str
    #: Its commit there, or "sha256:" and a hash of the folder's files.
    revision: str
    #: The most tokens that are read of a text, if the model can take so many.
    length: int
    #: Whether a text's vector is that of its first token, or the mean of all.
    pooling: Literal["first", "mean"]
    #: Whether a model fine-tunes it, and so needs each text's tokens too.
    is_tuned: bool = False

    @property
    def is_folder(self) -> bool:
        return self.revision.startswith("sha256:")

    @property
    def shown(self) -> dict[str, str]:
        """Its name and revision for a report, which names no folders of a machine."""
        name = PurePath(self.name).name if self.is_folder else self.name
        return {"name": name, "revision": self.revision}


def components(vectors: dict[str, int]) -> list[str]:
    """Return the names of the number columns that hold vectors of these lengths."""
    return [f"{name}[{index}]" for name, size in vectors.items() for index in range(size)]


@dataclass(frozen=True)
class Schema:
    task: InstanceOf[Task]
    #: In the order of ``Features.numbers``. Dates are among them, and components come last.
    numeric: tuple[str, ...] = ()
    #: Each column's categories, in the order of ``Features.codes``. Companions come last.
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
    special: dict[str, Special] = field(default_factory=dict)
    #: The columns that had categories of too few people, which count as missing.
    pooled: tuple[str, ...] = ()
    #: The length of each column of vectors. Its components are number columns, and users see them
    #: as one feature.
    vectors: dict[str, int] = field(default_factory=dict)
    #: Those of the vectors that ``encoder`` makes from free text.
    text: tuple[str, ...] = ()
    encoder: Encoder | None = None
    #: For a user's own model: the features in the table's order, with a DataFrame's types.
    dtypes: tuple[tuple[str, str], ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that new rows must have: the features as a user knows them."""
        image = [self.image] if self.image else []
        return (*self.own_numbers, *self.vectors, *self.own_categories, *image)

    @property
    def own_numbers(self) -> tuple[str, ...]:
        """The number columns that are no components of a vector."""
        return self.numeric[: len(self.numeric) - sum(self.vectors.values())]

    @property
    def vector_places(self) -> dict[str, slice]:
        """Where each vector's components are in ``Features.numbers``."""
        ends = list(accumulate(self.vectors.values(), initial=len(self.own_numbers)))
        return dict(zip(self.vectors, map(slice, ends, ends[1:]), strict=True))

    @property
    def starts(self) -> list[int]:
        """The places of the encoded columns, numbers first, less each vector's later components."""
        vectors = (places.start for places in self.vector_places.values())
        codes = range(len(self.numeric), len(self.numeric) + len(self.categorical))
        return [*range(len(self.own_numbers)), *vectors, *codes]

    @property
    def own_categories(self) -> dict[str, tuple[str, ...]]:
        """The category columns that are no companions."""
        return dict(list(self.categorical.items())[: len(self.categorical) - len(self.special)])

    @property
    def sign(self) -> int:
        """What turns a score into a prediction in the target's own units, and back."""
        return self.task.sign

    def companion_of(self, name: str) -> int:
        """Return the place in ``Features.codes`` of the codes of a number column."""
        return list(self.categorical).index(self.special[name].companion)

    def by_feature(self, values: NDArray[Any], combine: np.ufunc = np.add) -> NDArray[Any]:
        """Merge the entries of each feature's encoded columns, along the last axis."""
        own = len(self.numeric) + len(self.own_categories)
        merged, numbers = values[..., :own].copy(), list(map(self.numeric.index, self.special))
        merged[..., numbers] = combine(merged[..., numbers], values[..., own:])
        if not self.vectors:
            return merged
        return np.asarray(combine.reduceat(merged, [at for at in self.starts if at < own], axis=-1))

    @property
    def two_valued(self) -> list[str]:
        """The columns with two categories. Their codes have an order, as a number's values do."""
        return [name for name, levels in self.own_categories.items() if len(levels) == 2]

    def to_json(self) -> Json:
        """Return the schema as JSON data. Categories are pairs, so their order is never lost."""
        content = _adapter().dump_python(self, mode="json", by_alias=True, exclude={"task"})
        content = task_to_json(self.task) | content | {"direction": self.task.direction}
        pairs = [[name, list(levels)] for name, levels in self.categorical.items()]
        options = self.options.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        for key in (key for key, default in _DEFAULTS.items() if content[key] == default):
            del content[key]
        for key in content.keys() & {"special", "vectors"}:
            content[key] = list(map(list, content[key].items()))
        version = (
            3
            if self.special or self.vectors or self.sign < 0 or "loss" in content
            else 2
            if self.first_years
            else 1
        )
        return {"format": version, **content, "categorical": pairs, "options": options}

    @classmethod
    def from_json(cls, content: Json) -> Schema:
        try:
            if content["format"] > FORMAT:
                raise InputError("The model was saved by a newer fairtune. Upgrade to use it.")
            content = _DEFAULTS | content
            keys = {name: content[name] for name in cls.__dataclass_fields__}
            keys["task"] = task_from_json(content, content["direction"])
            keys |= {name: dict(keys[name]) for name in ("categorical", "special", "vectors")}
            keys["options"] = TableOptions.model_validate(keys["options"])
            schema = _adapter().validate_python(keys)
            if not schema.columns or (schema.labels is None) == schema.task.is_classification:
                raise ValueError("its parts contradict each other")
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, ValidationError) as error:
            raise InputError(
                "The description of the model's columns is damaged. "
                "Write the model again with `fairtune report`."
            ) from error
        return schema


@cache
def _adapter() -> TypeAdapter[Schema]:
    return TypeAdapter(Schema)
