"""Stage 3: maximise U = ℓ − α · max(0, c − γ) over λ, the smoothing and the model's settings."""

from dataclasses import asdict

import optuna

from fairtune.files import plain
from fairtune.spec.study import StudySpec
from fairtune.study import sweep
from fairtune.study.calibration import Calibration
from fairtune.study.sweep_state import SweepState
from fairtune.training import search_space
from fairtune.training.measurements import Arm
from fairtune.types import Json

#: The first trials keep the baseline's settings and step through these shares of the aim, so that
#: the confirmation has a fine sequence of candidates from safe to useful.
_LADDER = (0.8, 0.5, 1.0, 0.25, 0.65, 1.15, 0.38, 0.9)
#: The sampler's λ lies between those of these shares of the aim, widened by a factor.
_SEARCHED, _WIDER = (1.15, 0.4), 1.2
#: Where the margin takes more than this share of the limit, no model has a real chance. The most
#: useful one within the limit will be delivered, so λ is searched around this share of it instead.
_HOPELESS = 0.8
#: The share of each hyperparameter's range that is searched on each side of the baseline's value.
_REACH = 0.25


def plan(state: SweepState) -> Json:
    calibration = Calibration(state)
    arm, aim, gamma, alpha = calibration.search_settings()
    hopeless = aim.margin > _HOPELESS * aim.limit
    centre = _HOPELESS * aim.limit if hopeless else aim.gap
    if state.spec.search.gamma and (curve := state.curves.get(arm)):
        # A γ from the study file may be the tighter of the two constraints.
        centre = min(centre, max(float(curve.gap.at(curve.place_of_cvm(gamma))), 0.0))
    weakest, strongest = sorted(sweep.strength_at(state, arm, s * centre) for s in _SEARCHED)
    return {
        "arm": asdict(arm),
        "aim": aim.gap,
        "gamma": gamma,
        "alpha": alpha,
        "ladder": [sweep.strength_at(state, arm, share * centre) for share in _LADDER],
        "lambda_range": [weakest / _WIDER, strongest * _WIDER],
        "calibration": plain(calibration.to_json()),
    }


def propose(spec: StudySpec, sweep_plan: Json, plan: Json, slot: int, trial: optuna.Trial) -> Json:
    arm, rows = Arm(**plan["arm"]), sweep_plan["rows"]
    params = sweep.start_of(sweep_plan, arm)["params"]
    on_ladder = slot < min(len(_LADDER), spec.search.constrained_trials // 2)
    reach = 0 if on_ladder else _REACH
    low, high = [plan["ladder"][slot]] * 2 if on_ladder else plan["lambda_range"]
    smoothing = search_space.smoothing_of(spec, arm.family, arm.penalty, params, rows)
    return {
        "family": arm.family,
        "penalty": arm.penalty,
        "lambda": sweep.draw_strength(spec, trial, low, high),
        "smoothing": {
            name: setting.around(setting.default, reach / 2).suggest(trial, name)
            for name, setting in smoothing.items()
        },
        "params": {
            name: setting.around(params[name], reach).suggest(trial, f"{arm.family}.{name}")
            for name, setting in search_space.space_of(spec, arm.family, rows).items()
        },
    }


def penalised_utility(spec: StudySpec, plan: Json, details: Json) -> tuple[float, float]:
    """Return U and c.

    A search could lower the CvM while the gap stays wide, so c is the larger of the CvM and the
    gap in the CvM's units. The two agree wherever the calibration holds.
    """
    gap = 1.0 if details["value"] is None else spec.target.gap(details["value"])
    c = max(details["cvm"] or 0.0, plan["gamma"] * gap / plan["aim"])
    return details["utility"] - plan["alpha"] * max(0.0, c - plan["gamma"]), c
