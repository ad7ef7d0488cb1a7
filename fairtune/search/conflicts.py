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

    Two limits conflict if each can be reached alone, and only by missing the other. There is no
    conflict if one of those models reaches every aim.
    """
    each = workspace.trainer.problem.limit.each
    goals = [Limit(one.metric, aim) for one, aim in zip(each, aims, strict=True)]
    alone = [_alone(workspace, proposal, seed, place, goal) for place, goal in enumerate(goals)]
    missed = {
        place: {other for other, goal in enumerate(goals) if not goal.allows(figures[other])}
        for place, figures in enumerate(alone)
        if figures
    }
    if not all(missed.values()):
        return None
    pairs = [[a, b] for a, b in combinations(missed, 2) if b in missed[a] and a in missed[b]]
    return Conflict(pairs=pairs, alone=alone)


def _alone(
    workspace: Workspace, proposal: Proposal, seed: int, place: int, goal: Limit
) -> Figures | None:
    """Return every limit's figure for the first useful model that reaches one limit's ``goal``."""
    problem, baseline = workspace.trainer.problem, workspace.sweep.baselines[proposal.family]
    if (figures := baseline.point.values) and goal.allows(figures[place]):
        return figures
    limit, constant = problem.limit.each[place], workspace.sweep.constant_utility
    for found in workspace.run_under(limit, proposal, seed).rounds:
        outcomes = problem.validation_outcomes(found.validation)
        if Variety.of(outcomes, problem.link.scale).is_collapsed(baseline.measured):
            return None
        if goal.allows(limit.value(outcomes)):
            is_useful = (utility(workspace.spec.utility, outcomes) or 0.0) > constant
            return problem.limit.values(outcomes) if is_useful else None
    return None
