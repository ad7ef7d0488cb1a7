"""The target column: favourable labels against the rest, or numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairtune.data.decision import RARE
from fairtune.errors import InputError
from fairtune.results.data import LabelSummary
from fairtune.spec import StudySpec
from fairtune.spec.table import TableOptions, Value, ValueRange
from fairtune.spec.writing import toml_value
from fairtune.tables import matching, text
from fairtune.tables.column import Column, Levels, levels_of
from fairtune.tables.kinds import kind_of
from fairtune.tables.numbers import parse_numbers
from fairtune.types import Bools, Floats, Ints

#: A target of this many whole numbers or fewer looks like labels.
_FEW = 5
_MOST_LABELS = 50
#: These answers are also the letters of groups.
_INITIALS = {"f", "t"}


@dataclass(frozen=True)
class Labels:
    #: (n,) 1 for favourable and 0 otherwise, or the regression target; NaN where missing.
    values: Floats
    #: The column, with its words for "no value" made missing.
    column: Column

    def take(self, rows: Bools | Ints) -> "Labels":
        return Labels(self.values[rows], self.column.take(rows))

    @cached_property
    def sides(self) -> tuple[list[str], list[str]]:
        """The favourable labels and the others, as the table spells them."""
        favourable, other = (levels_of(self.column.take(self.values == side)) for side in (1, 0))
        return favourable.names, other.names

    def warn_of_others(self, subject: str) -> None:
        """Say so if several labels count as unfavourable, since one of them may be a slip."""
        favourable, other = self.sides
        if len(other) > 1:
            self.column.source.warn(
                f"{subject} has more than two labels. Favourable: {text.listing(favourable)}. "
                f"All others count as one: {text.listing(other)}."
            )


def is_no(label: object) -> bool:
    """Tell whether a label is a way to write no, such as 0 or False."""
    key = str(label).strip().lower().removesuffix(".0")
    return key in text.ANSWERS[::2]


def _answers_among(keys: set[str]) -> dict[str, str]:
    """Map a column's answers to yes or no. A letter is one beside its opposite, or only answers."""
    has_only_answers = keys <= set(text.ANSWERS) - _INITIALS
    answers: dict[str, str] = {}
    for no, yes in zip(text.ANSWERS[::2], text.ANSWERS[1::2], strict=True):
        if len(no) > 1 or has_only_answers or {no, yes} <= keys:
            answers |= {no: "no", yes: "yes"}
    return answers


def twins_of(levels: Levels) -> list[tuple[int, int]]:
    """Return the pairs of levels that seem to be one value, the more frequent first.

    They differ only in punctuation, or are the same answer, as 1 and True are.
    Signs that carry meaning, as in "<50" and ">50" or "A+" and "A-", are not punctuation.
    """
    seen: dict[str, int] = {}
    twins = []
    keys = levels.keys.to_pylist()
    answers = _answers_among(set(keys))
    keys = [answers.get(key, key) for key in keys]
    for level in np.argsort(-levels.counts, kind="stable").tolist():
        bare = re.sub(r"""^["'`]+|[.,;:!"'`]+$""", "", keys[level])
        bare = re.sub(r"(?<=[^\W\d])[ _.-]+(?=[^\W\d])|(?<=[<>=]) | (?=[<>=])", "", bare)
        if bare and seen.setdefault(bare, level) != level:
            twins.append((seen[bare], level))
    return twins


def refuse_twins(column: Column, levels: Levels, twins: Sequence[tuple[int, int]]) -> None:
    if twins:
        usual, odd = twins[0]
        renames = {levels.names[odd]: levels.names[usual] for usual, odd in twins}
        raise InputError(
            f"{column.at(levels.codes == odd)}, which seems to be another spelling of "
            f"{text.shown(levels.names[usual])}. Merge them with "
            f"recode = {toml_value({column.name: renames})}, or recode one to a distinct name."
        )


def _without_blanks(column: Column, favourable: Sequence[Value]) -> Column:
    """Make "NA" and its like missing, unless it is needed as one of two labels.

    Among words, "None" is always a label.
    """
    blank = column.blank & (matching.find_values(column, favourable) < 0)
    if not blank.any() or len(levels_of(column.without(blank)).names) < 2:
        return column
    if kind_of(column, TableOptions()) == "category":
        blank &= ~text.matches(column.keys, "^none$")
    if blank.any():
        column.source.warn(
            f"{text.listing(column.spellings(blank))} in {column.name!r} counts as missing. "
            "If it is a label, give it another name with `recode`."
        )
    return column.without(blank)


def match_labels(
    column: Column, favourable: Sequence[Value] | ValueRange, options: TableOptions
) -> Labels:
    """Return 1 for the rows with a favourable label and 0 for the rest."""
    if isinstance(favourable, ValueRange):
        chosen = matching.within(column, favourable, options)
        column = column.without(column.blank)
    else:
        matching.require_values(column, favourable, "favourable")
        column = _without_blanks(column, favourable)
        chosen = column.rows_with(matching.find_values(column, favourable) >= 0)
        levels = levels_of(column)
        is_favourable = np.bincount(levels.codes[chosen], minlength=len(levels.names)) > 0
        twins = [
            (usual, odd)
            for usual, odd in twins_of(levels)
            if len(favourable) == 1 or is_favourable[usual] != is_favourable[odd]
        ]
        refuse_twins(column, levels, twins)
    return Labels(np.where(column.codes < 0, np.nan, chosen), column)


def describe_labels(spec: StudySpec, labels: Labels) -> LabelSummary | None:
    """Return the labels on each side, and warn of what a user may not expect of them."""
    if not spec.task.is_classification:
        return None
    favourable, other = labels.sides
    source, positions = labels.column.source, labels.column.positions
    good, bad = (source.count(positions[labels.values == side]) for side in (1, 0))
    share = good / (good + bad)
    if isinstance(spec.data.favourable, list):
        labels.warn_of_others("The target")
    has_rule = spec.model.selection_rate is not None or spec.model.threshold is not None
    if min(share, 1 - share) < RARE and not has_rule and spec.model.utility == "accuracy":
        source.warn(
            f"One label is rare: {share:.1%} of the rows are favourable. A threshold of "
            "0.5 may then give everyone the same decision, which meets any limit. Remove "
            "model.utility, so that the utility and the threshold suit a rare label."
        )
    return LabelSummary(
        favourable=favourable[:_MOST_LABELS],
        other=other[:_MOST_LABELS],
        distinct={"favourable": len(favourable), "other": len(other)},
        favourable_rows=good,
    )


def usual_rate(share: float) -> float:
    """Return the selection rate that selects about as many rows as are favourable."""
    return min(max(round(share, 3), 0.001), 0.999)


def looks_like_labels(column: Column, options: TableOptions) -> bool:
    if kind_of(column, options) != "number":
        return True
    values = parse_numbers(column, options.decimal)
    distinct = np.unique(values[np.isfinite(values)])
    return len(distinct) <= 2 or (len(distinct) <= _FEW and not (distinct % 1).any())


def regression_labels(
    column: Column, options: TableOptions, *, stated: bool, is_amount: bool = False
) -> Labels:
    """Return the target as numbers. It must look it, unless ``stated`` or an amount."""
    if not (stated or is_amount) and len(column.values) and looks_like_labels(column, options):
        raise InputError(
            f"The target {column.name!r} looks like labels "
            f"({text.listing(levels_of(column).names)}). Set `favourable` to the outcome that a "
            "person would want; it is never guessed. For a regression, list it in `numeric`, or "
            "for counts set `loss` to poisson."
        )
    if stated:
        values = parse_numbers(column, options.decimal, remedy=None)
    else:
        values = parse_numbers(column, options.decimal)
    return Labels(np.where(np.abs(values) <= np.finfo(np.float32).max, values, np.nan), column)
