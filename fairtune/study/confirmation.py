"""Choosing which models the holdout may test, and testing them.

The order is fixed before the holdout is read, and testing stops at the first failure. A model
outside the limit can then be delivered as confirmed only if the first such model in the order
passes, so the whole sequence errs no more often than one test does.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from fairtune.metrics import Assessment, Outcomes, Target, assess
from fairtune.study.candidates import Candidate, frontier_of
from fairtune.types import Verdict

#: The chance of passing that the frontier's whole range of utility is worth, when choosing where
#: to start. It is small because later candidates win back what a safe start gives away.
_WORTH_OF_UTILITY = 0.02
#: Below this, no candidate has a real chance. The most useful one within the limit is then tested.
REAL_CHANCE = 0.25
_LONGEST = 8
#: What a confirmation is worth, as a share of the baseline's gain over a constant model.
_WORTH_OF_CONFIRMING = 0.3


@dataclass(frozen=True)
class Confirmation:
    """``delivered`` and its ``assessment`` are ``None`` only when there was nothing to test."""

    verdict: Verdict
    delivered: Candidate | None
    assessment: Assessment | None
    #: In the order tested, with the failure that ended the sequence, if there was one.
    tested: list[tuple[Candidate, Assessment]]


def worth(utility: float, chance: float, gain: float) -> float:
    """Return a utility with the ``chance`` of a confirmation. ``gain`` is the baseline's."""
    return utility + _WORTH_OF_CONFIRMING * gain * chance


def _first_to_test(candidates: Sequence[Candidate]) -> Candidate:
    """Return the most useful candidate that is about as likely to pass as any."""
    utilities = [candidate.utility for candidate in candidates]
    price = _WORTH_OF_UTILITY / (max(utilities) - min(utilities) or 1.0)
    return max(candidates, key=lambda candidate: candidate.chance + price * candidate.utility)


def choose_sequence(target: Target, candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return the separate models to test, from safest to most useful.

    It is empty when none is within the limit on validation.
    """
    within = (c for c in candidates if target.allows(c.value))
    frontier = frontier_of(sorted(within, key=lambda c: (-c.chance, c.gap(target), -c.utility)))
    if not frontier or frontier[0].chance < REAL_CHANCE:
        return frontier[-1:]
    first = _first_to_test(frontier)
    sequence = frontier[frontier.index(first) :]
    # Each test is another chance to stop early, so drop those that add the least utility.
    while len(sequence) > _LONGEST:
        gains = {i: sequence[i].utility - sequence[i - 1].utility for i in range(1, len(sequence))}
        del sequence[min(gains, key=gains.__getitem__)]
    return sequence


def confirm(
    target: Target, sequence: Sequence[Candidate], outcomes_of: Callable[[Candidate], Outcomes]
) -> Confirmation:
    """Test ``sequence`` in order, and deliver the last candidate before the first failure.

    ``outcomes_of`` scores the holdout, and is called only for the candidates that are reached. If
    the first one fails it is delivered all the same, with the verdict of its own test.
    """
    tested: list[tuple[Candidate, Assessment]] = []
    for candidate in sequence:
        tested.append((candidate, assess(target, outcomes_of(candidate))))
        if not tested[-1][1].passed:
            break
    if not tested:
        return Confirmation("not_met", None, None, tested)
    delivered, assessment = next((test for test in reversed(tested) if test[1].passed), tested[0])
    return Confirmation(assessment.verdict, delivered, assessment, tested)


def round_limit(target: Target, gap: float) -> float:
    """Return the limit at ``gap``, rounded to two digits away from parity."""
    step = 10 ** (math.floor(math.log10(max(gap, 1e-6))) - 1)
    return round(target.gap(math.ceil(max(gap, 1e-6) / step - 1e-9) * step), 10)
