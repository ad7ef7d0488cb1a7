"""What each feature reveals on its own: of the target, and of the sensitive attributes.

Only training rows are used. A feature's values are grouped, each group's mean outcome is taken
from half of the rows, and those means are judged on the other half, so noise does not score. A
vector is judged as a whole, by a linear model in place of the means.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fairtune.data.dataset import Dataset, Rows
from fairtune.metrics.distributions import auc
from fairtune.metrics.outcomes import Sensitive
from fairtune.results.data import Predictor, Proxy
from fairtune.spec.section import name_key
from fairtune.tables import text
from fairtune.types import Floats, Ints

#: An AUC, or a correlation with a regression target, that one honest feature rarely reaches.
GIVES_AWAY = 0.95
#: One that deserves a second look.
SUSPECT = 0.85
_ROWS = 20_000
_BINS = 32
_LEAST = 10
_GROUPS = 6
_LISTED = 5

#: (n,) each row's group of values, or (n, k) its standardised vector.
Values: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Screening:
    #: The strongest first.
    predictors: list[Predictor]
    proxies: list[Proxy]
    #: The strong predictors that the study does not say are known beforehand.
    leaks: list[Predictor]

    def stronger_than(self, level: float) -> list[str]:
        return [one.feature for one in self.leaks if one.strength >= level]

    def warnings(self) -> list[str]:
        found = [
            f"{one.feature!r} alone gives away the target ({one.measure} "
            f"{one.strength:.2f}). If it is not known when the decision is made, it leaks: "
            "list it in `drop`. If it is, list it in `known_beforehand`."
            for one in self.leaks
            if one.strength >= GIVES_AWAY
        ]
        if found and (others := self.stronger_than(SUSPECT)[len(found) :]):
            found.append(f"These may leak too, as each says much alone: {text.listing(others)}.")
        return found + [
            f"{one.feature!r} all but reveals the sensitive column {one.attribute!r} "
            f"(AUC {one.auc:.2f}). Consider listing it in `drop`."
            for one in self.proxies
            if one.auc >= GIVES_AWAY
        ]


def _binned(values: Floats) -> Ints:
    """Return 0 where a number is missing, and otherwise its range, counted from 1."""
    known = values[~np.isnan(values)]
    cuts = np.unique(known)
    if len(cuts) > _BINS:
        bins = int(np.clip(len(known) // (2 * _LEAST), 2, _BINS))
        cuts = np.unique(np.quantile(known, np.arange(1, bins) / bins, method="lower"))
    return np.where(np.isnan(values), 0, np.searchsorted(cuts, values) + 1)


def _features(dataset: Dataset, rows: Rows) -> Iterator[tuple[str, Values]]:
    for index, name in enumerate(dataset.schema.own_numbers):
        yield name, _binned(rows.features.numbers[:, index])
    for name, places in dataset.schema.vector_places.items():
        vectors = np.ma.masked_invalid(rows.features.numbers[:, places].astype(np.float64))
        standard = ((vectors - vectors.mean(axis=0)) / vectors.std(axis=0)).filled(0)
        is_blank = np.ma.getmaskarray(vectors)[:, 0]
        yield name, np.column_stack([standard, is_blank - is_blank.mean()])
    for index, name in enumerate(dataset.schema.categorical):
        yield name, rows.features.codes[:, index] + 1


def _predicted(values: Values, known: Floats) -> Floats:
    """Return the outcome that the later rows' values suggest, given that of the first rows."""
    first, later = values[: len(known)], values[len(known) :]
    if values.ndim == 2:
        system = first.T @ first + values.shape[1] * np.eye(values.shape[1])
        return np.asarray(later @ np.linalg.solve(system, first.T @ (known - known.mean())))
    size = int(values.max(initial=0)) + 1
    totals = np.bincount(first, known, size) + known.mean()
    return np.asarray((totals / (np.bincount(first, minlength=size) + 1))[later])


def _strength(bins: Values, outcome: Floats, *, binary: bool) -> float | None:
    half = len(bins) // 2
    actual = outcome[half:]
    if half < _LEAST or (binary and min(actual.sum(), (1 - actual).sum()) < _LEAST / 2):
        return None
    predicted = _predicted(bins, outcome[:half])
    if binary:
        return auc(predicted, actual, np.ones(len(actual)))
    if not np.ptp(predicted) or not np.ptp(actual):
        return 0.0
    return float(np.corrcoef(predicted, actual)[0, 1])


def _predictors(features: dict[str, Values], rows: Rows) -> list[Predictor]:
    binary = rows.task.is_classification
    outcome = rows.labels
    if not binary:
        outcome = np.searchsorted(np.sort(outcome), outcome).astype(np.float64)
    found = [
        Predictor(feature=name, measure="AUC" if binary else "correlation", strength=strength)
        for name, bins in features.items()
        if (strength := _strength(bins, outcome, binary=binary)) is not None
    ]
    found.sort(key=lambda one: (-one.strength, one.feature))
    return found[: max(_LISTED, sum(one.strength >= SUSPECT for one in found))]


def _proxies(features: dict[str, Values], attribute: Sensitive) -> list[Proxy]:
    known = attribute.codes >= 0
    codes = attribute.codes[known]
    sizes = np.bincount(codes, minlength=len(attribute.groups))
    largest = np.argsort(-sizes, kind="stable")[: _GROUPS if len(sizes) > 2 else 1]
    largest = largest[sizes[largest] >= 0.02 * len(codes)]
    found = []
    for name, bins in features.items():
        aucs = [
            _strength(bins[known], (codes == group).astype(np.float64), binary=True) or 0.0
            for group in largest
        ]
        if max(aucs, default=0.0) > 0.5:
            group = attribute.groups[largest[np.argmax(aucs)]]
            found.append(Proxy(attribute=attribute.name, feature=name, group=group, auc=max(aucs)))
    return sorted(found, key=lambda one: (-one.auc, one.feature))[:_LISTED]


def sample_of(rows: Rows) -> Rows:
    return rows.take(np.random.default_rng(0).permutation(len(rows))[:_ROWS])


def predictors_of(dataset: Dataset) -> list[Predictor]:
    """Return the features that say most about the target, the strongest first."""
    rows = sample_of(dataset.train.take(~np.isnan(dataset.train.labels)))
    return _predictors(dict(_features(dataset, rows)), rows)


def unexplained(predictors: list[Predictor], known: Sequence[str] | None) -> list[Predictor]:
    """Return the predictors that are not among the columns ``known`` beforehand."""
    keys = set(map(name_key, known or ()))
    return [one for one in predictors if name_key(one.feature) not in keys]


def screen(dataset: Dataset, known: Sequence[str] | None = None) -> Screening:
    """Return the features that say most about the target, and about each sensitive column."""
    dataset = dataset.as_read or dataset
    rows = sample_of(dataset.train)
    features = dict(_features(dataset, rows))
    singles = [one for one in rows.sensitive if one.name in dataset.summary.sensitive]
    proxies = [proxy for attribute in singles for proxy in _proxies(features, attribute)]
    predictors = predictors_of(dataset)
    return Screening(predictors, proxies, unexplained(predictors, known))
