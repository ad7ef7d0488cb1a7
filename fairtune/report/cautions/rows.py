"""The cautions about the table's rows, which studies and audits share."""

from collections.abc import Iterator, Mapping, Sequence

from fairtune.metrics.fairness.base import FairnessMetric
from fairtune.report.names import quoted_group
from fairtune.report.numbers import count, listing, percent, plural, quoted
from fairtune.results.cautions import Caution
from fairtune.results.data import Copies

#: From this share on, rows of unknown group could hide a gap.
MANY_UNKNOWN = 0.1
#: From this share of a group on, so could its rows without an outcome.
MANY_UNLABELLED = 0.05


def copied(copies: Copies | None) -> Iterator[Caution]:
    if not copies:
        return
    whose = ""
    if copies.attribute is not None and copies.group is not None:
        whose = f" of {quoted_group(copies.attribute, copies.group)}"
    found = f"{count(copies.rows)} of the {count(copies.among)} rows{whose} repeat another row."
    if copies.kind == "multiples":
        found = f"Every distinct row{whose} occurs a multiple of {copies.times} times."
    yield Caution(
        kind="copied_rows",
        message=f"{found} Copies make a test look surer than it is, so nothing can be confirmed. "
        "Remove them, and give each person one row.",
    )


def unknown(counts: Mapping[str, int], rows: int) -> Iterator[Caution]:
    named = [
        f"{quoted(name)} is unknown for {percent(lacking / rows)} of the rows"
        for name, lacking in counts.items()
        if lacking >= MANY_UNKNOWN * rows
    ]
    if named:
        yield Caution(
            kind="unknown_group",
            message=f"{listing(named)}. That comparison leaves them out, and could come out "
            "otherwise with them.",
        )


def without_outcome(
    metric: FairnessMetric, rows: int, shares: Mapping[tuple[str, str], float]
) -> tuple[str, bool]:
    """Say who was left out for want of an outcome, and tell whether that calls for a caution.

    ``shares`` are those that were left out of each attribute's groups.
    """
    if not rows:
        return "", False
    most = sorted(shares, key=lambda group: -shares[group])
    named = listing([f"{percent(shares[group])} of {quoted_group(*group)}" for group in most], 4)
    told = (
        f"The {metric.noun} needs the true outcome, so it leaves out {plural(rows, 'row')} "
        f"without one{named and f': {named}'}."
    )
    return told, max(shares.values(), default=0.0) >= MANY_UNLABELLED


def unlabelled(told: str, many: bool) -> Iterator[Caution]:
    if many:
        yield Caution(
            kind="unlabelled_rows",
            message=f"{told} If those are the people who were refused, the result is only about "
            "those who were accepted.",
        )


def estimated(attributes: Sequence[str], cut: Sequence[str]) -> Iterator[Caution]:
    """``cut`` are the columns that seem to hold probabilities, and were cut into groups."""
    if attributes:
        yield Caution(
            kind="estimated_groups",
            message=f"The groups of {listing([quoted(name) for name in attributes])} are estimated "
            "from probabilities. The result assumes that these are calibrated, and that the "
            "decisions depend on them only through a person's true group. If not, it can err "
            "either way.",
        )
    if cut:
        yield Caution(
            kind="estimated_groups",
            message=f"Groups were made by cutting {listing([quoted(name) for name in cut])}, which "
            "seems to hold probabilities. That makes a gap look smaller than it is. Give them as "
            "group probabilities instead.",
        )
