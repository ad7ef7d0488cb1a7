"""Whether a pass rests on leaving out the rows whose group is unknown.

Such rows take no part in a test. That is harmless if they are treated much like the others, or are
too few to matter. But if refused women withhold their sex, the women who remain look well treated.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from fairtune.bounds.effective_size import Rates
from fairtune.bounds.proportions import z_score
from fairtune.fairness.limit import Limit, target_value
from fairtune.metrics.cohorts import Cohort
from fairtune.metrics.outcomes import Outcomes, Sensitive
from fairtune.types import Bools

#: A difference is plain from Cohen's medium effect: half a standard deviation of the scores or,
#: which is about the same (Chinn, 2000), this ratio of the odds of being selected. It does not
#: shrink with the limit, because people without a recorded group always differ a little.
_PLAIN_SMD, _PLAIN_ODDS = 0.5, 2.5


class Tested(Protocol):
    @property
    def value(self) -> float | None: ...

    @property
    def passed(self) -> bool: ...

    @property
    def broken(self) -> bool: ...


Test = Callable[[Limit, Outcomes], Tested]


def hinges_on_unknown(
    limit: Limit, outcomes: Outcomes, test: Test, *, alarm: bool = False
) -> str | None:
    """Return why the rows of unknown group bar a pass, if they do.

    They do if they are treated plainly differently from the rows of known group, and the test
    would not pass with all of them in one of the groups.

    Args:
        limit: The limit that is tested.
        outcomes: The rows.
        test: The test of a limit, without this check.
        alarm: Ask instead whether they may hide a breach: the test would then have to show one.
    """
    for attribute in (one for one in outcomes.sensitive if one.targeted):
        unknown = _unknown(attribute) & outcomes.having(None)
        if not unknown.any() or not _differ_plainly(limit, outcomes, attribute, unknown, test):
            continue
        group, placed = _worst_placing(limit, outcomes, attribute, unknown)
        found = test(limit, placed)
        if found.broken if alarm else not found.passed:
            return (
                f"The {int(unknown.sum()):,} rows whose {attribute.name!r} is unknown are treated "
                f"plainly differently from the rest, and if they are {attribute.groups[group]!r} "
                "the limit may be broken. Record their groups or, if the limit is not meant for "
                "them, leave them out with `keep`."
            )
    return None


def _unknown(attribute: Sensitive) -> Bools:
    if attribute.probabilities is None:
        return attribute.codes < 0
    return np.isnan(attribute.memberships()[:, 0])


def _differ_plainly(
    limit: Limit, outcomes: Outcomes, attribute: Sensitive, unknown: Bools, test: Test
) -> bool:
    sides = Sensitive(attribute.name, ("known", "unknown"), unknown.astype(np.int32), (True, True))
    outcomes = replace(outcomes, sensitive=(sides,), strata=None)
    if any(_odds_differ(one, 1 - limit.confidence) for one in limit.kind.cohorts(outcomes)):
        return True
    if limit.kind.of_decisions:
        return False
    scores = test(Limit("smd", 0.0, limit.confidence), outcomes)
    return scores.broken and (scores.value or 0) >= _PLAIN_SMD


def _odds_differ(cohort: Cohort, alpha: float) -> bool:
    """Tell whether two groups' odds of being selected are far apart, and beyond chance."""
    if not cohort.comparable:
        return False
    found = Rates.of(cohort, cohort.selected, alpha)
    cells = np.array([found.rates, 1 - found.rates]) * found.sizes + 0.5
    apart = np.ptp(np.log(cells[0] / cells[1]))
    return bool(apart >= max(np.log(_PLAIN_ODDS), z_score(alpha / 2) * np.sqrt((1 / cells).sum())))


def _worst_placing(
    limit: Limit, outcomes: Outcomes, attribute: Sensitive, unknown: Bools
) -> tuple[int, Outcomes]:
    """Return the group in which the unknown rows widen the gap most, and the rows with it so."""

    def placed(group: int) -> Outcomes:
        return replace(outcomes, sensitive=(_filled(attribute, unknown, group),))

    def gap(group: int) -> float:
        value = target_value(limit.metric, placed(group))
        return -np.inf if value is None else limit.gap(value)

    group = max(np.flatnonzero(attribute.in_target).tolist(), key=gap)
    return group, placed(group)


def _filled(attribute: Sensitive, unknown: Bools, group: int) -> Sensitive:
    filled = replace(
        attribute,
        codes=np.where(unknown, group, attribute.codes),
        cluster_sizes=None,
        stratifications=tuple(one.alone() for one in attribute.stratifications),
    )
    if attribute.values is not None and (own := attribute.values[attribute.codes == group]).size:
        filled = replace(filled, values=np.where(unknown, np.median(own), attribute.values))
    if attribute.probabilities is not None:
        certain = np.arange(len(attribute.groups)) == group
        chances = np.where(unknown[:, None], certain, attribute.probabilities)
        filled = replace(filled, probabilities=chances)
    return filled
