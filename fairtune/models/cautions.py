"""The cautions that travel with a delivered model, in a file beside its manifest.

They are worded from the study's result, after the model has been sealed. So they have a file and a
checksum of their own, and new wording does not change a model's fingerprint.
"""

import hashlib
import json
from collections.abc import Iterable

from fairtune.files import to_json
from fairtune.results.record import Record
from fairtune.types import Json

CAUTIONS = "cautions.json"


class ModelCaution(Record):
    #: Any text, since a later release may have kinds that this one does not know.
    kind: str
    message: str


def _checksum(fingerprint: str, cautions: list[Json]) -> str:
    return hashlib.sha256(json.dumps([fingerprint, cautions], sort_keys=True).encode()).hexdigest()


def cautions_file(fingerprint: str, cautions: Iterable[Json]) -> bytes:
    """Return the file that holds the ``cautions`` of the model with this fingerprint."""
    listed = list(cautions)
    return to_json({"cautions": listed, "checksum": _checksum(fingerprint, listed)}).encode()


def read_cautions(fingerprint: str, content: bytes) -> tuple[ModelCaution, ...]:
    document = json.loads(content)
    if document["checksum"] != _checksum(fingerprint, document["cautions"]):
        raise ValueError(f"{CAUTIONS} was changed after it was written, or is another model's")
    return tuple(map(ModelCaution.from_json, document["cautions"]))
