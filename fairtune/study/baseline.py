"""Stage 1: tune each family for utility alone."""

from collections.abc import Sequence

import optuna

from fairtune.spec.study import StudySpec
from fairtune.training import search_space
from fairtune.training.trials import Proposal, StudyTrial, complete

#: Every family gets this many trials. After that the one that leads gets two in three.
_FAIR_TRIALS = 3


def propose(
    spec: StudySpec, rows: int, slot: int, trial: optuna.Trial, peers: Sequence[StudyTrial]
) -> Proposal:
    """Give each family its defaults first, and what the sampler chooses after that."""
    names = search_space.families_of(spec)
    family = names[slot % len(names)]
    if slot >= _FAIR_TRIALS * len(names) and slot % 3 and (best := best_by_family(peers)):
        family = next(iter(best))
    space = search_space.space_of(spec, family, rows)
    if slot < len(names):
        space = {name: s.around(s.default, 0) for name, s in space.items()}
    params = {name: setting.suggest(trial, f"{family}.{name}") for name, setting in space.items()}
    return Proposal(family=family, params=params)


def best_by_family(trials: Sequence[StudyTrial]) -> dict[str, StudyTrial]:
    """Return each family's most useful trial, the most useful of all first."""
    best: dict[str, StudyTrial] = {}
    for trial in sorted(complete(trials), key=lambda trial: -trial.measured.utility):
        best.setdefault(trial.proposal.family, trial)
    return best
