"""From an audit's table to its outcomes: who was selected, and in which groups they are."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import compress, product

import numpy as np

from fairtune import size_limits
from fairtune.auditing.settings import Question, Settings
from fairtune.data.checks.copies import copies_in
from fairtune.data.groups.attributes import cut_probabilities, group_sizes
from fairtune.data.groups.within import refuse_unmixed
from fairtune.data.labels import Labels, looks_like_labels, match_labels
from fairtune.data.population import PopulationReader
from fairtune.data.sampling.design import Design
from fairtune.data.sampling.drawing import draw_sample, refuse_unweighted
from fairtune.errors import InputError
from fairtune.inference.medians import median
from fairtune.metrics import JOIN, Outcomes, Sensitive
from fairtune.results.audit import ByDecision, ByScore, TrueLabels
from fairtune.results.data import Copies, SampleSummary
from fairtune.spec import RULES, TableOptions
from fairtune.tables import matching, text
from fairtune.tables.column import Levels, levels_of
from fairtune.tables.numbers import parse_numbers
from fairtune.tables.stream import Stream
from fairtune.tables.table import Table, check_options, keep_rows
from fairtune.types import Bools, Floats, Ints, Json

_MOST_LABELS = 50
#: The roles of the columns that say how a person was treated, and not who they are.
_ANSWERS = ("decision", "sensitive", "group_columns")


@dataclass(frozen=True)
class Audited:
    outcomes: Outcomes
    #: Each row's category, if the audit is split.
    categories: Levels | None
    selection: ByDecision | ByScore
    labels: TrueLabels | None
    #: The rows left out, by reason.
    dropped: dict[str, int]
    #: The same audit with the rows that lack an answer counted as not selected, if there are any.
    with_unanswered: Audited | None = None
    copies: Copies | None = None
    cut_probabilities: tuple[str, ...] = ()
    #: The column whose rows are of one person, whether it was named or recognised.
    split_by: str | None = None
    #: If the rows are a sample: its size, and the whole table's median score where that is needed.
    sample: SampleSummary | None = None
    median: float | None = None


def with_study(table: Table, study: TableOptions) -> Table:
    """Add a study's ``missing``, ``recode`` and ``keep``, for the columns that the table has."""
    own, merged = table.options, {}
    for key in ("missing", "recode", "keep"):
        earlier, later = (_by_column(table, getattr(one, key)) for one in (study, own))
        merged[key] = earlier | later
        for name in earlier.keys() & later.keys() if key != "keep" else ():
            both = earlier[name], later[name]
            merged[key][name] = both[0] + both[1] if key == "missing" else both[0] | both[1]
    if skipped := [name for name in study.keep if not table.find(name)]:
        table.source.warn(
            f"The study's `keep` is not applied to {text.listing(skipped)}, which "
            f"{table.source.name} does not have."
        )
    table = replace(table, options=own.model_copy(update=merged))
    check_options(table)
    return table


def _by_column(table: Table, setting: Json | list[object]) -> Json:
    if isinstance(setting, list):
        return dict.fromkeys(table.names, setting) if setting else {}
    return {found: value for name, value in setting.items() if (found := table.find(name))}


def audit_sample(stream: Stream, settings: Settings) -> Table:
    """Return a sample in whose strata the rows have the same groups, decision and true label."""
    question, rule = settings.question, RULES.get(settings.fairness.rule or "")
    for key, name in question.roles():
        stream.head.require(name, f"`{key}`")
    if question.count:
        raise InputError(
            f"{stream.head.source.name} is too large to hold, and `count` needs all of it. Add up "
            "the counts of rows that are alike, or raise `sample_rows` to the table's size."
        )
    design = Design.of(_reader(settings)).with_labels(question.by)
    design = design.with_outcome(question.decision, question.favourable)
    stated = [] if question.threshold is None else [question.threshold]
    if not stated or (rule and rule.scoring_rates):
        design = replace(design, median=question.score)
    sample = draw_sample(stream, design.with_numbers(question.score, at=stated))
    refuse_unweighted(settings.limits, sample)
    return sample


def audited_rows(table: Table, settings: Settings) -> Audited:
    """Apply ``keep``, leave out the rows without a decision or a score, and read the rest."""
    question = settings.question
    for key, name in question.roles():
        table.require(name, f"`{key}`")
    table, dropped = keep_rows(table.spelt_as(name for _, name in question.roles()))
    reader = _reader(settings)
    if refusal := reader.refusal([table], question.score):
        raise InputError(refusal)
    answers = _answers(table, question)
    if (
        any(one.kind.of_amounts for one in settings.limits)
        and (negative := answers.values < 0).any()
    ):
        raise InputError(
            f"{answers.column.at(negative)}, and a ratio of means needs scores that are never "
            "negative. Correct it, or set `metric` to smd."
        )
    if question.count:
        people = _people_counted(table, question.count)
        table, answers = table.take(people), answers.take(people)
    else:
        taken = [*(name for _, name in question.roles()), *settings.fairness.strata_columns]
        reader = reader.with_identifiers([table], taken)
    what, usable = "decision" if question.decision else "score", np.isfinite(answers.values)
    if not usable.any():
        raise InputError(
            f"Column {answers.column.name!r} of {table.source.name} has no values. "
            f"Choose another `{what}`."
        )
    if usable.all():
        return _screened(table, _audited(table, answers, settings, reader, dropped), settings)
    count = dropped[f"missing {what}"] = table.count(~usable)
    table.source.warn(
        f"Left out {text.counted(count)} where the {what} {answers.column.name!r} is missing. "
        "If some groups lack one more often than others, the rates mislead."
    )
    answered = table.take(usable)
    audited = _audited(answered, answers.take(usable), settings, reader, dropped)
    audited = _screened(answered, audited, settings)
    if not settings.has_limit:
        return audited
    everyone = _with_unanswered(table, answers, audited, settings, reader)
    return replace(audited, with_unanswered=everyone)


def _people_counted(table: Table, name: str) -> Ints:
    """Return for each person the row that counts them."""
    column = table.column(name)
    counts = parse_numbers(column, table.options.decimal)
    if (bad := ~(np.isfinite(counts) & (counts >= 0) & (counts == counts.round()))).any():
        raise InputError(
            f"{column.at(bad)}, but `count` needs a whole number of people, 0 or more. Correct it, "
            "or leave such rows out with `keep`. For sampling weights, use `weight`."
        )
    if not counts.any():
        raise InputError(f"Every row counts 0 people in {name!r}. Correct it.")
    size_limits.enforce(
        int(counts.sum()), size_limits.ROWS, "people", repr(name), "Audit a part of them."
    )
    return np.repeat(np.arange(len(table)), counts.astype(np.int64))


def _reader(settings: Settings) -> PopulationReader:
    question = settings.question
    return PopulationReader(
        question.sensitive,
        # With categories, the groups that are too small are found later, for each of them.
        settings.fairness.model_copy(update={"min_group_share": 0} if question.by else {}),
        question,
        question.target,
        question.target_favourable or question.favourable,
        question.weight,
        question.split_by,
        question.payoff,
        question.task,
        question.exposure,
    )


def _screened(table: Table, audited: Audited, settings: Settings) -> Audited:
    """Add what is wrong with the rows themselves."""
    question, outcomes = settings.question, audited.outcomes
    answers = [name for key, name in question.roles() if key in _ANSWERS]
    copies = None
    if not question.count:  # the people whom one row counts are alike, and yet no copies
        copies = copies_in(table, answers, outcomes.selected, outcomes.sensitive, outcomes.clusters)
    return replace(
        audited,
        copies=copies,
        cut_probabilities=tuple(cut_probabilities(table, question.sensitive, settings.fairness)),
    )


def _with_unanswered(
    table: Table, answers: Labels, audited: Audited, settings: Settings, reader: PopulationReader
) -> Audited | None:
    """Return the rows with the worst answer for those that lack one, if they can be read."""
    usable, question = np.isfinite(answers.values), settings.question
    worst = (np.max if question.lower_is_favourable else np.min)(answers.values[usable])
    filled = replace(answers, values=np.where(usable, answers.values, worst))
    quiet = replace(table, source=replace(table.source, warnings=[]))
    try:
        everyone = _audited(quiet, filled, settings, reader, {})
    except InputError:  # such rows may lack a weight too, for example
        return None
    selected = np.zeros(len(table), bool)
    selected[usable] = audited.outcomes.selected
    return replace(everyone, outcomes=replace(everyone.outcomes, selected=selected))


def _audited(
    table: Table,
    answers: Labels,
    settings: Settings,
    reader: PopulationReader,
    dropped: dict[str, int],
) -> Audited:
    question = settings.question
    truth, labels = _truth(table, settings, reader)
    people = reader.read([table], truth)
    refuse_unmixed(people.sensitive, settings.fairness)
    middle = table.source.sample.median if table.source.sample else None
    selected, selection = _selection(table, answers, question, people.weights, middle)
    mirror = None
    if question.lower_is_favourable:  # the chance of a bad outcome becomes that of a good one
        mirror = float(answers.values.min() >= 0 and answers.values.max() <= 1)
    scores = answers.values if mirror is None else mirror - answers.values
    if not people.task.is_classification and truth is not None and mirror is not None:
        people = replace(people, labels=mirror - truth)
    sensitive = people.sensitive
    people = replace(people, sensitive=_with_empty_combinations(sensitive))
    outcomes = people.outcomes(scores, selected)
    if mirror is not None:
        outcomes = replace(outcomes, task=replace(people.task, direction="lower"), mirror=mirror)
    if labels and labels.unknown:
        shares = {
            one.name: _unlabelled(one, outcomes) for one in sensitive[: len(question.sensitive)]
        }
        labels = labels.model_copy(update={"unknown_shares": shares})
    categories, split_by = _categories(table, question), reader.split_by or None
    return Audited(
        outcomes,
        categories,
        selection,
        labels,
        dropped,
        split_by=split_by,
        sample=table.sample_summary,
        median=middle,
    )


def _unlabelled(attribute: Sensitive, outcomes: Outcomes) -> dict[str, float]:
    """Return the share of each group's rows that have no true label, if some have none."""
    assert outcomes.labels is not None
    lacking, sizes = (
        group_sizes(attribute, outcomes.counts, among)
        for among in (np.isnan(outcomes.labels), None)
    )
    counts = zip(attribute.groups, lacking, sizes, strict=True)
    return {group: float(some / rows) for group, some, rows in counts if some}


def _answers(table: Table, question: Question) -> Labels:
    if question.decision and question.favourable is not None:
        return match_labels(table.column(question.decision), question.favourable, table.options)
    column = table.column(str(question.score))
    remedy = "Correct it or list it in `missing`. For a column of labels, use `decision`."
    if 0 < (question.threshold or 0) < 1 and text.matches(column.texts, "%").any():
        table.source.warn(
            f"{column.name!r} has percent signs, and 50% is read as 50. A threshold of "
            f"{question.threshold:g} is therefore {question.threshold:g}%."
        )
    return Labels(parse_numbers(column, table.options.decimal, remedy=remedy), column)


def _sides(labels: Labels) -> tuple[list[str], list[str]]:
    favourable, other = labels.sides
    return favourable[:_MOST_LABELS], other[:_MOST_LABELS]


def _selection(
    table: Table, answers: Labels, question: Question, weights: Floats | None, middle: float | None
) -> tuple[Bools, ByDecision | ByScore]:
    """``middle`` is the median of the whole table, if these rows are a sample."""
    values, name = answers.values, answers.column.name
    if question.decision:
        if isinstance(question.favourable, list):
            answers.warn_of_others("The decision")
        good, other = _sides(answers)
        return values == 1, ByDecision(kind="decision", column=name, favourable=good, other=other)
    if (threshold := question.threshold) is None:
        threshold = median(values, weights) if middle is None else middle
    selected = values < threshold if question.lower_is_favourable else values > threshold
    return selected, ByScore(
        kind="median" if question.threshold is None else "threshold",
        column=name,
        threshold=threshold,
        lower_is_favourable=bool(question.lower_is_favourable),
        ties=table.count(values == threshold),
    )


def _truth(
    table: Table, settings: Settings, reader: PopulationReader
) -> tuple[Floats | None, TrueLabels | None]:
    question, options, favourable = settings.question, table.options, reader.favourable
    if not question.target:
        return None, None
    column = table.column(question.target)
    if favourable is None:
        stated = column.name in table.numeric or reader.names_amounts
        needs_labels = any(one.kind.needs_labels for one in settings.limits)
        if needs_labels or (not stated and looks_like_labels(column, options)):
            raise InputError(
                f"The true labels in {column.name!r} ({text.listing(levels_of(column).names)}) "
                "need `favourable`: the outcome that a person would want. It is never guessed."
            )
    elif isinstance(favourable, list) and (absent := matching.absent_values(column, favourable)):
        key = "target_favourable" if question.decision else "favourable"
        raise InputError(
            f"{text.shown(absent[0])} does not occur among the true labels in {column.name!r} "
            f"({text.listing(levels_of(column).names)}). Name the favourable one with `{key}`."
        )
    labels = reader.labels(table)
    if unknown := table.count(np.isnan(labels.values)):
        table.source.warn(
            f"The true label {column.name!r} is missing in {text.counted(unknown)}. They count in "
            "the selection rates, but in no figure that needs a label."
        )
    good, other = _sides(labels) if reader.task.is_classification else (None, None)
    described = TrueLabels(column=column.name, favourable=good, other=other, unknown=unknown)
    return labels.values, described


def _with_empty_combinations(sensitive: tuple[Sensitive, ...]) -> tuple[Sensitive, ...]:
    """List every combination of groups, so that one without rows is shown. No limit covers it."""
    *singles, combined = sensitive
    if not singles or combined.name != JOIN.join(one.name for one in singles):
        return sensitive
    shape = [len(one.groups) for one in singles]
    if math.prod(shape) > size_limits.COMBINED_GROUPS:
        return sensitive
    joint = np.ravel_multi_index([one.codes for one in singles], shape, mode="clip")
    groups = tuple(map(JOIN.join, product(*(one.groups for one in singles))))
    codes = np.where(combined.codes < 0, -1, joint)
    covered = set(compress(combined.groups, combined.in_target))
    in_target = tuple(group in covered for group in groups)
    named = combined.reference
    reference = None if named is None else groups.index(combined.groups[named])
    return *singles, Sensitive(combined.name, groups, codes, in_target, reference=reference)


def _categories(table: Table, question: Question) -> Levels | None:
    if not question.by:
        return None
    levels = levels_of(table.column(question.by))
    remedy = "Merge some with `recode`, or choose another column for `by`."
    size_limits.enforce(
        len(levels.names), size_limits.GROUPS, "categories", repr(question.by), remedy
    )
    return levels
