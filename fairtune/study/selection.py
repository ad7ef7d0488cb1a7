"""Fixing, from validation alone, what the holdout will test and what is delivered if it fails."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fairtune.metrics import Target, target_value, utility
from fairtune.models.problem import Problem
from fairtune.study.candidate_models import CandidateModels
from fairtune.study.candidates import Candidate, candidate_of, frontier_of, least_useful, path_of
from fairtune.study.confirmation import REAL_CHANCE, choose_sequence, worth
from fairtune.study.paths import likely_to_pass
from fairtune.study.sweep_state import SweepPlan
from fairtune.training.trials import StudyTrial

#: What turning a feature's effect round costs a path, as a share of its gain over a constant model.
#: A path that merely was free to do so may have flattened one, and pays the second share.
_COST_OF_REVERSAL, _COST_OF_FREEDOM = 0.15, 0.03
#: No allowance for flattery is made that costs more than this share of that gain.
_DEAR = 0.05
#: Chances of passing that differ by less than this are alike.
_AS_LIKELY = 0.01
#: The most steps between two mixes that were measured.
_FINEST = 4
#: A step moves the gap by at most this share of its standard error, if those allow.
_STEP = 0.15


@dataclass(frozen=True)
class Selection:
    #: In the order of testing. It is empty when nothing is within the limit on validation.
    sequence: list[Candidate]
    #: What is delivered if the first fails: the most useful model within the limit on validation,
    #: or without one, the most useful of the fairest.
    fallback: Candidate | None
    #: The models that a user may choose among, from the baseline to the fairest.
    alternatives: list[Candidate]


def select(models: CandidateModels, sweep: SweepPlan, trials: Sequence[StudyTrial]) -> Selection:
    """Choose among the paths of ``trials``, none of which collapsed, and the trials themselves."""
    target, baseline = models.dataset.spec.target, candidate_of(sweep.baseline)
    gain = sweep.gain
    singles = [candidate_of(trial) for trial in trials]
    runs = [trial for trial in trials if trial.measured.path]
    paths = [path_of(trial, sweep.baselines[trial.proposal.family]) for trial in runs]
    everything = [*singles, *(candidate for path in paths for candidate in path)]
    if not everything:
        return Selection([], None, [])
    least = least_useful(target, everything, baseline.utility, sweep.constant_utility)
    singles, *paths = ([c for c in some if c.utility > least] for some in (singles, *paths))
    spread = float(np.median([trial.measured.spread for trial in trials]))
    # The best of many separate models is best partly by luck, and the mixes of one path are not.
    luck = 2 * gain / math.sqrt(len(models.dataset.problem.validation))
    options = [
        (_walk(target, path, baseline), path, _reversal_cost(trial, sweep))
        for path, trial in zip(paths, runs, strict=True)
        if path
    ]
    # Separate models are not checked for reversed effects, so they are not credited with none.
    luck += max((cost for *_, cost in options), default=0.0)
    options.append((choose_sequence(target, singles), _frontier(target, singles), luck))
    hopeful = [option for option in options if option[0] and option[0][0].chance >= REAL_CHANCE]
    if hopeful:
        sequence, line, _ = max(hopeful, key=lambda o: _worth(o[0], gain) - o[2])
    else:
        sequence, line, _ = max(options, key=lambda o: _standing(target, o[1], spread, o[2]))
    fallback = _fallback(target, line, spread, _flattery(models.dataset.problem, line) * spread)
    if (bare := _fallback(target, line, spread)).utility - fallback.utility > _DEAR * gain:
        fallback = bare  # utility falls so steeply only where a path chases validation's noise
    if sequence and not hopeful:
        sequence = [fallback]
    if baseline.chance >= max(c.chance for c in everything) - 0.01 and target.allows(
        baseline.value
    ):
        sequence, fallback = [baseline], baseline
    return Selection(_refined(models, sequence, spread), fallback, line)


def _reversal_cost(trial: StudyTrial, sweep: SweepPlan) -> float:
    gain = max(likely_to_pass(trial.measured.path).utility - sweep.constant_utility, 0.0)
    if trial.measured.reversed_effects:
        return _COST_OF_REVERSAL * gain
    steering = trial.proposal.steering
    return 0.0 if steering and steering.held else _COST_OF_FREEDOM * gain


def _walk(target: Target, path: Sequence[Candidate], baseline: Candidate) -> list[Candidate]:
    """Return a path's mixes from the safest back towards the baseline.

    A safe start costs nothing, since the later mixes win its utility back. The walk ends at the
    limit: a mix that validation puts beyond it would too often pass by the holdout's luck.
    """
    within = [index for index, candidate in enumerate(path) if target.allows(candidate.value)]
    if not within:
        return []
    likeliest = max(path[index].chance for index in within)
    first = max(index for index in within if path[index].chance >= likeliest - _AS_LIKELY)
    walk = list(reversed(path[within[0] : first + 1]))
    is_home = walk[-1].start is None and walk[-1] != baseline
    return walk + [baseline] * is_home


def _worth(sequence: Sequence[Candidate], gain: float) -> float:
    """Return the utility to expect of a sequence if it confirms, and the worth of that chance."""
    chances = np.minimum.accumulate([candidate.chance for candidate in sequence])
    stops = chances - np.append(chances[1:], 0.0)
    expected = stops @ [candidate.utility for candidate in sequence] / chances[0]
    return worth(float(expected), float(chances[0]), gain)


def _frontier(target: Target, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return, fairest last, the candidates that are more useful than every fairer one."""
    return frontier_of(sorted(candidates, key=lambda c: (c.gap(target), -c.utility)))[::-1]


def _flattery(problem: Problem, line: Sequence[Candidate]) -> float:
    """Return by how many standard errors validation flatters a line whose pairs it has steered.

    Steering several pairs fits some of each one's noise. With one pair there is only the mix.
    """
    cohorts = problem.metric.cohorts(problem.validation_outcomes(np.zeros(len(problem.validation))))
    is_steered = any(candidate.origin.rate_share is not None for candidate in line)
    return 0.5 * (is_steered and sum(len(cohort.groups) - 1 for cohort in cohorts) > 1)


def _fallback(
    target: Target, line: Sequence[Candidate], spread: float, allowance: float = 0.0
) -> Candidate:
    """Noise alone sets the fairest apart from those near it, and they can be far more useful."""
    least, limit = min(candidate.gap(target) for candidate in line), target.gap(target.limit)
    most = max(limit - allowance, least) if least <= limit else least + spread / 2
    return max((c for c in line if c.gap(target) <= most), key=lambda one: one.utility)


def _standing(
    target: Target, line: Sequence[Candidate], spread: float, handicap: float
) -> tuple[float, float]:
    """Rank lines that have no real chance: by how near the limit they come, then by utility."""
    if not line:
        return -math.inf, 0.0
    fallback = _fallback(target, line, spread)
    beyond = max(fallback.gap(target) - target.gap(target.limit), 0.0)
    return -np.ceil(beyond / max(spread, 1e-9)), fallback.utility - handicap


def _refined(
    models: CandidateModels, sequence: Sequence[Candidate], spread: float
) -> list[Candidate]:
    """Put mixes between those of a path, in steps well under the test's standard error."""
    spec, refined = models.dataset.spec, list(sequence[:1])
    for safer, following in pairwise(sequence):
        is_on_path = safer.start in (following.start, following.model) and safer.start is not None
        rise = abs(following.gap(spec.target) - safer.gap(spec.target))
        most = 1 if following.chance > 1 - _AS_LIKELY else _FINEST
        steps = min(math.ceil(rise / max(_STEP * spread, 1e-9)), most) if is_on_path else 1
        end = following.mix if following.start else 0.0
        for share in np.arange(1, steps) / max(steps, 1):
            mix = float(safer.mix + share * (end - safer.mix))
            between = replace(safer, origin=safer.origin.model_copy(update={"mix": mix}))
            outcomes = models.outcomes(between, "validation")
            useful = utility(spec.utility, outcomes)
            value = target_value(spec.target.metric, outcomes)
            if useful is not None and value is not None:
                chance = float(safer.chance + share * (following.chance - safer.chance))
                refined.append(replace(between, utility=useful, value=value, chance=chance))
        refined.append(following)
    return refined
