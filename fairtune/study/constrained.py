"""Stage 3: maximise U = ℓ − α · max(0, c − γ). Each trial leaves a path, and stands at its best.

A trial continues from the baseline under a part of the calibrated λ, and a weight for each pair of
groups is steered to do the rest. Where the study file sets the penalty more exactly than that
allows, λ does it all.
"""

import math
from collections.abc import Mapping, Sequence

import optuna
from pydantic import Field

from fairtune.metrics import Target
from fairtune.models import registry as families
from fairtune.models.space import Setting
from fairtune.results.calibration import Calibration
from fairtune.results.record import Record
from fairtune.spec.study import StudySpec
from fairtune.study import sweep
from fairtune.study.calibration import Calibrator
from fairtune.study.confirmation import worth
from fairtune.study.sweep_state import Arm, SweepPlan, SweepState
from fairtune.training import search_space
from fairtune.training.measurements import Measurements, PathPoint
from fairtune.training.trials import PairSteering, Proposal, StudyTrial, complete

#: Without steering, the first trials step through these shares of the aim, and the sampler's λ lies
#: between those of two shares, widened by a factor.
_FIRST_SHARES = (0.5, 0.8, 0.25, 1.0, 0.65, 1.15, 0.38, 0.9)
_SEARCHED, _WIDER = (1.15, 0.4), 1.2
#: With it, λ is this share of the one that closes half of the gap, or of the one at the aim.
_STEERED_SHARE = Setting(0.3, (0.05, 1.0), log=True)
_RATE_SHARE = Setting(1.0, (0.0, 1.0))
_MARGIN_SHARE = Setting(1.3, (1.0, 1.8))
#: The first steered trials: which of the leading arms, and the term's share that is on the rates.
_FIRST_STEERED = ((0, 1.0), (1, 1.0), (0, 0.0))
#: One steered trial in this many is free to turn the baseline's plain effects round.
_FREE_EVERY = 3
#: Where the margin takes more than this share of the limit, no model has a real chance. The most
#: useful one within the limit will be delivered, so λ is searched around this share of it instead.
_HOPELESS = 0.8
#: The share of the smoothing's range that is searched on each side of its reference value.
_REACH = 0.125


class SteeredArm(Record):
    """An arm, and the λ from which its steered trials take a share."""

    arm: Arm
    strength: float


class ConstrainedPlan(Record):
    """What is fixed when the stage opens."""

    arm: Arm
    #: ``Aim.gap``, which the cutoff γ stands for.
    aim: float
    gamma: float
    alpha: float
    #: Without steering: the λ of the first trials, and the range that the sampler searches next.
    first_strengths: list[float] = Field(alias="ladder")
    lambda_range: list[float]
    calibration: Calibration
    #: The leading arm of each family that is steered, the calibrated one first.
    steered: list[SteeredArm] = Field(default_factory=list)
    #: 1 or −1 for each feature whose effect in the baseline is plainly one way.
    directions: dict[str, int] = Field(default_factory=dict)

    def penalised_utility(
        self, target: Target, measured: Measurements | PathPoint
    ) -> tuple[float, float]:
        """Return U and c.

        A search could lower the CvM while the gap stays wide, so c is the larger of the CvM and
        the gap in the CvM's units. The two agree wherever the calibration holds.
        """
        gap = 1.0 if measured.value is None else target.gap(measured.value)
        c = max(measured.cvm or 0.0, self.gamma * gap / self.aim)
        return measured.utility - self.alpha * max(0.0, c - self.gamma), c


def plan(state: SweepState, directions: Mapping[str, int]) -> ConstrainedPlan:
    calibrator = Calibrator(state)
    arm, aim, gamma, alpha = calibrator.search_settings()
    hopeless = aim.margin > _HOPELESS * aim.limit
    centre = _HOPELESS * aim.limit if hopeless else aim.gap
    if state.spec.search.gamma and (curve := state.curves.get(arm)):
        # A γ from the study file may be the tighter of the two constraints.
        centre = min(centre, max(float(curve.gap.at(curve.place_of_cvm(gamma))), 0.0))
    weakest, strongest = sorted(sweep.strength_at(state, arm, s * centre) for s in _SEARCHED)
    steered, searched = _steered_arms(state, arm, centre), [weakest / _WIDER, strongest * _WIDER]
    if steered and _STEERED_SHARE.between:
        searched = [share * steered[0].strength for share in _STEERED_SHARE.between]
    return ConstrainedPlan(
        arm=arm,
        aim=aim.gap,
        gamma=gamma,
        alpha=alpha,
        first_strengths=[sweep.strength_at(state, arm, s * centre) for s in _FIRST_SHARES],
        lambda_range=searched,
        calibration=calibrator.calibration(),
        steered=steered,
        directions=dict(directions),
    )


def _steered_arms(state: SweepState, leader: Arm, aim: float) -> list[SteeredArm]:
    by_family: dict[str, Arm] = {}
    for arm in (leader, *state.ranked(aim)):
        params = state.plan.start_of(arm).params
        if search_space.can_steer(state.spec, arm.family, arm.penalty, params):
            by_family.setdefault(arm.family, arm)
    if by_family.get(leader.family) != leader:
        return []
    return [
        SteeredArm(
            arm=arm, strength=sweep.strength_at(state, arm, max(aim, state.baseline_gap(arm) / 2))
        )
        for arm in by_family.values()
    ]


def propose(
    spec: StudySpec,
    sweep_plan: SweepPlan,
    plan: ConstrainedPlan,
    slot: int,
    trial: optuna.Trial,
    peers: Sequence[StudyTrial],
) -> Proposal:
    steering = None
    if plan.steered:
        is_fixed = slot < len(_FIRST_STEERED)
        rank, rate_share = (
            _FIRST_STEERED[slot] if is_fixed else (_leading(sweep_plan, plan, peers), None)
        )
        if rank >= len(plan.steered):
            rank, rate_share = 0, 0.5
        arm, strength = plan.steered[rank].arm, plan.steered[rank].strength
        shares = _STEERED_SHARE.around(_STEERED_SHARE.default, 0 if is_fixed else 1).between
        assert shares is not None
        low, high = (share * strength for share in shares)
        steering = _steering(trial, rate_share)
        if slot % _FREE_EVERY != 1 and families.find(arm.family).takes_monotone:
            held = {k: v for k, v in plan.directions.items() if k not in spec.model.directions}
            steering = steering.model_copy(update={"held": held})
    else:
        arm = plan.arm
        is_fixed = slot < min(len(_FIRST_SHARES), spec.search.constrained_trials // 2)
        low, high = [plan.first_strengths[slot]] * 2 if is_fixed else plan.lambda_range
    params, rows = sweep_plan.start_of(arm).params, sweep_plan.rows
    space = search_space.space_of(spec, arm.family, rows)
    searched = () if is_fixed else families.find(arm.family).correction_keys
    smoothing = search_space.smoothing_of(spec, arm.family, arm.penalty, params, rows)
    return Proposal(
        family=arm.family,
        penalty=arm.penalty,
        strength=sweep.draw_strength(spec, trial, low, high),
        smoothing={
            name: setting.around(setting.default, 0 if is_fixed else _REACH).suggest(trial, name)
            for name, setting in smoothing.items()
        },
        params=params | {key: space[key].suggest(trial, f"{arm.family}.{key}") for key in searched},
        steering=steering,
    )


def _steering(trial: optuna.Trial, rate_share: float | None) -> PairSteering:
    """With a ``rate_share``, nothing is left to the sampler."""
    rates, margins = _RATE_SHARE, _MARGIN_SHARE
    if rate_share is not None:
        rates, margins = rates.around(rate_share, 0), margins.around(margins.default, 0)
    return PairSteering(
        rate_share=rates.suggest(trial, "rate_share"),
        margin_share=margins.suggest(trial, "margin_share"),
    )


def _leading(sweep_plan: SweepPlan, plan: ConstrainedPlan, peers: Sequence[StudyTrial]) -> int:
    """Return which steered arm has left the most promising path."""

    def promise(trial: StudyTrial) -> float:
        within = (point for point in trial.measured.path if point.chance)
        return max(
            (worth(one.utility, one.chance, sweep_plan.gain) for one in within), default=-math.inf
        )

    best = max(complete(peers), key=promise, default=None)
    names = [one.arm.family for one in plan.steered]
    return names.index(best.proposal.family) if best else 0
