"""The penalty P of a fine-tuning, with its gradient for each training row.

    P = ( Σ (D(i, j) / scale(i, j))ᵖ )^(1/p)

The sum is over the pairs of groups that the limit covers, and D is their CS or CvM divergence. The
norm gives nearly all the pressure to the worst pairs. Other penalties, and continuous attributes,
have no form by pairs and are taken as ``fairtune.penalties`` defines them.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.special import expit

from fairtune.data.dataset import Rows
from fairtune.metrics import Sensitive
from fairtune.models.problem import Problem
from fairtune.models.protocol import PenaltyConfig
from fairtune.penalties.pairs import DIVERGENCES, NODES
from fairtune.penalties.protocol import Options
from fairtune.types import Floats, Ints

#: The norm's p. D is already the square of a distance.
NORM = 2
#: Margins are squashed by a sigmoid this many of their standard deviations wide.
_WIDTH = 0.3
#: However much room its test needs, a pair aims at no less than this share of the limit.
LEAST_AIM = 0.2
#: The most rows from which the threshold of a selection rate is taken.
_SORTED_ROWS = 8192
#: The largest amount starts at this share of the scores' range. The groups then lie so close that
#: their divergence is mostly the distance between their means.
_LARGEST_AMOUNT = 0.125


class MeasuredPenalty(Protocol):
    #: Near parity it grows as the gap to this power.
    order: float

    def __call__(self, train: Floats, validation: Floats) -> tuple[float, Floats]:
        """Return P at these margins, and its gradient for each training row."""


def penalty_of(problem: Problem, config: PenaltyConfig, *, aside: bool) -> MeasuredPenalty:
    """With ``aside`` the groups are measured on validation alone, which no model can memorise."""
    options = config.options
    plain = replace(Options(), epsilon=options.epsilon, power=options.power, seed=options.seed)
    has_pairs = (
        config.name in DIVERGENCES
        and options.bandwidth != "median"
        and replace(options, bandwidth=plain.bandwidth, soft_rank="auto") == plain
        and all(one.values is None for one in problem.train.sensitive if one.targeted)
    )
    if has_pairs:
        return PairPenalty(problem, config, aside=aside)
    from fairtune.models.objective import WholePenalty

    return WholePenalty(problem, config, aside=aside)


@dataclass(frozen=True)
class _Members:
    """Which rows of one part count in which group. An estimated row is in several."""

    rows: Ints
    groups: Ints
    #: They add up to 1 in each group that has a row.
    shares: Floats
    count: int

    @classmethod
    def of(cls, part: Rows, attribute: Sensitive, label: int | None) -> "_Members":
        weights = part.row_weights() * (1 if label is None else part.labels == label)
        if attribute.probabilities is None:
            codes = attribute.target_codes()
            rows = np.flatnonzero((codes >= 0) & (weights > 0))
            groups, shares = codes[rows].astype(np.intp), weights[rows]
        else:
            table = np.nan_to_num(attribute.memberships()) * attribute.in_target * weights[:, None]
            rows, groups = np.nonzero(table)
            shares = table[rows, groups]
        count = len(attribute.groups)
        return cls(rows, groups, shares / np.bincount(groups, shares, count)[groups], count)

    def histograms(self, places: Floats) -> Floats:
        """Return (k, nodes). A score is shared between the two nodes around its place."""
        cells, beyond = self.cells(places), places[self.rows] % 1 * self.shares
        size = self.count * len(NODES)
        counts = np.bincount(cells, self.shares - beyond, size) + np.bincount(
            cells + 1, beyond, size
        )
        return counts.reshape(self.count, len(NODES)).astype(np.float64)

    def cells(self, places: Floats) -> Ints:
        return self.groups * len(NODES) + places[self.rows].astype(np.intp)


class _Cohort:
    """The pairs of one attribute, among the rows of one true label or of all."""

    def __init__(
        self,
        problem: Problem,
        index: int,
        label: int | None,
        validation_share: float,
        allowances: Mapping[str, float],
    ) -> None:
        attribute = problem.train.sensitive[index]
        self.train, self._validation = (
            _Members.of(part, part.sensitive[index], label)
            for part in (problem.train, problem.validation)
        )
        trained, measured = (
            np.bincount(one.groups, minlength=one.count) > 0
            for one in (self.train, self._validation)
        )
        self._share = (validation_share * measured)[:, None]
        self._reference = attribute.reference
        self._pairs = np.outer(trained, trained) & ~np.eye(len(trained), dtype=bool)
        room = np.array([allowances.get(group, 0.0) for group in attribute.groups])
        self.aims = np.maximum(1 - np.hypot(room[:, None], room), LEAST_AIM)

    def histograms(self, train: Floats, validation: Floats) -> Floats:
        fitted = self.train.histograms(train)
        return np.asarray(fitted + self._share * (self._validation.histograms(validation) - fitted))

    def compared(self, means: Floats) -> Floats:
        """Mark the pairs that count. Against a reference, only the groups that do worse do."""
        if self._reference is None:
            return self._pairs * 1.0
        worse = np.outer(means < means[self._reference], np.arange(len(means)) == self._reference)
        return np.asarray(self._pairs * (worse | worse.T) * 1.0)


class PairPenalty:
    """Groups are measured on the training and the validation rows at equal weight.

    The first flatter a model that has memorised them, and the second are few for a small group.
    """

    order = 2.0

    def __init__(self, problem: Problem, config: PenaltyConfig, *, aside: bool) -> None:
        self._problem, self._config = problem, config
        self._cohorts = [
            _Cohort(
                problem, index, label, 1.0 if aside else 0.5, config.allowances.get(one.name, {})
            )
            for index, one in enumerate(problem.train.sensitive)
            if one.targeted
            for label in problem.metric.labels
        ]
        self._mean_score: float | None = None

    def __call__(self, train: Floats, validation: Floats) -> tuple[float, Floats]:
        problem, weights = self._problem, self._problem.train_weights
        if problem.metric.of_amounts:
            return self._of_amounts(train, validation)
        centred = train - weights @ train / len(train)
        # The width follows the spread, so that shrinking the margins gains nothing.
        width = _WIDTH * math.sqrt(weights @ centred**2 / len(train) + 1e-6)
        centre, stride = float(train[0] - centred[0]), 1 + len(train) // _SORTED_ROWS
        if problem.metric.of_decisions:
            centre = problem.cut(train[::stride], weights[::stride])
        scores = [expit((margins - centre) / width) for margins in (train, validation)]
        value, by_score = self._of_scores(*scores)
        slopes = scores[0] * (1 - scores[0])
        gradient = by_score * slopes / width
        # The centre and the width move with the margins too.
        if not problem.metric.of_decisions:
            gradient -= gradient.sum() * weights / weights.sum()
        elif problem.rule.threshold is None:
            gradient -= gradient.sum() * weights * slopes / (weights @ slopes)
        gradient -= gradient @ (train - centre) * weights * centred / (weights @ centred**2 + 1e-9)
        return value, gradient

    def _of_amounts(self, train: Floats, validation: Floats) -> tuple[float, Floats]:
        """Compare predictions as multiples of their mean. Shrinking them to it closes a ratio."""
        problem, shares = self._problem, self._problem.train_weights / len(train)

        def amounts(margins: Floats) -> Floats:
            return np.maximum(problem.link.scores(margins) * problem.schema.sign, 0)

        mean = float(shares @ amounts(train)) + 1e-100
        if self._mean_score is None:
            self._mean_score = _LARGEST_AMOUNT * mean / (amounts(train).max() + 1e-100)
        factor = self._mean_score / mean
        scores = [np.minimum(amounts(margins) * factor, 1) for margins in (train, validation)]
        value, by_score = self._of_scores(*scores, sign=problem.schema.sign)
        by_amount = by_score * factor - by_score @ scores[0] * shares / mean
        return value, by_amount * (amounts(train + 1e-4) - amounts(train - 1e-4)) / 2e-4

    def _of_scores(self, train: Floats, validation: Floats, sign: int = 1) -> tuple[float, Floats]:
        """``sign`` is -1 if the lower of these scores are favourable."""
        steps, config = len(NODES) - 1 - 1e-9, self._config
        places, found = (train * steps, validation * steps), []
        for cohort in self._cohorts:
            histograms = cohort.histograms(*places)
            divergences, gradient = DIVERGENCES[config.name](histograms, config.options, len(train))
            means = histograms @ NODES
            # Lowering every score would close a difference, but not a ratio.
            sums = np.maximum(means[:, None] + means, 1e-6)
            units = cohort.aims * (sums if self._problem.metric.floor else 1)
            factors = cohort.compared(sign * means) / units**2
            found.append((divergences * factors, factors, sums, gradient))
        largest = max(float(terms.max()) for terms, *_ in found)
        by_score = np.zeros(len(train))
        if largest <= 0:
            return 0.0, by_score
        total = sum(((terms / largest) ** NORM).sum() for terms, *_ in found) / 2
        value = float(largest * total ** (1 / NORM))
        for cohort, (terms, factors, sums, gradient) in zip(self._cohorts, found, strict=True):
            pressure = (terms / value) ** (NORM - 1)
            by_node = gradient(pressure * factors)
            if self._problem.metric.floor:
                by_node -= 2 * (pressure * terms / sums).sum(axis=1)[:, None] * NODES
            rises, members = np.diff(by_node, append=0).ravel() * steps, cohort.train
            by_score += np.bincount(
                members.rows, rises[members.cells(places[0])] * members.shares, len(train)
            )
        return value, by_score
