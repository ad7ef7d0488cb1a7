"""Stage 2: with the baseline's settings fixed, find how λ moves the gap.

Each trial draws λ at random from a narrow range, placed by the trials before it so that the arm's
curve comes to span the limit. Arms that trail are dropped, and a few trials vary the smoothing.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import optuna

from fairtune.metrics import constant_utility
from fairtune.spec.study import StudySpec
from fairtune.study.baseline import BaselinePlan, best_by_family
from fairtune.study.sweep_state import Aim, Arm, ArmStart, SweepPlan, SweepState
from fairtune.training import search_space
from fairtune.training.lambda_search import step_between, strength_for, strength_scale
from fairtune.training.stored_dataset import StoredDataset
from fairtune.training.trials import Proposal, StudyTrial

#: λ is drawn within this factor of where the trials so far point.
_JITTER = 1.15
#: One trial in this many, at the end, varies ε or the bandwidth.
_PROBE_EVERY = 8
#: With fewer training rows than this, a model memorises them from the start.
_MEMORISABLE = 5_000
#: No λ is further than these factors from the first guess for leaving this share of the gap.
_REACH, _LEAST_SHARE = (1e-12, 100.0), 0.1
#: An arm has stopped gaining when this factor on λ has closed less than this share of the gap.
_STALL = (5.0, 0.02)


def window(budget: int) -> int:
    """Return how many trials may run at once while later ones can still learn from them."""
    return max(8, budget // 3)


def plan(dataset: StoredDataset, first: BaselinePlan) -> SweepPlan:
    """Fix each family's settings, and make a first guess at each arm's λ."""
    spec, problem, storage = dataset.spec, dataset.problem, dataset.storage
    trials = StudyTrial.parse(storage.trials("baseline"))
    best, served = best_by_family(trials), _served(spec, first, trials)
    best = {name: best[name] for name in (next(iter(best)), *served)}
    models = {name: trial.model.load(storage) for name, trial in best.items()}
    leader, rows, starts = next(iter(best)), len(problem.train), []
    for family, penalty in search_space.pairs_of(spec):
        if family in served:
            params = best[family].proposal.params | best[family].measured.settled
            start = search_space.proposal_of(spec, family, penalty, params, rows)
            scale = strength_scale(spec, problem, models[family], start)
            starts.append(ArmStart(**start.to_json(), scale=scale))
    constant = constant_utility(spec.utility, models[leader].outcomes(problem.validation))
    assert constant is not None  # it is defined wherever the baseline's own utility is
    return SweepPlan(
        baselines=best, leader=leader, starts=starts, rows=rows, constant_utility=constant
    )


def _served(spec: StudySpec, first: BaselinePlan, trials: Sequence[StudyTrial]) -> list[str]:
    """Return the two leading contenders, and a family for any penalty that they can't take."""
    chosen, pairs = first.contenders(trials)[:2], search_space.pairs_of(spec)
    for penalty in spec.fairness.penalty or ():
        able = [family for family in best_by_family(trials) if (family, penalty) in pairs]
        if not set(able) & set(chosen):
            chosen += able[:1]
    return chosen


def propose(state: SweepState, slot: int, trial: optuna.Trial) -> Proposal:
    spec, budget = state.spec, state.spec.search.sweep_trials
    aim = state.aim(spec.target.gap(spec.target.limit))
    arm = _next_arm(state, aim, budget)
    params = state.plan.start_of(arm).params
    smoothing = search_space.smoothing_of(spec, arm.family, arm.penalty, params, state.plan.rows)
    varies = any(s.between and s.between[0] < s.between[1] for s in smoothing.values())
    probing = varies and slot >= budget - budget // _PROBE_EVERY
    if not probing:
        smoothing = {name: s.around(s.default, 0) for name, s in smoothing.items()}
    centre = strength_at(state, arm, aim.gap if probing else _next_gap(state, arm, aim))
    return Proposal(
        family=arm.family,
        params=params,
        penalty=arm.penalty,
        strength=draw_strength(spec, trial, centre / _JITTER, centre * _JITTER),
        smoothing={name: setting.suggest(trial, name) for name, setting in smoothing.items()},
        reference=not probing,
    )


def draw_strength(spec: StudySpec, trial: optuna.Trial, low: float, high: float) -> float:
    """Draw λ from the part of this range that the study file allows, or else from all it allows."""
    allowed = search_space.searched(spec.search.strength, low, (low, high)).between
    assert allowed is not None
    if low <= allowed[1] and high >= allowed[0]:
        allowed = max(low, allowed[0]), min(high, allowed[1])
    return trial.suggest_float("lambda", *allowed, log=True)


def _next_arm(state: SweepState, aim: Aim, budget: int) -> Arm:
    """Give every arm a start, the runner-up a second chance, and the leader the rest."""
    arms = [_variant(state, Arm.of(start), aim) for start in state.plan.starts]
    counts = {arm: len(state.trials_of(arm)) for arm in arms}
    neediest = min(arms, key=counts.__getitem__)
    ranked = [arm for arm in state.ranked(aim.gap) if arm in counts]
    if not ranked or counts[neediest] < max(1, round(budget / (3 * len(arms)))):
        return neediest
    return next((arm for arm in ranked[:2] if counts[arm] < budget // 6), ranked[0])


def _variant(state: SweepState, arm: Arm, aim: Aim) -> Arm:
    """Switch to measuring the penalty on rows kept aside once the family's fairness overfits."""
    params = state.plan.baselines[arm.family].proposal.params
    if "aside" not in params or "aside" in state.spec.model.hyperparameters:
        return arm
    aside = replace(arm, aside=True)
    if state.plan.rows < _MEMORISABLE:
        return aside
    if any(other.family == arm.family and other.aside for other in state.arms):
        return aside
    curves = [curve for other, curve in state.curves.items() if other.family == arm.family]
    points = [point for curve in curves for point in curve.points[1:]]
    stalled = all(point.gap > 0.7 * aim.gap for point in points) and any(
        point.train_gap < min(aim.gap, 0.4 * point.gap) for point in points
    )
    return aside if stalled else arm


def _next_gap(state: SweepState, arm: Arm, aim: Aim) -> float:
    """Return the gap that an arm's next trial should land on: the aim, then either side of it."""
    top = state.baseline_gap(arm)
    near = min(aim.gap, 0.8 * top)
    count = len(state.trials_of(arm))
    curve = state.curves.get(arm)
    if 0 < count <= 4 and curve and curve.least_gap > near:
        return 0.6 * near
    below = (1.0, 0.45, 0.1, 0.7, 0.27, 0.85)
    above = (0.1, 0.35, 0.7, 0.2, 0.5, 0.05)
    turn, is_above = divmod(count, 2)
    if is_above:
        return near + above[turn % len(above)] * (top - near)
    return near * below[turn % len(below)]


def strength_at(state: SweepState, arm: Arm, gap: float) -> float:
    """Return the λ expected to give ``gap``: read off the curve, or carried on from its end."""
    order, scale = (
        search_space.traits_of(state.spec, arm.penalty).order,
        state.plan.start_of(arm).scale,
    )
    weakest, strongest = (factor * strength_for(scale, order, _LEAST_SHARE) for factor in _REACH)
    return min(max(_expected_strength(state, arm, gap), weakest), strongest)


def _expected_strength(state: SweepState, arm: Arm, gap: float) -> float:
    order = search_space.traits_of(state.spec, arm.penalty).order
    top = state.baseline_gap(arm)
    ended = [trial for trial in state.trials_of(arm) if trial.state != "RUNNING"]
    too_strong = [t.proposal.strength for t in ended if state.point(t) is None]
    curve, stride = state.curves.get(arm), 3.0**order
    if curve is None:
        guess = state.plan.start_of(arm).scale * strength_for(1.0, order, gap / top)
        return float(min([guess, *(strength / stride for strength in too_strong)]))
    first, last = curve.points[1], curve.points[-1]
    if gap > first.gap:
        return first.strength * max(step_between(order, first.gap / top, gap / top), 1 / stride**2)
    if gap >= curve.least_gap:
        return max(float(curve.strength(curve.gap.reaching(gap))), first.strength / 2)
    if weaker := [p for p in curve.points[1:] if p.strength * _STALL[0] <= last.strength]:
        has_worked = weaker[-1].gap < 0.8 * top
        if has_worked and weaker[-1].gap - curve.least_gap < _STALL[1] * top:
            return weaker[-1].strength
    step = min(max(step_between(order, last.gap / top, gap / top), 1.5), stride)
    beyond = [t.proposal.strength for t in ended if t.proposal.strength > last.strength]
    return min([last.strength * step, *(math.sqrt(last.strength * bad) for bad in beyond)])
