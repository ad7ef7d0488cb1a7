"""A weight for each pair of groups, steered during training towards that pair's own aim.

The term is Σ wᵢⱼ · D(i, j). After each round a weight rises if its pair is outside its aim, and
falls if it is inside, so most stay at 0. The pairs are measured on the validation rows and on a
sample of the training rows alike: the first are too few for a small group, and the second flatter a
model that has memorised them.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import expit

from fairtune.metrics import Outcomes, Sensitive
from fairtune.metrics.cohorts import Cohort
from fairtune.metrics.forecasts import pair_margins
from fairtune.models import divergences
from fairtune.models.anchor import Anchor
from fairtune.models.divergences import BINS
from fairtune.models.problem import Problem
from fairtune.models.protocol import SteeringConfig
from fairtune.types import Floats, Ints

#: The most training rows that are measured, of each combination of groups.
_MEASURED = 4000
#: The term reaches this many times as far from the threshold as the log loss does. More rows then
#: say who is in which group, and the correction is smoother.
_WIDTH = 2.0
#: A round adds this share of the excess to a weight, and applies so many rounds' worth at once.
_STEP, _LEAD = 0.09, 10.0
#: The largest excess that counts, as a shift of the margins.
_LARGEST_EXCESS = 0.7
#: A pair's steps grow while its excess keeps its sign, and shrink when it turns, within these ends.
_GROWTH, _SHRINKAGE, _GAINS = 1.06, 0.7, (0.05, 10.0)
#: A weight is the price of its pair's gap. At this one, closing it costs as much as overturning
#: decisions at random would.
_HEAVIEST = 4.0
#: The aims are set anew, and pairs that have stopped gaining are eased, every so many rounds.
_REVIEW = 12
#: Where the margin takes nearly all of the limit, the aim stays at this share of it.
_LEAST_AIM = 0.2
#: The logistic function at this slope is nearest to the normal distribution function.
_PROBIT = 1.7


class _PairWeights:
    """The weights of one cohort's pairs."""

    def __init__(self, measured: Cohort, fitted: Cohort, config: SteeringConfig) -> None:
        self._measured, self._config, self._kind = measured, config, config.target.kind
        self._low, self._high = measured.pairs.ordered()
        self._fitted = fitted
        #: For each group that is measured, its place among those that are fitted.
        self._place = np.searchsorted(fitted.groups, measured.groups)
        weights = measured.outcomes.row_weights()
        self._shares = measured.members.totals / weights.sum()
        self._steps = _STEP / np.sqrt(1 / self._shares[self._low] + 1 / self._shares[self._high])
        count = len(self._low)
        self._weights, self._gains = np.zeros(count), np.ones(count)
        self._excess: Floats = np.zeros(count)
        self._reviewed = np.full(count, np.inf)
        self._limit = config.target.gap(config.target.limit)
        self._aims = np.full(count, self._limit)
        #: (k, BINS) how far the term moves each group's scores.
        self._shifts = np.zeros((len(measured.groups), BINS))

    def review(self, validation: Cohort) -> None:
        config = self._config
        if validation.comparable and np.array_equal(validation.groups, self._measured.groups):
            margins = pair_margins(config.target, validation, config.holdout_ratio)
            aims = self._limit - config.margin_share * np.nan_to_num(margins, nan=1.0)
            self._aims = np.maximum(aims, _LEAST_AIM * self._limit) + np.zeros_like(self._aims)
        stalled = (self._reviewed > 0) & (self._excess >= self._reviewed)
        self._gains[stalled] *= _SHRINKAGE**3
        self._reviewed = np.where(self._weights > 0, self._excess, np.inf)

    def observe(self, outcomes: Outcomes, near: Floats, wide: Floats) -> None:
        """Take one step. ``near`` and ``wide`` are the margins squashed at the two widths."""
        cohort = replace(self._measured, outcomes=outcomes)
        excess = self._excess_of(cohort, near[cohort.rows])
        change = np.where(excess * self._excess > 0, _GROWTH, _SHRINKAGE)
        self._gains = np.clip(self._gains * np.where(self._weights > 0, change, 1), *_GAINS)
        step = self._steps * self._gains * excess.clip(-_LARGEST_EXCESS, _LARGEST_EXCESS)
        step /= np.sqrt(max(int(np.count_nonzero(self._weights)), 1))
        self._excess, self._weights = excess, (self._weights + step).clip(0, _HEAVIEST)
        self._set_shifts(
            cohort, wide[cohort.rows], (self._weights + _LEAD * step).clip(0, _HEAVIEST)
        )

    def add_shifts(self, shifts: Floats, bins: Ints, rows: Ints | slice) -> None:
        """Add how far the term would move some training rows, whose scores are in ``bins``."""
        shifts += self._fitted.spread(self._fitted_shifts(), bins, rows)

    def _fitted_shifts(self) -> Floats:
        table = np.zeros((len(self._fitted.groups), BINS))
        known = np.isin(self._measured.groups, self._fitted.groups)
        table[self._place[known]] = self._shifts[known]
        return table

    def _excess_of(self, cohort: Cohort, scores: Floats) -> Floats:
        """Return how far each pair is outside its aim, as a shift of the margins."""
        kind, members = self._kind, cohort.members
        density = max(np.average(scores * (1 - scores), weights=members.weights), 1e-3)
        gaps = kind.pair_gaps(cohort)
        if gaps is None:  # every pair closes by the share that the whole gap must
            means, gap = members.means(scores), max(kind.gap_within(cohort) or 0.0, 1e-9)
            apart = means[self._high] - means[self._low]
            excess = np.where(
                apart > 0, apart * (1 - (self._aims / gap) ** (1 / kind.order)), apart
            )
        else:
            excess = (gaps - self._aims) * kind.pair_scales(cohort)
        return np.asarray(np.nan_to_num(excess, nan=-1.0) / density)

    def _set_shifts(self, cohort: Cohort, scores: Floats, weights: Floats) -> None:
        config, binding = self._config, np.flatnonzero(weights)
        low, high, weights = self._low[binding], self._high[binding], weights[binding, None]
        up, down = np.ones((len(binding), BINS)), -np.ones((len(binding), BINS))
        if config.rate_share < 1 and len(binding):
            counts = cohort.members.histograms(_bins(scores), BINS)
            first, second = divergences.directions(
                config.divergence, counts[low], counts[high], config.bandwidth
            )
            up += (1 - config.rate_share) * (first - up)
            down += (1 - config.rate_share) * (second - down)
        if self._kind.floor:  # a ratio gains more from the lower group than from the higher
            down *= 1 - self._aims[binding, None]
        self._shifts[:] = 0
        np.add.at(self._shifts, low, weights * up)
        np.add.at(self._shifts, high, weights * down)
        self._shifts /= self._shares[:, None]


class Steering:
    """The task loss and the pairs' term of one run."""

    def __init__(self, problem: Problem, config: SteeringConfig, baseline: Floats) -> None:
        """``baseline`` holds the margins of the training rows that the run starts from."""
        self._problem, self._config, kind = problem, config, config.target.kind
        self.watched, self._measured = _measured_rows(problem)
        fitted = kind.cohorts(problem.train.outcomes(baseline, 0.0))
        pairs = zip(kind.cohorts(self._measured), fitted, strict=True)
        self._cohorts = {
            index: _PairWeights(measured, rows, config)
            for index, (measured, rows) in enumerate(pairs)
            if measured.comparable
        }
        self._by_decision = kind.of_decisions and problem.train.task == "classification"
        self._floats = problem.rule.threshold is None or not kind.of_decisions
        self.anchor = Anchor(problem.train.task, baseline, problem.train_weights)
        if self._by_decision:
            cut = problem.cut(baseline, problem.train.weights)
            self.anchor = replace(self.anchor, centre=cut, width=_WIDTH)
        self._rounds, self._centre, self._unit = 0, 0.0, 1.0

    def observe(self, watched: Floats, validation: Floats) -> None:
        """Steer by the margins of the ``watched`` training rows and of the validation rows."""
        problem, kind = self._problem, self._config.target.kind
        margins, weights = np.concatenate([watched, validation]), self._measured.row_weights()
        cut, mean = problem.cut(margins, weights), float(np.average(margins, weights=weights))
        self._centre = cut if kind.of_decisions else mean
        if not self._by_decision:
            variance = float(np.average((margins - mean) ** 2, weights=weights))
            self._unit = math.sqrt(variance + 0.01) / _PROBIT
        if self._rounds % _REVIEW == 0:
            rows = problem.validation.outcomes(problem.link.scores(validation), 0.0)
            cohorts = kind.cohorts(replace(rows, selected=validation > cut))
            for index, pairs in self._cohorts.items():
                pairs.review(cohorts[index])
        self._rounds += 1
        scores = margins if kind.of_decisions else problem.link.scores(margins)
        outcomes = replace(self._measured, scores=scores, selected=margins > cut)
        near, wide = self._squashed(margins, 1.0), self._squashed(margins, _WIDTH)
        for pairs in self._cohorts.values():
            pairs.observe(outcomes, near, wide)

    def derivatives(
        self, margins: Floats, rows: Ints | slice = slice(None)
    ) -> tuple[Floats, Floats]:
        """Return the gradient and the Hessian for some training rows."""
        scores, shifts = self._squashed(margins, _WIDTH), np.zeros(len(margins))
        bins = _bins(scores)
        for pairs in self._cohorts.values():
            pairs.add_shifts(shifts, bins, rows)
        slopes = 4 * self.anchor.curvature * scores * (1 - scores) * self.anchor.weights[rows]
        if self._floats:  # moving everybody would only move the threshold too
            shifts -= shifts @ slopes / max(slopes.sum(), 1e-12)
        gradient, hessian = self.anchor.derivatives(margins, rows)
        push = shifts * slopes
        return gradient - push * self._unit, hessian + np.abs(push) / _WIDTH

    def _squashed(self, margins: Floats, width: float) -> Floats:
        return np.asarray(expit((margins - self._centre) / (self._unit * width)))


def _bins(scores: Floats) -> Ints:
    return np.minimum((scores * BINS).astype(np.intp), BINS - 1)


def _measured_rows(problem: Problem) -> tuple[Ints, Outcomes]:
    """Return a sample of the training rows, and those with the validation rows at equal weight."""
    train, validation = problem.train, problem.validation
    sizes = np.bincount(problem.cells)
    chance = np.minimum(_MEASURED / sizes, 1)[problem.cells]
    watched = np.flatnonzero(np.random.default_rng(0).random(len(train)) < chance)
    parts = (problem.train_weights / chance)[watched], validation.row_weights()
    sensitive = tuple(
        Sensitive.joined([first.take(watched), second])
        for first, second in zip(train.sensitive, validation.sensitive, strict=True)
    )
    labels = np.concatenate([train.labels[watched], validation.labels])
    weights, blank = np.concatenate([part / part.sum() for part in parts]), np.zeros(len(labels))
    return watched, Outcomes(blank, blank > 0, sensitive, labels, train.task, weights)
