"""The cautions about groups, which studies and audits share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from fairtune.metrics.fairness.base import FairnessMetric
from fairtune.report.groups import FEW_ROWS, empty_groups
from fairtune.report.names import quoted_group
from fairtune.report.numbers import (
    interval,
    level,
    listing,
    percent,
    plural,
    quoted,
    sentences,
)
from fairtune.results.cautions import Caution
from fairtune.results.figures import GroupRow
from fairtune.results.judgement import Judgement

#: A rate of ``FEW_ROWS`` rows has an interval about this wide.
_WIDE = 0.35
#: From this share on, rows of unknown group could hide a gap.
MANY_UNKNOWN = 0.1
_RATES = {None: "selection rate", 1: "true positive rate", 0: "false positive rate"}


@dataclass(frozen=True)
class LeftOut:
    """A group that has people, but too few to be in the target."""

    attribute: str
    group: str
    share: float
    #: Whose share it is, if not everybody's.
    category: str | None = None


def share_left_out(groups: Iterable[LeftOut]) -> float:
    """Return the largest share of people that the comparison of one attribute leaves out."""
    totals: dict[tuple[str | None, str], float] = {}
    for one in groups:
        key = one.category, one.attribute
        totals[key] = totals.get(key, 0.0) + one.share
    return max(totals.values(), default=0.0)


def excluded(
    groups: Sequence[LeftOut], least_share: float, rule: str | None, claim: str = "verdict"
) -> Iterator[Caution]:
    if not groups:
        return
    named = [
        f"{quoted_group(one.attribute, one.group)} ({percent(one.share)}"
        + (")" if one.category is None else f" of {quoted(one.category)})")
        for one in sorted(groups, key=lambda one: -one.share)
    ]
    yield Caution(
        kind="excluded_group",
        message=sentences(
            f"The {claim} says nothing about {listing(named, 4)}. A group with under "
            f"{level(least_share)} of the people is left out of the target.",
            "Local Law 144 asks for a justification of each such exclusion."
            * (rule == "nyc-ll144"),
        ),
    )


def empty(rows: Sequence[GroupRow], judged: Iterable[str], where: str) -> Iterator[Caution]:
    """Name the groups of the ``judged`` attributes that have no rows ``where`` they were tested."""
    named = [quoted_group(name, group) for name in judged for group in empty_groups(name, rows)]
    if named:
        yield Caution(
            kind="empty_group",
            message=f"There are no rows {where} for {listing(named, 4)}, so nothing is known of "
            "how such people are treated.",
        )


def small(
    rows: Sequence[GroupRow], test: Judgement, metric: FairnessMetric, noun: str = "row"
) -> Iterator[Caution]:
    """Name the groups that set the figure or its bound with too few rows to be relied on."""
    parts = test.by_attribute.items()
    figure = {
        (name, group)
        for name, one in parts
        if test.value in (None, one.value)
        for group in one.worst_pair or ()
    }
    bound = {
        (name, group)
        for name, one in parts
        if test.bound == one.bound and test.verdict != "not_met"
        for group in one.bound_pair or ()
    }
    few = {
        (row.attribute, row.group): f"{quoted_group(row.attribute, row.group)} ({why})"
        for row in rows
        if (row.attribute, row.group) in figure | bound and (why := _too_few(row, metric, noun))
    }
    if few:
        what = metric.noun if figure & set(few) else f"bound on the {metric.noun}"
        yield Caution(
            kind="small_group",
            message=f"The {what} is set by very few people: {listing(list(few.values()), 4)}. A "
            "handful of different decisions would change it.",
        )


def _too_few(row: GroupRow, metric: FairnessMetric, noun: str) -> str:
    if row.rows < FEW_ROWS:
        return plural(row.rows, noun)
    intervals = {
        None: row.selection_rate_interval,
        1: row.true_positive_rate_interval,
        0: row.false_positive_rate_interval,
    }
    for label in metric.labels:
        if (ends := intervals[label]) and ends[1] - ends[0] > _WIDE:
            return f"its {_RATES[label]} could be anything from {interval(ends, percent)}"
    return ""


def unknown(counts: Mapping[str, int], rows: int) -> Iterator[Caution]:
    named = [
        f"{quoted(name)} is unknown for {percent(count / rows)} of the rows"
        for name, count in counts.items()
        if count >= MANY_UNKNOWN * rows
    ]
    if named:
        yield Caution(
            kind="unknown_group",
            message=f"{listing(named)}. That comparison leaves them out, and could come out "
            "otherwise with them.",
        )
