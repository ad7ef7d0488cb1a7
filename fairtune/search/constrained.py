"""Stage 3: maximise U = ℓ − α · max(0, c − γ), with the family and penalty of the calibration.

The sampler chooses the settings of the fine-tuning. A trial's value is U at the best point of its
path, and the path of the trial with the best value is the one that the holdout tests.
"""

import optuna

from fairtune.fairness.limit import Limit
from fairtune.models import registry as families
from fairtune.results.calibration import Calibration
from fairtune.results.record import Record
from fairtune.search.calibration import Calibrator
from fairtune.search.sweep_state import Arm, SweepPlan, SweepState
from fairtune.spec.study import StudySpec
from fairtune.training import search_space
from fairtune.training.measurements import PathPoint
from fairtune.training.trials import Proposal

#: The share of the smoothing's range that is searched on each side of the calibration's value. The
#: scale of λ depends on the smoothing, so the search stays near.
_REACH = 0.08


class ConstrainedPlan(Record):
    """What is fixed when the stage opens."""

    arm: Arm
    #: ``Aim.gap``, which the cutoff γ stands for.
    aim: float
    gamma: float
    alpha: float
    calibration: Calibration

    def c(self, target: Limit, point: PathPoint) -> float:
        """Return the CvM or, if it is larger, the gap in the CvM's units.

        The two agree wherever the calibration holds. A search on the CvM alone would find models
        with a low CvM and a wide gap.
        """
        return max(point.cvm or 0.0, self.gamma * point.gap(target) / self.aim)

    def penalised_utility(self, target: Limit, point: PathPoint) -> float:
        """Return U."""
        return point.utility - self.alpha * max(0.0, self.c(target, point) - self.gamma)


def plan(state: SweepState) -> ConstrainedPlan:
    calibrator = Calibrator(state)
    arm, gamma, alpha = calibrator.search_settings()
    return ConstrainedPlan(
        arm=arm,
        aim=state.own_aim().gap,
        gamma=gamma,
        alpha=alpha,
        calibration=calibrator.calibration(),
    )


def start_of(state: SweepState, arm: Arm) -> Proposal:
    """Return what the trial behind an arm's curve trained."""
    first = next(s for s in state.plan.starts if (s.family, s.penalty) == (arm.family, arm.penalty))
    smoothing = state.best[arm].proposal.smoothing if arm in state.best else first.smoothing
    return first.with_params({"aside": arm.aside}).model_copy(update={"smoothing": smoothing})


def propose(
    spec: StudySpec, sweep: SweepPlan, start: Proposal, slot: int, trial: optuna.Trial
) -> Proposal:
    """The first trial has the calibration's own settings."""
    family, params = start.family, start.params
    space = search_space.space_of(spec, family, sweep.rows)
    smoothing = search_space.smoothing_of(
        spec, family, start.penalty, params, sweep.rows, is_path=True
    )
    chosen = {
        key: (space[key] if slot else space[key].around(space[key].default, 0)).suggest(
            trial, f"{family}.{key}"
        )
        for key in families.find(family).correction_keys
    }
    near = {
        name: setting.around(start.smoothing[name], _REACH if slot else 0).suggest(trial, name)
        for name, setting in smoothing.items()
    }
    return start.with_params(chosen).model_copy(update={"smoothing": near})
