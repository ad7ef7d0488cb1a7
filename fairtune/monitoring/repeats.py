"""Recognising rows that were monitored before, whatever their file is called now."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fairtune.data.dataset import Features

Hashes: TypeAlias = NDArray[np.uint64]

#: A signature keeps the hashes of this many of the rows that are like no other.
_SAMPLED = 1000
#: By chance, at most 1/e of one table's unique rows are also unique rows of another. This many
#: standard errors above that share, the tables have people in common.
_BEYOND_CHANCE = 4.0


def hash_rows(columns: Iterable[NDArray[Any]], rows: int) -> Hashes:
    """Return a hash of each row's numbers, by SplitMix64. All NaNs are alike, and so are ±0."""
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        numbers = np.where(np.isnan(column), np.inf, column + 0.0).astype(np.float64)
        hashes = hashes + numbers.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)
    return hashes


def hash_features(features: Features) -> Hashes:
    columns = [*features.numbers.T, *features.codes.T]
    if features.images is not None:
        columns.append(hash_bytes(image.tobytes() for image in features.images))
    return hash_rows(columns, len(features))


def hash_bytes(values: Iterable[bytes]) -> NDArray[np.int64]:
    """Return a positive number for each value, small enough for a float to hold it."""
    digests = (hashlib.blake2b(value, digest_size=6).digest() for value in values)
    return np.array([int.from_bytes(digest) + 1 for digest in digests], np.int64)


@dataclass(frozen=True)
class Signature:
    """What is kept of a period's features: enough to know them again, and not to read them."""

    rows: int
    #: The sum of the rows' hashes, which their order does not change.
    total: int
    #: The smallest hashes of the rows that occur once, in order.
    sample: Hashes

    @classmethod
    def of(cls, hashes: Hashes) -> "Signature":
        return cls(len(hashes), int(hashes.sum()), _unique(hashes)[:_SAMPLED])


class Arrival:
    """The features of a period that has just been given."""

    def __init__(self, hashes: Hashes) -> None:
        self.signature, self._unique = Signature.of(hashes), _unique(hashes)
        self._sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes)])

    def repeats(self, earlier: Signature) -> bool:
        """Tell whether these rows and an earlier period's are for the most part the same people.

        That is so for a corrected file, for one that has grown, and for a part of one.
        """
        runs = self._sums[earlier.rows :] - self._sums[: max(len(self._sums) - earlier.rows, 0)]
        if (runs == np.uint64(earlier.total)).any():
            return True
        own = self._unique
        if len(earlier.sample) == _SAMPLED:
            own = own[: np.searchsorted(own, earlier.sample[-1], side="right")]
        fewer = min(len(own), len(earlier.sample))
        shared = len(np.intersect1d(own, earlier.sample, assume_unique=True))
        return bool(shared > fewer / np.e + _BEYOND_CHANCE * np.sqrt(fewer) / 2)


def _unique(hashes: Hashes) -> Hashes:
    values, counts = np.unique(hashes, return_counts=True)
    return np.asarray(values[counts == 1])
