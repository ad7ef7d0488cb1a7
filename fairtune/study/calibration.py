"""Limit → CvM cutoff γ → λ, from the sweep's trials. It never reads the holdout."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fairtune.study.curves import Curve
from fairtune.study.sweep import start_of
from fairtune.study.sweep_state import Aim, SweepState
from fairtune.training.measurements import Arm
from fairtune.types import Floats, Json

#: The paper's slope of U beyond the cutoff.
_ALPHA = 10.0
#: ξ is noisy around 0, and a cutoff must be positive.
_LEAST_GAMMA = 1e-5
_RESAMPLES = 200
#: The intervals' coverage.
_LEVEL = 0.9
_INTERVALS = ("gamma", "lambda", "metric", "utility")
_CURVE_STEPS, _TABLE_STEPS = 48, 40


class Calibration:
    def __init__(self, state: SweepState) -> None:
        self._state, self._target = state, state.spec.target
        self._own_limit = self._target.gap(self._target.limit)

    def to_json(self, limit: float | None = None) -> Json:
        """Return the ``calibration`` object for a limit, by default the study's own.

        Where no trial reaches the aim, or the study file's γ, ``covered`` is false and the figures
        that would come from the trials are null.
        """
        limit = self._target.limit if limit is None else limit
        return {
            **self.answer(limit),
            "interval_level": _LEVEL,
            "curves": [self._drawn(arm) for arm in self._state.curves],
            "table": [self.answer(row) for row in self._table_limits(limit)],
        }

    def answer(self, limit: float) -> Json:
        state, target = self._state, self._target
        aim, (gamma, alpha) = state.aim(target.gap(limit)), self._written(limit)
        arm = self._covering(aim, gamma)
        reached = [max(curve.least_gap, 0.0) for curve in state.curves.values()]
        answer: Json = {
            "metric": target.metric,
            "utility": state.spec.utility,
            "limit": limit,
            "margin": aim.margin,
            "aim": target.gap(aim.gap),
            "confirmable": aim.confirmable,
            "covered": arm is not None,
            "fairest": target.gap(min(reached)) if reached else None,
            "gamma": gamma,
            "lambda": None,
            "alpha": alpha,
            **dict.fromkeys(("family", "penalty", "aside", "params")),
            "predicted": dict.fromkeys(("metric", "utility", "utility_cost")),
            "intervals": dict.fromkeys(_INTERVALS),
        }
        return answer if arm is None else answer | self._chain(arm, aim, gamma, alpha)

    def search_settings(self) -> tuple[Arm, Aim, float, float]:
        """Return the arm, aim, γ and α of stage 3, which needs them even if nothing is covered."""
        state = self._state
        aim, (gamma, alpha) = state.aim(self._own_limit), self._written(self._target.limit)
        arm = self._covering(aim, gamma) or next(iter(state.ranked(aim.gap)), state.arms[0])
        if arm not in state.curves:
            return arm, aim, gamma or _LEAST_GAMMA, alpha or _ALPHA
        chain = self._chain(arm, aim, gamma, alpha)
        return arm, aim, chain["gamma"], chain["alpha"]

    def _written(self, limit: float) -> tuple[float | None, float | None]:
        """Return the study file's γ and α, which were meant for its own limit alone."""
        search = self._state.spec.search
        return (search.gamma, search.alpha) if limit == self._target.limit else (None, None)

    def _covering(self, aim: Aim, gamma: float | None) -> Arm | None:
        """Return the best arm whose trials go far enough, among those with a fair share of them."""
        curves = self._state.curves
        arms = [
            arm
            for arm in self._state.ranked(aim.gap)
            if curves[arm].least_gap <= aim.gap and curves[arm].least_cvm <= (gamma or np.inf)
        ]
        most = max((len(curves[arm].points) for arm in arms), default=0)
        return next((arm for arm in arms if len(curves[arm].points) > most / 2), None)

    def _chain(self, arm: Arm, aim: Aim, gamma: float | None, alpha: float | None) -> Json:
        """A γ or an α that is given takes the place of the one that the curve would give."""
        state, target, curve = self._state, self._target, self._state.curves[arm]
        place, intervals = _place(curve, aim, gamma), self._intervals(arm, aim, gamma)
        if gamma is None:
            fitted = max(float(curve.cvm.at(place)), _LEAST_GAMMA)
            gamma = aim.gap if target.metric == "cvm" else fitted
        else:
            intervals["gamma"] = None
        gap, useful = _reading(curve, place)
        start = start_of(state.plan, arm)
        return {
            "gamma": gamma,
            "lambda": float(curve.strength(place)),
            "alpha": alpha or _alpha(curve, aim, gamma),
            **asdict(arm),
            "params": start["params"] | start["smoothing"],
            "predicted": {
                "metric": target.gap(gap),
                "utility": useful,
                "utility_cost": state.baseline.details["utility"] - useful,
            },
            "intervals": intervals,
        }

    def _intervals(self, arm: Arm, aim: Aim, gamma: float | None) -> Json:
        """Return intervals for what reaches the aim, and for the metric at the chosen λ."""
        place, readings = _place(self._state.curves[arm], aim, gamma), []
        for sample in self._samples[arm]:
            reached = _place(sample, aim, gamma)
            readings.append(
                [
                    np.maximum(sample.cvm.at(reached), 0),
                    sample.strength(reached),
                    self._metric(sample.gap.at(place)),
                    sample.utility.at(reached),
                ]
            )
        return dict(zip(_INTERVALS, _interval(readings).T, strict=True))

    def _metric(self, gaps: Floats) -> Floats:
        return np.asarray(np.vectorize(self._target.gap)(np.maximum(gaps, 0)))

    @cached_property
    def _samples(self) -> dict[Arm, list[Curve]]:
        random, spread = np.random.default_rng(0), self._state.aim(self._own_limit).spread
        return {
            arm: [curve.resampled(random, spread) for _ in range(_RESAMPLES)]
            for arm, curve in self._state.curves.items()
        }

    def _drawn(self, arm: Arm) -> Json:
        """Return a curve on a grid of λ, with its bands and the trials behind it."""
        curve = self._state.curves[arm]
        grid = np.linspace(0, curve.place(curve.points[-1].strength), _CURVE_STEPS)
        readings: dict[str, Callable[[Curve], Floats]] = {
            "metric": lambda c: self._metric(c.gap.at(grid)),
            "cvm": lambda c: c.cvm.at(grid),
            "utility": lambda c: c.utility.at(grid),
        }
        return {
            **asdict(arm),
            "smoothing": start_of(self._state.plan, arm)["smoothing"],
            "points": [
                {
                    "stage": point.trial.stage,
                    "trial": point.trial.number,
                    "lambda": point.strength,
                    "metric": point.trial.details["value"],
                    "cvm": point.cvm,
                    "utility": point.utility,
                }
                for point in curve.points
            ],
            "fit": {"lambda": curve.strength(grid)}
            | {name: read(curve) for name, read in readings.items()},
            "bands": {
                name: _interval([read(sample) for sample in self._samples[arm]])
                for name, read in readings.items()
            },
        }

    def _table_limits(self, limit: float) -> list[float]:
        """Return round limits from near parity to the baseline's figure, and ``limit`` itself."""
        target = self._target
        tops = [curve.points[0].gap for curve in self._state.curves.values()]
        widest = max(1.15 * max(tops, default=0.0), 1.25 * target.gap(limit))
        decade = 10 ** np.floor(np.log10(widest / _TABLE_STEPS))
        step = next(m * decade for m in (1, 2, 5, 10) if m * decade * _TABLE_STEPS >= widest)
        gaps = np.arange(1, np.ceil(widest / step) + 1) * step
        limits = {round(target.gap(float(gap)), 10) for gap in gaps if gap < 1}
        return sorted(limits | {limit}, key=target.gap)


def _place(curve: Curve, aim: Aim, gamma: float | None) -> float:
    """Return where a curve falls to a given γ, or else to the aim."""
    return curve.place_of_gap(aim.gap) if gamma is None else curve.place_of_cvm(gamma)


def _reading(curve: Curve, place: float) -> tuple[float, float]:
    """Return the gap and the utility at a place; at λ = 0, the baseline's own."""
    if place == 0:
        return curve.points[0].gap, curve.points[0].utility
    return max(float(curve.gap.at(place)), 0.0), float(curve.utility.at(place))


def _alpha(curve: Curve, aim: Aim, gamma: float) -> float:
    """Return a slope for U at which passing the cutoff never pays.

    Beyond the cutoff c grows at least as γ · gap / aim. α must outweigh what the frontier gives in
    return, which for an unscaled error can be far more than the paper's 10.
    """
    gaps = np.array([0.5, 1.5]) * aim.gap
    tight, loose = (_reading(curve, curve.place_of_gap(gap))[1] for gap in gaps)
    origin, end = curve.points[0], curve.points[-1]
    overall = (origin.utility - end.utility) / max(origin.gap - end.gap, aim.gap)
    steepness = max((loose - tight) / aim.gap, overall) * aim.gap / gamma
    return _ALPHA if steepness <= _ALPHA else float(f"{2 * steepness:.2g}")


def _interval(samples: ArrayLike) -> Floats:
    tail = (1 - _LEVEL) / 2
    return np.asarray(np.quantile(np.asarray(samples, dtype=float), [tail, 1 - tail], axis=0))
