"""``max_utility_loss``: the tightest limit that costs no more than that, from validation alone."""

from collections.abc import Sequence
from dataclasses import replace

from fairtune.metrics import Outcomes, Target, forecast
from fairtune.study.candidate_models import CandidateModels
from fairtune.study.candidates import Candidate, candidate_of, path_of
from fairtune.study.confirmation import round_limit
from fairtune.study.selection import Selection
from fairtune.study.sweep_state import SweepPlan
from fairtune.training.trials import StudyTrial

#: The limit is set where the holdout's test is this likely to pass.
_CHANCE = 0.9
_HALVINGS = 14
#: The limit of a model that would pass any, as one that favours the protected groups does.
_TIGHTEST = 0.001


def select_by_loss(
    models: CandidateModels, sweep: SweepPlan, trials: Sequence[StudyTrial], loss: float
) -> tuple[Selection, float]:
    """Return the fairest model within ``loss`` of the baseline, to be tested alone at a limit."""
    target, parts = models.dataset.spec.target, models.dataset.about.summary.parts
    baseline = candidate_of(sweep.baseline)
    paths = [path_of(t, sweep.baselines[t.proposal.family]) for t in trials if t.measured.path]
    lines = paths or [[candidate_of(trial)] for trial in trials]
    reached = [(_furthest(line, baseline.utility - loss), line) for line in lines]
    fairest, line = min(
        [(baseline, [baseline]), *((one, line) for one, line in reached if one)],
        key=lambda option: option[0].gap(target),
    )
    validation, ratio = models.outcomes(fairest, "validation"), parts.holdout / parts.validation
    limit = _likely_limit(target, validation, ratio)
    chance = forecast(replace(target, limit=limit), validation, ratio).chance
    fairest = replace(fairest, chance=chance)
    return Selection([fairest] * (fairest.value is not None), fairest, line), limit


def _furthest(line: Sequence[Candidate], least: float) -> Candidate | None:
    """Return the last before the first that costs too much. One beyond it is cheap by luck."""
    affordable = None
    for candidate in line:
        if candidate.utility < least:
            break
        affordable = candidate
    return affordable


def _likely_limit(target: Target, validation: Outcomes, holdout_ratio: float) -> float:
    tight, loose = 0.0, 0.99
    for _ in range(_HALVINGS):
        gap = (tight + loose) / 2
        chance = forecast(replace(target, limit=target.gap(gap)), validation, holdout_ratio).chance
        tight, loose = (tight, gap) if chance >= _CHANCE else (gap, loose)
    return round_limit(target, loose if tight else max(loose, _TIGHTEST))
