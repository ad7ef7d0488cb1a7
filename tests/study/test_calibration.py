"""The sweep and the calibration, on made-up arms whose true curves are known."""

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtune.spec import study_from_keywords
from fairtune.study import constrained, sweep
from fairtune.study.calibration import Calibrator
from fairtune.study.curves import DecreasingFit, Lines
from fairtune.study.sweep_state import SweepPlan, SweepState
from fairtune.training.trials import Proposal, StudyTrial
from tests.support.studies import LENDING

SPEC = study_from_keywords(**LENDING | {"limit": 0.05, "family": "trees", "sweep_trials": 20})
TOP, MARGIN = 0.2, 0.01


def cvm_of(gap):
    """Some dependence is left at parity, so that γ can't be had from the aim by a square law."""
    return 0.002 + 0.05 * abs(gap) + gap**2


def record(stage, slot, proposal, gap, cost=0.5, train_gap=None, collapsed=False):
    train_gap = gap if train_gap is None else train_gap
    details = {
        "utility": 0.87 - cost * (TOP - gap) ** 2,
        "value": abs(gap),
        "cvm": cvm_of(gap),
        "margin": MARGIN,
        "spread": 0.005,
        "chance": 0.5,
        "train_value": abs(train_gap),
        "signs": [gap, -gap],
        "train_signs": [train_gap, -train_gap],
        "score_sd": 0.3,
        "rarer_decisions": 0 if collapsed else 2000,
    }
    place = {"stage": stage, "number": slot, "slot": slot, "state": "COMPLETE"}
    return StudyTrial(**place, value=0.0, params={}, attrs={}, proposal=proposal, details=details)


def swept(respond, spec=SPEC):
    """Run a sweep in which ``respond(proposal)`` gives each trial's figures."""
    start = {"family": "trees", "params": {"aside": False}}
    plan = SweepPlan(
        leader="trees",
        baselines={"trees": record("baseline", 0, start, TOP)},
        starts=[{**start, "penalty": penalty, "scale": 1.0} for penalty in ("cs", "cvm")],
        rows=30_000,
        constant_utility=0.75,
    )
    study, trials = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)), []
    for slot in range(spec.search.sweep_trials):
        proposal = sweep.propose(SweepState(spec, plan, trials), slot, study.ask())
        trials.append(record("sweep", slot, proposal, **respond(proposal)))
    return SweepState(spec, plan, trials)


def hyperbola(half):
    return lambda proposal: {"gap": TOP / (1 + proposal.strength / half)}


@pytest.mark.parametrize("half", [1e-3, 0.3, 100])
@pytest.mark.parametrize("limit", [0.03, 0.05, 0.1])
def test_the_chain_recovers_the_true_curve_however_wrong_the_first_guess(half, limit):
    answer, aim = Calibrator(swept(hyperbola(half))).at(limit), limit - MARGIN
    assert answer.aim == pytest.approx(aim)
    assert hyperbola(half)(answer)["gap"] == pytest.approx(aim, abs=0.005)
    assert cvm_of(aim - 0.003) < answer.gamma < cvm_of(aim + 0.003)
    assert answer.predicted.utility == pytest.approx(0.87 - (TOP - aim) ** 2 / 2, abs=0.001)


@pytest.mark.parametrize("better", ["cs", "cvm"])
def test_the_cheaper_penalty_gets_most_of_the_trials(better):
    state = swept(lambda p: hyperbola(1)(p) | {"cost": 0.5 if p.penalty == better else 1.0})
    assert Calibrator(state).at(0.05).penalty == better
    assert sum(trial.proposal.penalty == better for trial in state.trials) >= 16


def test_a_gap_that_changes_sign_is_fitted_on_the_side_before():
    def respond(proposal):
        return {"gap": 0.35 / (1 + proposal.strength) - 0.15}

    answer = Calibrator(swept(respond)).at(0.05)
    assert respond(answer)["gap"] == pytest.approx(0.04, abs=0.005)


def test_collapsed_trials_are_left_out_and_nothing_is_extrapolated():
    def respond(proposal):
        return {"gap": 0.0, "collapsed": True} if proposal.strength > 1 else hyperbola(1)(proposal)

    calibration = Calibrator(swept(respond))
    answer = calibration.at(0.05)
    assert (answer.covered, answer.gamma, answer.strength) == (False, None, None)
    assert answer.predicted.utility is None
    assert 0.1 <= answer.fairest < 0.11
    assert calibration.at(0.14).covered


def test_a_stall_switches_the_sweep_to_rows_kept_aside():
    def respond(proposal):
        gap = hyperbola(0.3)(proposal)["gap"]
        return {"gap": gap if proposal.params["aside"] else max(gap, 0.1), "train_gap": gap}

    assert Calibrator(swept(respond)).at(0.05).aside is True
    assert not any(arm.aside for arm in swept(hyperbola(0.3)).arms)


def with_keys(**keys):
    return study_from_keywords(
        **LENDING | {"limit": 0.05, "family": "trees", "sweep_trials": 20} | keys
    )


@pytest.mark.parametrize("gap", [0.0, TOP])
def test_a_long_sweep_keeps_lambda_finite_where_the_gap_ignores_it(gap):
    state = swept(lambda _: {"gap": gap}, with_keys(sweep_trials=120))
    assert all(1e-13 < trial.proposal.strength < 1e16 for trial in state.trials)


def test_a_written_gamma_sets_lambda_its_interval_and_the_next_stages_range():
    gap = 0.015
    state = swept(hyperbola(1), with_keys(gamma=cvm_of(gap)))
    answer, (weakest, strongest) = (
        Calibrator(state).at(0.05),
        constrained.plan(state, {}).lambda_range,
    )
    assert hyperbola(1)(answer)["gap"] == pytest.approx(gap, abs=0.003)
    assert answer.intervals.strength[0] <= answer.strength <= answer.intervals.strength[1]
    assert weakest < answer.strength < strongest < 10 * answer.strength
    assert answer.intervals.gamma is None
    assert Calibrator(state).at(0.06).gamma == pytest.approx(cvm_of(0.05), rel=0.05)


def test_a_written_gamma_that_no_trial_reaches_is_kept_and_gives_no_lambda():
    answer = Calibrator(swept(hyperbola(1), with_keys(gamma=1e-9, alpha=3))).at(0.05)
    assert (answer.covered, answer.strength) == (False, None)
    assert (answer.gamma, answer.alpha) == (1e-9, 3)


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(-100, 100)), min_size=1, max_size=20))
def test_a_fit_falls_and_can_be_read_in_both_directions(points):
    fit = DecreasingFit.fit(*np.array(points, dtype=float).T)
    assert (np.diff(fit.x) > 0).all()
    assert (np.diff(fit.y) <= 0).all()
    levels = np.linspace(fit.y[-1], fit.y[0], 5)
    assert fit.at(fit.reaching(levels)) == pytest.approx(levels)


def test_among_several_groups_a_change_of_sides_is_no_sign_of_parity():
    def measured(gap, signs):
        trial = record("sweep", 0, Proposal(family="trees", params={}), gap)
        return trial.measured.model_copy(update={"signs": signs, "train_signs": signs})

    for before, after, gap in (([1, -1], [-1, 1], -0.1), ([2, -1, -1], [-2, 2, 0], 0.1)):
        assert measured(0.1, after).signed_gaps(SPEC.target, measured(TOP, before)) == (gap, gap)


@given(st.lists(st.sets(st.integers(0, 9), min_size=1), min_size=1), st.floats(-1, 10))
def test_lines_are_read_as_numpy_reads_each(knots, place):
    lines = [(x, np.sin(x)) for x in (np.array(sorted(one), dtype=float) for one in knots)]
    assert Lines(lines).at(place) == pytest.approx([np.interp(place, *line) for line in lines])
