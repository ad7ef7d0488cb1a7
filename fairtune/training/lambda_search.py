"""The search for λ, from validation figures alone: a first guess, a step, and a whole grid.

Say that closing all but a share r of the gap costs (1 − r)² · ξ/2 in task loss, and leaves r^order
of the penalty P. The two balance at λ = ξ / (order · P) · (1 − r) / r^(order − 1).
"""

import math
from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise

import numpy as np

from fairtune.fairness.limit import cvm
from fairtune.models.problem import Problem
from fairtune.models.protocol import Scorer
from fairtune.spec.study import StudySpec
from fairtune.training import search_space
from fairtune.training.trials import Proposal

#: The dependence assumed of a baseline that shows almost none.
LEAST_CVM = 0.002
#: A grid is placed in at most this many rounds, each of which learns from those before it.
_ROUNDS = 4
#: The share of the gap that the first λ aims to leave.
_FIRST_SHARE = 0.35
#: The formula is trusted only between these shares.
_TRUSTED = (0.02, 0.95)
#: A step beyond either end multiplies or divides λ by a factor within these.
_STEP = (2.5, 100.0)
#: Lengths go as the root of the share plus this, which keeps noise near parity from drawing more λ.
_FLOOR = 0.08
#: Two λ that are nearer than this factor get no other between them.
_NEAREST = 1.3
#: A method that has left less than this share of the gap, and then gets no further, has stalled.
_WORKING = 0.7
#: What is left of the way to parity counts for this much after a stall.
_STALLED = 0.25


def strength_scale(
    spec: StudySpec, problem: Problem, baseline: Scorer, proposal: Proposal
) -> float:
    """Return the first factor of λ, from the penalty's value for the baseline."""
    from fairtune.models.objective import validation_penalty

    traits = search_space.traits_of(spec, proposal.penalty, proposal.power)
    measured = proposal.model_copy(update={"penalty": traits.nears or proposal.penalty})
    config = search_space.penalty_config(spec, measured.at(1.0), seed=0)
    penalty = validation_penalty(problem, config, baseline)
    if not penalty > 0:
        return 1.0
    outcomes = problem.validation_outcomes(baseline.margins(problem.validation.features))
    dependence = cvm(outcomes, spec.limit.metric) or 0.0
    return float(np.clip(max(dependence, LEAST_CVM) / (traits.order * penalty), 1e-4, 1e6))


def strength_for(scale: float, order: float, share: float) -> float:
    """Return the λ that is expected to leave ``share`` of the gap."""
    share = min(max(share, _TRUSTED[0]), _TRUSTED[1])
    return float(scale * (1 - share) / share ** (order - 1))


def step_between(order: float, share: float, wanted: float) -> float:
    """Return the factor on a λ that left ``share`` of the gap that should leave ``wanted``."""
    return strength_for(1.0, order, wanted) / strength_for(1.0, order, share)


def rounds(steps: int) -> list[int]:
    """Return how many λ each round adds to a grid."""
    return [len(range(start, steps, _ROUNDS)) for start in range(min(steps, _ROUNDS))]


def next_strengths(
    tried: Mapping[float, float], scale: float, order: float, count: int
) -> list[float]:
    """Return ``count`` new λ for a grid that spans a method's trade-off.

    Those tried so far divide the way from the unpenalised gap to parity into stretches, and the
    next goes into the longest. Stretches near parity, where limits lie, count for more.

    Args:
        tried: For each λ tried, the share of the unpenalised gap that it left. That is 0 for one
            that went too far: it diverged, collapsed or reversed the gap.
        scale: The first guess, from ``strength_scale``.
        order: The penalty's ``Traits.order``.
    """
    expected, added = dict(tried), []
    for _ in range(count):
        if expected:
            _, strength, share = max(_stretches(expected, order))
        else:
            strength, share = strength_for(scale, order, _FIRST_SHARE), _FIRST_SHARE
        added.append(float(f"{strength:.2g}"))
        expected[added[-1]] = share
    return added


def _root(share: float) -> float:
    return math.sqrt(share + _FLOOR) - math.sqrt(_FLOOR)


def _share(root: float) -> float:
    return (root + math.sqrt(_FLOOR)) ** 2 - _FLOOR


def _stretches(tried: Mapping[float, float], order: float) -> Iterator[tuple[float, float, float]]:
    """Yield each stretch's length, a λ within it, and the share that this λ should leave."""
    strengths = sorted(tried)
    # More λ can't truly widen the gap, so a rise is noise or a stall.
    shares = list(accumulate((min(max(tried[s], 0.0), 1.0) for s in strengths), min))
    roots = [_root(share) for share in shares]

    def step(weaker: float, stronger: float) -> float:
        return min(max(step_between(order, weaker, stronger), _STEP[0]), _STEP[1])

    middle = _share((_root(1) + roots[0]) / 2)
    down = step(middle, shares[0]) if shares[0] > _TRUSTED[0] else min(5.0**order, _STEP[1])
    yield _root(1) - roots[0], strengths[0] / down, middle
    for (weak, high), (strong, low) in pairwise(zip(strengths, roots, strict=True)):
        if strong / weak > _NEAREST:
            yield high - low, math.sqrt(weak * strong), _share((high + low) / 2)
    stalled = len(roots) > 1 and shares[-1] < _WORKING and roots[-1] > 0.97 * roots[-2]
    length = roots[-1] * (_STALLED if stalled else 1)
    yield length, strengths[-1] * step(shares[-1], shares[-1] / 4), shares[-1] / 4
