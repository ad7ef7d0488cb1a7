"""Recognising a job that an earlier release stored for the same study file and table.

Release 0.1 split every group alike, dropped the rows without an outcome, had larger budgets, and
judged ``min_group_share`` by rows. Releases 0.1 and 0.2 both dealt the rows to the parts in another
way. A stored job keeps its own settings and rows, so it resumes as it began.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fairtune.data.dataset import PARTS, Dataset, Rows
from fairtune.data.packing import pack_rows, unpack_rows
from fairtune.errors import InputError
from fairtune.jobs import Identity, JobStorage
from fairtune.migrations.defaults import with_first_defaults, with_stored_budgets
from fairtune.results.data import DataSummary
from fairtune.spec import StudySpec
from fairtune.spec.section import name_key
from fairtune.types import Floats

if TYPE_CHECKING:
    import pandas as pd

#: The first format of job whose rows are dealt to the parts as they are today.
_SPLIT_BY_LOTS = 3


@dataclass(frozen=True)
class EarlierIdentity:
    """A study's ``Submission.identity_beside``."""

    spec: StudySpec
    dataset: Dataset
    #: Reads the study's table again, and takes ``plain=True`` for the split of release 0.1.
    read: Callable[..., Dataset] | None = None
    #: The table, if it was given as a DataFrame.
    frame: pd.DataFrame | None = None

    def __call__(self, own: Identity, stored: Identity, form: int, storage: JobStorage) -> Identity:
        """Return the identity that some release gave the study, and that is nearest the job's."""
        is_resplit = (
            form < _SPLIT_BY_LOTS
            and stored.digest != own.digest
            and _holds_table(self.dataset, storage, self._fingerprint)
        )

        def adapted(one: Identity) -> Identity:
            settings = with_stored_budgets(one.settings, self.spec, stored.settings)
            return Identity(settings, stored.digest if is_resplit else one.digest)

        def distance(one: Identity) -> tuple[int, bool]:
            return len(stored.changes(one)), stored.digest != one.digest

        own = adapted(own)
        if self.read is None or not any(distance(own)):
            return own
        try:
            return min(own, adapted(_first_identity(self.spec, self.read)), key=distance)
        except InputError:  # so release 0.1 could not have stored it
            return own

    def _fingerprint(self) -> str:
        """Return the table's fingerprint in releases 0.1 and 0.2, which read vectors as text."""
        schema = self.dataset.schema
        vectors = {name_key(name): name for name in schema.vectors if name not in schema.text}
        if not vectors or self.frame is None or self.read is None:
            return self.dataset.summary.fingerprint
        frame = self.frame.copy()
        for label in frame.columns:
            if name_key(str(label)) in vectors:
                cells = (one.tolist() if hasattr(one, "tolist") else one for one in frame[label])
                frame[label] = [str(one) if isinstance(one, list) else one for one in cells]
        as_text = {"categorical": [*self.spec.data.categorical, *vectors.values()]}
        spec = self.spec.model_copy(update={"data": self.spec.data.model_copy(update=as_text)})
        return self.read(spec, frame=frame).summary.fingerprint


def _first_identity(spec: StudySpec, read: Callable[..., Dataset]) -> Identity:
    """Return the settings and the digest that release 0.1 gave a study."""
    spec = with_first_defaults(spec)
    dataset = read(spec, plain=True)
    digest = hashlib.sha256(dataset.summary.fingerprint.encode())
    for part in PARTS:
        rows = _targeted_by_rows(getattr(dataset, part), dataset, spec.fairness.min_group_share)
        digest.update(pack_rows(rows))
    return Identity(spec.settings(), digest.hexdigest())


def _targeted_by_rows(part: Rows, dataset: Dataset, least_share: float) -> Rows:
    sensitive = []
    for attribute in part.sensitive:
        sizes = np.array(list(dataset.summary.groups[attribute.name].values()))
        large = tuple((sizes / dataset.summary.rows >= least_share).tolist())
        by_share = attribute.targeted and attribute.values is None
        sensitive.append(replace(attribute, in_target=large) if by_share else attribute)
    return replace(part, sensitive=tuple(sensitive))


def _holds_table(dataset: Dataset, storage: JobStorage, fingerprint: Callable[[], str]) -> bool:
    """Tell whether a stored study was made from the same files as ``dataset``, or the same rows."""
    was = DataSummary.from_json(json.loads(storage.blob("about.json"))["summary"])
    now = dataset.summary
    if was.files and [one.sha256 for one in was.files] == [one.sha256 for one in now.files]:
        return True
    if (was.fingerprint, _rows_read(was)) != (fingerprint(), _rows_read(now)):
        return False
    # The fingerprint leaves out the incumbent's scores and the user's own split.
    stored = [_labelled(unpack_rows(storage.blob(part))) for part in PARTS]
    given = [_labelled(getattr(dataset.as_read or dataset, part)) for part in PARTS]
    if now.split.kind == "random":
        stored, given = ([np.sort(np.hstack(parts))] for parts in (stored, given))
    return all(np.array_equal(*pair, equal_nan=True) for pair in zip(stored, given, strict=True))


def _rows_read(summary: DataSummary) -> int:
    return summary.rows + summary.rows_dropped


def _labelled(rows: Rows) -> Floats:
    """Return the incumbent's scores, or else the labels, of the rows that have a label."""
    return (rows.labels if rows.incumbent is None else rows.incumbent)[~np.isnan(rows.labels)]
