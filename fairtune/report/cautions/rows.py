"""The cautions about the table's rows, which studies and audits share."""

from collections.abc import Iterator, Mapping, Sequence

from fairtune.fairness.base import FairnessMetric
from fairtune.report.names import quoted_group
from fairtune.report.numbers import count, listing, percent, plural, quoted, sentences
from fairtune.results.cautions import Caution
from fairtune.results.data import Copies
from fairtune.results.figures import GroupRow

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


def estimated(
    groups: Sequence[GroupRow], cut: Sequence[str], *, vouched: bool
) -> Iterator[Caution]:
    """``cut`` are the columns that seem to hold probabilities, and were cut into groups."""
    alone = {row.attribute: None for row in groups if row.estimated and row.recorded is None}
    partly = {row.attribute: None for row in groups if row.recorded is not None}
    if alone:
        yield Caution(
            kind="estimated_groups",
            message=sentences(
                f"The groups of {listing([quoted(name) for name in alone])} are estimated from "
                "probabilities, with none recorded.",
                "The user vouched for the probabilities, and the result rests on that." * vouched,
                "The figures assume that they are calibrated, and that the decisions depend on "
                "them only through a person's true group. If not, they can err either way.",
            ),
        )
    for name in partly:
        rows = sum(row.recorded or 0 for row in groups if row.attribute == name)
        yield Caution(
            kind="estimated_groups",
            message=f"The result rests on the {plural(rows, 'row')} whose {quoted(name)} is "
            "recorded, and the probabilities only make it more precise. It assumes that those "
            "rows are a random part of all.",
        )
    if cut:
        yield Caution(
            kind="estimated_groups",
            message=f"Groups were made by cutting {listing([quoted(name) for name in cut])}, which "
            "seems to hold probabilities. That makes a gap look smaller than it is. Give them as "
            "group probabilities instead.",
        )
