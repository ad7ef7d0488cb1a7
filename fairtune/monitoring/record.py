"""The monitor's own record of the periods that it has seen, for one model.

It gives each period its number, which fixes its share of the chance of a false alarm, and keeps
what the test of all periods together needs. On disk it is a folder with a file for each period.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from fairtune.errors import InputError
from fairtune.files import replacing
from fairtune.monitoring.pooling import Tally
from fairtune.monitoring.repeats import Arrival, Signature

FORMAT = 1


@dataclass(frozen=True)
class Entry:
    """One period, as it was when it was tested."""

    number: int
    name: str
    #: Whether the name is a value of a column of periods, and not that of a file.
    is_dated: bool
    signature: Signature
    tally: Tally
    #: The earlier entries that hold the same people. This one takes their place.
    replaces: list[int]

    def is_just(self, signature: Signature, tally: Tally) -> bool:
        """Tell whether this entry holds exactly these rows."""
        return (
            (self.signature.rows, self.signature.total) == (signature.rows, signature.total)
            and self.tally.keys() == tally.keys()
            and all(np.array_equal(self.tally[key], tally[key], equal_nan=True) for key in tally)
        )

    def to_bytes(self) -> bytes:
        about = {
            "format": FORMAT,
            **{key: getattr(self, key) for key in ("number", "name", "is_dated", "replaces")},
            "rows": self.signature.rows,
            "total": self.signature.total,
        }
        described = np.frombuffer(json.dumps(about).encode(), np.uint8)
        arrays = self.tally | {"sample": self.signature.sample, "description": described}
        return save({key: np.ascontiguousarray(array) for key, array in arrays.items()})

    @classmethod
    def read(cls, path: Path) -> "Entry":
        try:
            arrays = load(path.read_bytes())
            about = json.loads(arrays.pop("description").tobytes())
            if about["format"] > FORMAT:
                raise InputError(f"{path} was written by a newer fairtune. Upgrade it.")
            signature = Signature(about["rows"], about["total"], arrays.pop("sample"))
            number, name, is_dated = about["number"], about["name"], about["is_dated"]
            return cls(number, name, is_dated, signature, arrays, about["replaces"])
        except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
            raise InputError(
                f"The monitor's record {path} is damaged. Delete its folder, and give all the "
                "periods again, oldest first."
            ) from error


@dataclass
class Record:
    entries: list[Entry] = field(default_factory=list)

    def enter(
        self, name: str, arrival: Arrival, tally: Tally, *, is_dated: bool, earlier: int
    ) -> Entry:
        """Return the entry of a period, which is new unless just these rows came before.

        Rows that have changed in any way are a new chance of a false alarm, so they get a new
        number. ``earlier`` periods came before, even if the record lacks them.
        """
        for entry in self.entries:
            if entry.is_just(arrival.signature, tally):
                return entry
        last = max((entry.number for entry in self.entries), default=0)
        replaces = [
            entry.number
            for entry in self.standing(last)
            if (is_dated and entry.is_dated and entry.name == name)
            or arrival.repeats(entry.signature)
        ]
        number = max(last, earlier) + 1
        self.entries.append(Entry(number, name, is_dated, arrival.signature, tally, replaces))
        return self.entries[-1]

    def standing(self, number: int) -> list[Entry]:
        """Return the entries up to ``number`` that no other had replaced by then."""
        so_far = [entry for entry in self.entries if entry.number <= number]
        replaced = {gone for entry in so_far for gone in entry.replaces}
        return [entry for entry in so_far if entry.number not in replaced]


def folder_of(
    fingerprint: str, attributes: Sequence[str], model: Path | None, home: Path | None
) -> Path:
    """Return where a model's record lies within ``home``, or else among the user's own files.

    There the model's place counts too, because two copies of a model may serve different people.
    """
    from platformdirs import user_state_path

    key = [fingerprint, sorted(attributes)]
    if home is None:
        assert model is not None
        home = user_state_path("fairtune") / "monitor"
        key.append(str((model / "model" if (model / "model").is_dir() else model).resolve()))
    return home / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]


@contextmanager
def stored(folder: Path) -> Iterator[Record]:
    """Yield the record in a folder, and write its new entries if the block ends well."""
    from filelock import FileLock

    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / "lock"))
            paths = sorted(folder.glob("[0-9]*.safetensors"))
            record = Record(sorted(map(Entry.read, paths), key=lambda entry: entry.number))
        except OSError as error:
            raise InputError(
                f"The monitor can't keep its record of the periods in {folder}: {error.strerror}. "
                "Name a folder that lasts with `record`."
            ) from error
        yield record
        for entry in record.entries[len(paths) :]:
            with replacing(folder / f"{entry.number:06}.safetensors") as stream:
                stream.write(entry.to_bytes())
