"""Which of several limits stand in each other's way, where the search could not meet them all."""

from collections.abc import Sequence
from itertools import combinations

from fairtune.fairness.limit import Limit
from fairtune.metrics import utility
from fairtune.results.study import Conflict
from fairtune.search.workspace import Workspace
from fairtune.training.measurements import Variety
from fairtune.training.trials import Proposal

Figures = list[float | None]


def conflict_of(
    workspace: Workspace, proposal: Proposal, seed: int, aims: Sequence[float]
) -> Conflict | None:
    """Press each limit alone until it reaches its aim, and see what that does to the others.

    Two limits conflict if each can be met alone, and only by missing the other's aim. There is no
    conflict if one of those models reaches the aims of all the other limits.
    """
    each = workspace.trainer.problem.limit.each
    goals = [Limit(one.metric, aim) for one, aim in zip(each, aims, strict=True)]
    alone = [_alone(workspace, proposal, seed, place, goal) for place, goal in enumerate(goals)]
    missed = {
        place: {other for other, goal in enumerate(goals) if not goal.allows(figures[other])}
        - {place}
        for place, figures in enumerate(alone)
        if figures
    }
    if all(alone) and not all(missed.values()):
        return None
    pairs = [[a, b] for a, b in combinations(missed, 2) if b in missed[a] and a in missed[b]]
    return Conflict(pairs=pairs, alone=alone)


def _alone(
    workspace: Workspace, proposal: Proposal, seed: int, place: int, goal: Limit
) -> Figures | None:
    """Return every limit's figure for the first useful model that reaches one limit's ``goal``.

    Failing that it is the fairest, if that is at least within the limit.
    """
    problem, baseline = workspace.trainer.problem, workspace.sweep.baselines[proposal.family]
    if (figures := baseline.point.values) and goal.allows(figures[place]):
        return figures
    limit, constant = problem.limit.each[place], workspace.sweep.constant_utility
    fairest, least = None, limit.allowed_gap
    for found in workspace.run_under(limit, proposal, seed).rounds:
        outcomes = problem.validation_outcomes(found.validation)
        value = limit.value(outcomes)
        if value is None or Variety.of(outcomes, problem.link.scale).is_collapsed(
            baseline.measured
        ):
            break
        is_useful = (utility(workspace.spec.utility, outcomes) or 0.0) > constant
        if is_useful and limit.gap(value) <= least:
            fairest, least = problem.limit.values(outcomes), limit.gap(value)
        if goal.allows(value):
            break
    return fairest
