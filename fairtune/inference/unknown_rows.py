"""Whether a pass rests on leaving out the rows whose group is unknown.

Such rows take no part in a test. That is harmless if they are treated much like the others, or are
too few to matter. But if refused women withhold their sex, the women who remain look well treated.

Two things are tried. Unknown rows that are plainly unlike the rest are all placed in the group
where they do most harm. Of those that differ less, only the *excess* is placed there: the fewest
rows without which the unknown rows would be selected as often as the known ones.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from fairtune.bounds.effective_size import Rates
from fairtune.bounds.proportions import z_score
from fairtune.fairness.limit import Limit, target_value
from fairtune.metrics.cohorts import Cohort
from fairtune.metrics.outcomes import Outcomes, Sensitive
from fairtune.types import Bools, Ints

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

    They do if they are treated differently from the rows of known group, and that difference could
    turn the verdict.

    Args:
        limit: The limit that is tested.
        outcomes: The rows.
        test: The test of a limit, without this check.
        alarm: Ask instead whether they may hide a breach: the test would then have to show one.
    """
    for attribute in (one for one in outcomes.sensitive if one.targeted):
        unknown = _unknown(attribute) & outcomes.having(None)
        if not unknown.any():
            continue
        for moved, is_strict in _suspects(limit, outcomes, attribute, unknown, test):
            group, placed = _worst_placing(limit, outcomes, attribute, moved)
            found = test(limit, placed)
            holds = found.passed if is_strict else limit.allows(found.value)
            if found.broken if alarm else not holds:
                is_all = moved is unknown
                return (
                    f"The {int(unknown.sum()):,} rows whose {attribute.name!r} is unknown are "
                    f"treated {'plainly ' * is_all}differently from the rest, and if "
                    f"{'they' if is_all else f'just {int(moved.sum()):,} of them'} are "
                    f"{attribute.groups[group]!r} the limit may be broken. Record their groups "
                    "or, if the limit is not meant for them, leave them out with `keep`."
                )
    return None


def _suspects(
    limit: Limit, outcomes: Outcomes, attribute: Sensitive, unknown: Bools, test: Test
) -> Iterator[tuple[Bools, bool]]:
    """Yield the rows to place in one group, and whether the bound must hold then or only the value.

    Where the true labels differ too, the unknown rows are other people, whom a fair model would
    also treat differently. They then get the benefit of the doubt, in the size of their excess and
    in the test.
    """
    sides = Sensitive(attribute.name, ("known", "unknown"), unknown.astype(np.int32), (True, True))
    outcomes, alpha = replace(outcomes, sensitive=(sides,), strata=None), 1 - limit.confidence
    if _differ_plainly(limit, outcomes, test):
        yield unknown, True
    is_strict = not _labels_differ(outcomes, alpha)
    if not limit.kind.of_decisions:
        is_high = outcomes.scores > np.average(outcomes.scores, weights=outcomes.weights)
        outcomes = replace(outcomes, selected=is_high)
    excess = np.zeros_like(unknown)
    for cohort in limit.kind.cohorts(outcomes):
        excess[_excess(cohort, alpha, whole=is_strict)] = True
    if excess.any():
        yield excess, is_strict


def _difference(cohort: Cohort, hits: Bools, alpha: float) -> tuple[float, float]:
    """Return the unknown rows' share of ``hits`` less the known rows', and what chance can make."""
    if not cohort.comparable:
        return 0.0, 0.0
    found = Rates.of(cohort, hits, alpha)
    pooled = np.average(found.rates, weights=found.sizes)
    error = np.sqrt(pooled * (1 - pooled) * (1 / found.sizes).sum())
    return float(found.rates[1] - found.rates[0]), float(z_score(alpha / 2) * error)


def _labels_differ(outcomes: Outcomes, alpha: float) -> bool:
    if outcomes.labels is None or np.isnan(outcomes.labels).all():
        return False
    labelled = outcomes.take(~np.isnan(outcomes.labels))
    assert labelled.labels is not None
    cohort = Cohort.of(labelled, labelled.sensitive[0], None)
    is_high = labelled.labels > labelled.labels.mean()
    difference, chance = _difference(cohort, is_high[cohort.rows], alpha)
    return abs(difference) > chance


def _excess(cohort: Cohort, alpha: float, *, whole: bool) -> Ints:
    """Return the rows of an excess beyond chance: the ``whole``, or less what chance can make."""
    difference, chance = _difference(cohort, cohort.selected, alpha)
    if abs(difference) <= chance:
        return cohort.rows[:0]
    side = cohort.selected == (difference > 0)
    known, unknown = cohort.members.means(side)
    usual = known if whole else known + chance
    share = (unknown - usual) / (unknown * (1 - usual))
    # That share of the side's rows is taken at even steps through their scores.
    places = np.flatnonzero(side & (cohort.members.codes == 1))
    places = places[np.argsort(cohort.scores[places], kind="stable")]
    is_taken = np.diff(np.round(share * np.arange(len(places) + 1))) > 0
    return np.asarray(cohort.rows[places[is_taken]])


def _unknown(attribute: Sensitive) -> Bools:
    if attribute.probabilities is None:
        return attribute.codes < 0
    return np.isnan(attribute.memberships()[:, 0])


def _differ_plainly(limit: Limit, outcomes: Outcomes, test: Test) -> bool:
    """The two groups of ``outcomes`` are the known rows and the unknown ones."""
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
