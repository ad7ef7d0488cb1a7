"""Limit → CvM cutoff γ → λ, from the sweep's trials. It never reads the holdout."""

from dataclasses import asdict
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fairtune.results.calibration import (
    CalibratedLimit,
    Calibration,
    CalibrationCurve,
    CalibrationIntervals,
    CurveBands,
    CurveFit,
    CurvePoint,
    Prediction,
)
from fairtune.study.curves import Curve, Resamples
from fairtune.study.sweep_state import Aim, Arm, SweepState
from fairtune.types import Floats

#: The paper's slope of U beyond the cutoff.
_ALPHA = 10.0
#: ξ is noisy around 0, and a cutoff must be positive.
_LEAST_GAMMA = 1e-5
_RESAMPLES = 200
#: The intervals' coverage.
_LEVEL = 0.9
_CURVE_STEPS, _TABLE_STEPS = 48, 40
_NO_PREDICTION = Prediction(metric=None, utility=None, utility_cost=None)
_NO_INTERVALS = CalibrationIntervals(gamma=None, strength=None, metric=None, utility=None)


class Calibrator:
    """Reads the sweep's curves for any limit."""

    def __init__(self, state: SweepState) -> None:
        self._state, self._target = state, state.spec.target
        self._own_limit = self._target.gap(self._target.limit)

    def calibration(self, limit: float | None = None) -> Calibration:
        """Return the calibration for a limit, by default the study's own."""
        limit = self._target.limit if limit is None else limit
        return Calibration(
            **dict(self.at(limit)),
            interval_level=_LEVEL,
            curves=[self._drawn(arm) for arm in self._state.curves],
            table=[self.at(row) for row in self._table_limits(limit)],
        )

    def at(self, limit: float) -> CalibratedLimit:
        """A limit is not ``covered`` if no trial reaches its aim, or the study file's γ."""
        state, target = self._state, self._target
        aim, (gamma, alpha) = state.aim(target.gap(limit)), self._written(limit)
        strength, params, predicted, intervals = None, None, _NO_PREDICTION, _NO_INTERVALS
        if arm := self._covering(aim, gamma):
            curve, start = state.curves[arm], state.plan.start_of(arm)
            place, intervals = _place(curve, aim, gamma), self._intervals(arm, aim, gamma)
            gamma, alpha = self._cutoff(curve, aim, gamma, alpha)
            strength, params = float(curve.strength(place)), start.params | start.smoothing
            gap, useful = _gap_and_utility(curve, place)
            cost = state.plan.baseline.measured.utility - useful
            predicted = Prediction(metric=target.gap(gap), utility=useful, utility_cost=cost)
        reached = [max(curve.least_gap, 0.0) for curve in state.curves.values()]
        return CalibratedLimit(
            metric=target.metric,
            utility=state.spec.utility,
            limit=limit,
            margin=aim.margin,
            aim=target.gap(aim.gap),
            confirmable=aim.confirmable,
            covered=arm is not None,
            fairest=target.gap(min(reached)) if reached else None,
            gamma=gamma,
            strength=strength,
            alpha=alpha,
            family=arm.family if arm else None,
            penalty=arm.penalty if arm else None,
            aside=arm.aside if arm else None,
            params=params,
            predicted=predicted,
            intervals=intervals,
        )

    def search_settings(self) -> tuple[Arm, Aim, float, float]:
        """Return the arm, aim, γ and α of stage 3, which needs them even if nothing is covered."""
        state = self._state
        aim, (gamma, alpha) = state.aim(self._own_limit), self._written(self._target.limit)
        arm = self._covering(aim, gamma) or next(iter(state.ranked(aim.gap)), state.arms[0])
        if arm not in state.curves:
            return arm, aim, gamma or _LEAST_GAMMA, alpha or _ALPHA
        return arm, aim, *self._cutoff(state.curves[arm], aim, gamma, alpha)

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

    def _cutoff(
        self, curve: Curve, aim: Aim, gamma: float | None, alpha: float | None
    ) -> tuple[float, float]:
        """Return γ and α. One that is given takes the place of what the curve would give."""
        if gamma is None:
            fitted = max(float(curve.cvm.at(curve.place_of_gap(aim.gap))), _LEAST_GAMMA)
            gamma = aim.gap if self._target.kind.is_cvm else fitted
        return gamma, alpha or _alpha(curve, aim, gamma)

    def _intervals(self, arm: Arm, aim: Aim, gamma: float | None) -> CalibrationIntervals:
        """Return intervals for what reaches the aim, and for the metric at the chosen λ."""
        curve, samples = self._state.curves[arm], self._samples[arm]
        reached = samples.place_of_gap(aim.gap) if gamma is None else samples.place_of_cvm(gamma)
        figures = [
            np.maximum(samples.cvm.at(reached), 0),
            curve.strength(reached),
            self._metric(samples.gap.at(_place(curve, aim, gamma))),
            samples.utility.at(reached),
        ]
        cutoff, strength, metric, utility = _interval(np.column_stack(figures)).T.tolist()
        return CalibrationIntervals(
            gamma=cutoff if gamma is None else None,
            strength=strength,
            metric=metric,
            utility=utility,
        )

    def _metric(self, gaps: Floats) -> Floats:
        gaps = np.maximum(gaps, 0)
        return 1 - gaps if self._target.kind.floor else gaps

    @cached_property
    def _samples(self) -> dict[Arm, Resamples]:
        random, spread = np.random.default_rng(0), self._state.aim(self._own_limit).spread
        return {
            arm: Resamples([curve.resampled(random, spread) for _ in range(_RESAMPLES)])
            for arm, curve in self._state.curves.items()
        }

    def _drawn(self, arm: Arm) -> CalibrationCurve:
        """Return a curve on a grid of λ, with its bands and the trials behind it."""
        curve = self._state.curves[arm]
        grid = np.linspace(0, curve.place(curve.points[-1].strength), _CURVE_STEPS)

        def on_grid(one: Curve) -> Floats:
            return np.stack(
                [self._metric(one.gap.at(grid)), one.cvm.at(grid), one.utility.at(grid)]
            )

        metric, cvm, utility = on_grid(curve).tolist()
        bands = (
            _interval([on_grid(sample) for sample in self._samples[arm].curves])
            .swapaxes(0, 1)
            .tolist()
        )
        return CalibrationCurve(
            **asdict(arm),
            smoothing=self._state.plan.start_of(arm).smoothing,
            points=[
                CurvePoint(
                    stage=point.trial.stage,
                    trial=point.trial.number,
                    strength=point.strength,
                    metric=point.value,
                    cvm=point.cvm,
                    utility=point.utility,
                )
                for point in curve.points
            ],
            fit=CurveFit(
                strength=curve.strength(grid).tolist(), metric=metric, cvm=cvm, utility=utility
            ),
            bands=CurveBands(metric=bands[0], cvm=bands[1], utility=bands[2]),
        )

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


def _gap_and_utility(curve: Curve, place: float) -> tuple[float, float]:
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
    tight, loose = (_gap_and_utility(curve, curve.place_of_gap(gap))[1] for gap in gaps)
    origin, end = curve.points[0], curve.points[-1]
    overall = (origin.utility - end.utility) / max(origin.gap - end.gap, aim.gap)
    steepness = max((loose - tight) / aim.gap, overall) * aim.gap / gamma
    return _ALPHA if steepness <= _ALPHA else float(f"{2 * steepness:.2g}")


def _interval(samples: ArrayLike) -> Floats:
    tail = (1 - _LEVEL) / 2
    return np.asarray(np.quantile(np.asarray(samples, dtype=float), [tail, 1 - tail], axis=0))
