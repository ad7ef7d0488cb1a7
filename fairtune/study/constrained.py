"""Stage 3: maximise U = ℓ − α · max(0, c − γ) over λ, the smoothing and the model's settings."""

import optuna
from pydantic import Field

from fairtune.metrics import Target
from fairtune.results.calibration import Calibration
from fairtune.results.record import Record
from fairtune.spec.study import StudySpec
from fairtune.study import sweep
from fairtune.study.calibration import Calibrator
from fairtune.study.sweep_state import Arm, SweepPlan, SweepState
from fairtune.training import search_space
from fairtune.training.measurements import Measurements
from fairtune.training.trials import Proposal

#: The first trials keep the baseline's settings and step through these shares of the aim, so that
#: the confirmation has a fine sequence of candidates from safe to useful.
_FIRST_SHARES = (0.8, 0.5, 1.0, 0.25, 0.65, 1.15, 0.38, 0.9)
#: The sampler's λ lies between those of these shares of the aim, widened by a factor.
_SEARCHED, _WIDER = (1.15, 0.4), 1.2
#: Where the margin takes more than this share of the limit, no model has a real chance. The most
#: useful one within the limit will be delivered, so λ is searched around this share of it instead.
_HOPELESS = 0.8
#: The share of each hyperparameter's range that is searched on each side of the baseline's value.
_REACH = 0.25


class ConstrainedPlan(Record):
    """What is fixed when the stage opens."""

    arm: Arm
    #: ``Aim.gap``, which the cutoff γ stands for.
    aim: float
    gamma: float
    alpha: float
    #: The λ of the first trials, and the range that the sampler searches after them.
    first_strengths: list[float] = Field(alias="ladder")
    lambda_range: list[float]
    calibration: Calibration

    def penalised_utility(self, target: Target, measured: Measurements) -> tuple[float, float]:
        """Return U and c.

        A search could lower the CvM while the gap stays wide, so c is the larger of the CvM and
        the gap in the CvM's units. The two agree wherever the calibration holds.
        """
        gap = 1.0 if measured.value is None else target.gap(measured.value)
        c = max(measured.cvm or 0.0, self.gamma * gap / self.aim)
        return measured.utility - self.alpha * max(0.0, c - self.gamma), c


def plan(state: SweepState) -> ConstrainedPlan:
    calibrator = Calibrator(state)
    arm, aim, gamma, alpha = calibrator.search_settings()
    hopeless = aim.margin > _HOPELESS * aim.limit
    centre = _HOPELESS * aim.limit if hopeless else aim.gap
    if state.spec.search.gamma and (curve := state.curves.get(arm)):
        # A γ from the study file may be the tighter of the two constraints.
        centre = min(centre, max(float(curve.gap.at(curve.place_of_cvm(gamma))), 0.0))
    weakest, strongest = sorted(sweep.strength_at(state, arm, s * centre) for s in _SEARCHED)
    return ConstrainedPlan(
        arm=arm,
        aim=aim.gap,
        gamma=gamma,
        alpha=alpha,
        first_strengths=[sweep.strength_at(state, arm, s * centre) for s in _FIRST_SHARES],
        lambda_range=[weakest / _WIDER, strongest * _WIDER],
        calibration=calibrator.calibration(),
    )


def propose(
    spec: StudySpec, sweep_plan: SweepPlan, plan: ConstrainedPlan, slot: int, trial: optuna.Trial
) -> Proposal:
    arm, rows = plan.arm, sweep_plan.rows
    params = sweep_plan.start_of(arm).params
    is_fixed = slot < min(len(_FIRST_SHARES), spec.search.constrained_trials // 2)
    reach = 0 if is_fixed else _REACH
    low, high = [plan.first_strengths[slot]] * 2 if is_fixed else plan.lambda_range
    smoothing = search_space.smoothing_of(spec, arm.family, arm.penalty, params, rows)
    return Proposal(
        family=arm.family,
        penalty=arm.penalty,
        strength=sweep.draw_strength(spec, trial, low, high),
        smoothing={
            name: setting.around(setting.default, reach / 2).suggest(trial, name)
            for name, setting in smoothing.items()
        },
        params={
            name: setting.around(params[name], reach).suggest(trial, f"{arm.family}.{name}")
            for name, setting in search_space.space_of(spec, arm.family, rows).items()
        },
    )
