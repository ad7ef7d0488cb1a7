"""The test of several limits at once.

A confirmation needs every limit to pass, each at the full confidence: a model outside any one of
them then passes no more often than in that one's test (Berger, 1982). A breach of any one counts,
so those tests share their risk.
"""

from collections.abc import Sequence

from fairtune.fairness.catalogue import measure
from fairtune.fairness.limit import Limit
from fairtune.inference.assessment import Assessment, AttributeFigures, assess
from fairtune.metrics.cohorts import worst
from fairtune.metrics.outcomes import Outcomes
from fairtune.results.figures import Figures


def measure_under(outcomes: Outcomes, limit: Limit) -> Figures:
    """Return every metric that applies, and the figure that joins several limits."""
    figures = measure(outcomes, limit.metric)
    return figures | {limit.metric: limit.value(outcomes.scored())} if limit.parts else figures


def assess_all(limit: Limit, outcomes: Outcomes, *, planning: bool = True) -> Assessment:
    """Test each of the limits, or the only one. ``assess`` describes the arguments."""
    each = limit.each
    return jointly(
        limit,
        [assess(one, one.covering(outcomes), planning=planning, among=len(each)) for one in each],
    )


def jointly(limit: Limit, found: Sequence[Assessment]) -> Assessment:
    """Return one assessment from that of each limit, whose breaches allow for their number."""
    if not limit.parts:
        return found[0]
    pairs = list(zip(limit.parts, found, strict=True))
    opposites = [share for one, own in pairs if (share := one.share(own.opposite)) is not None]
    broken = any(own.broken for own in found)
    return Assessment(
        value=limit.joined([own.value for own in found]),
        bound=limit.joined([own.bound for own in found]),
        opposite=max(opposites, default=None),
        passed=all(own.passed for own in found),
        broken=broken,
        by_attribute=_by_attribute(pairs),
        reason=next(filter(None, (own.reason for own in found)), None),
        rows_needed=None if broken else _rows_needed(pairs),
        parts=tuple(found),
    )


def _by_attribute(pairs: Sequence[tuple[Limit, Assessment]]) -> dict[str, AttributeFigures]:
    """Return each attribute's worst figures over the limits that cover it, as shares of those."""
    shares: dict[str, list[AttributeFigures]] = {}
    for limit, found in pairs:
        for name, own in found.by_attribute.items():
            scaled = own | {"value": limit.share(own["value"]), "bound": limit.share(own["bound"])}
            shares.setdefault(name, []).append(scaled)

    def worst_of(each: list[AttributeFigures]) -> AttributeFigures:
        value, bound = worst(one["value"] for one in each), worst(one["bound"] for one in each)
        return {
            "value": value,
            "bound": bound,
            "worst_pair": next(one["worst_pair"] for one in each if one["value"] == value),
            "bound_pair": next(one["bound_pair"] for one in each if one["bound"] == bound),
        }

    return {name: worst_of(each) for name, each in shares.items()}


def _rows_needed(pairs: Sequence[tuple[Limit, Assessment]]) -> int | None:
    """One breach settles the verdict, but a confirmation must wait for every limit."""
    if outside := [own for one, own in pairs if not one.allows(own.value)]:
        return min(filter(None, (own.rows_needed for own in outside)), default=None)
    needed = [own.rows_needed for _, own in pairs if not own.passed]
    return max(filter(None, needed)) if needed and all(needed) else None
