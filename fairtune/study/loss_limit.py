"""``max_utility_loss``: the tightest limit that costs no more than that, from validation alone."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from fairtune.fairness.limit import Limit
from fairtune.inference.forecasts import forecast
from fairtune.metrics import Outcomes
from fairtune.study.candidate_models import CandidateModels
from fairtune.study.candidates import Candidate
from fairtune.study.confirmation import round_limit
from fairtune.study.sequence import Selection

#: The limit is set where the holdout's test is this likely to pass.
_CHANCE = 0.9
_HALVINGS = 14
#: The limit of a model that would pass any, as one that favours the protected groups does.
_TIGHTEST = 0.001


def select_by_loss(
    models: CandidateModels, baseline: Candidate, path: Sequence[Candidate], loss: float
) -> tuple[Selection, float]:
    """Return the fairest model within ``loss`` of the baseline, to be tested alone at a limit."""
    limit, parts = models.dataset.spec.limit, models.dataset.about.summary.parts
    # A model beyond the first that costs too much is cheap only by luck.
    affordable = takewhile(lambda one: one.utility >= baseline.utility - loss, path)
    fairest = min([baseline, *affordable], key=lambda one: one.gap(limit))
    validation, ratio = models.outcomes(fairest, "validation"), parts.holdout / parts.validation
    level = _likely_limit(limit, validation, ratio)
    chance = forecast(replace(limit, limit=level), validation, ratio).chance
    fairest = replace(fairest, chance=chance)
    is_tested = fairest.value is not None
    return Selection([fairest] * is_tested, [1.0] * is_tested, fairest), level


def _likely_limit(limit: Limit, validation: Outcomes, holdout_ratio: float) -> float:
    tight, loose = 0.0, 0.99
    for _ in range(_HALVINGS):
        gap = (tight + loose) / 2
        chance = forecast(replace(limit, limit=limit.gap(gap)), validation, holdout_ratio).chance
        tight, loose = (tight, gap) if chance >= _CHANCE else (gap, loose)
    return round_limit(limit, loose if tight else max(loose, _TIGHTEST))
