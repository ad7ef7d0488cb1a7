"""Finding the λ that span a method's trade-off, from validation figures alone.

The rungs so far divide the way from the unpenalised gap to parity into stretches, and the next
rung goes into the longest. Stretches near parity, where limits lie, count for more.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise

from fairtune.training.trial_trainer import strength_for

#: Rungs are placed in at most this many rounds, each of which learns from those before it.
_ROUNDS = 4
#: The share of the gap that the first rung aims to leave.
_FIRST_SHARE = 0.35
#: ``strength_for`` is trusted only between these shares.
_TRUSTED = (0.02, 0.95)
#: A step beyond either end multiplies or divides λ by a factor within these.
_STEP = (2.5, 100.0)
#: Lengths go as the root of the share plus this, which keeps noise near parity from drawing rungs.
_FLOOR = 0.08
#: Rungs whose λ are nearer than this factor get no other between them.
_NEAREST = 1.3
#: A method that has left less than this share of the gap, and then gets no further, has stalled.
_WORKING = 0.7
#: What is left of the way to parity counts for this much after a stall.
_STALLED = 0.25


def rounds(steps: int) -> list[int]:
    """Return how many rungs each round places."""
    return [len(range(start, steps, _ROUNDS)) for start in range(min(steps, _ROUNDS))]


def next_rungs(rungs: Mapping[float, float], scale: float, order: float, count: int) -> list[float]:
    """Return ``count`` new λ.

    Args:
        rungs: For each λ tried, the share of the unpenalised gap that it left. That is 0 for one
            that went too far: it diverged, collapsed or reversed the gap.
        scale: The first guess, from ``TrialTrainer.strength_scale``.
        order: The penalty's ``Traits.order``.
    """
    expected, added = dict(rungs), []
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


def _stretches(rungs: Mapping[float, float], order: float) -> Iterator[tuple[float, float, float]]:
    """Yield each stretch's length, a λ within it, and the share that this λ should leave."""
    strengths = sorted(rungs)
    # More λ can't truly widen the gap, so a rise is noise or a stall.
    shares = list(accumulate((min(max(rungs[s], 0.0), 1.0) for s in strengths), min))
    roots = [_root(share) for share in shares]

    def step(weaker: float, stronger: float) -> float:
        low, high = (min(max(share, _TRUSTED[0]), _TRUSTED[1]) for share in (weaker, stronger))
        factor = strength_for(1, order, high) / strength_for(1, order, low)
        return min(max(factor, _STEP[0]), _STEP[1])

    middle = _share((_root(1) + roots[0]) / 2)
    down = step(middle, shares[0]) if shares[0] > _TRUSTED[0] else min(5.0**order, _STEP[1])
    yield _root(1) - roots[0], strengths[0] / down, middle
    for (weak, high), (strong, low) in pairwise(zip(strengths, roots, strict=True)):
        if strong / weak > _NEAREST:
            yield high - low, math.sqrt(weak * strong), _share((high + low) / 2)
    stalled = len(roots) > 1 and shares[-1] < _WORKING and roots[-1] > 0.97 * roots[-2]
    length = roots[-1] * (_STALLED if stalled else 1)
    yield length, strengths[-1] * step(shares[-1], shares[-1] / 4), shares[-1] / 4
