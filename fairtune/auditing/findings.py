"""An audit's figures and verdict, for all rows and for each category."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fairtune.auditing.rows import Audited
from fairtune.auditing.settings import Settings
from fairtune.data.groups import group_sizes, unknown_rows
from fairtune.data.targeting import aimed
from fairtune.metrics import Assessment, Outcomes, Sensitive, Target, assess, measure
from fairtune.metrics.by_group import group_rows
from fairtune.metrics.catalogue import why_undefined
from fairtune.metrics.medians import assess_at_median, median
from fairtune.results.audit import CategoryFindings, Findings
from fairtune.results.figures import GroupRow
from fairtune.results.judgement import Judgement
from fairtune.spec.rules import RULES


def findings(audited: Audited, settings: Settings) -> tuple[Findings, list[CategoryFindings]]:
    """Return the findings for all rows, and for each category if the audit is split."""
    doubt = audited.with_unanswered
    everyone = _findings(audited.outcomes, doubt.outcomes if doubt else None, audited, settings)
    doubts = _by_category(doubt) if doubt else {}
    return everyone, [
        CategoryFindings(
            category=name, **dict(_findings(rows, doubts.get(name), audited, settings))
        )
        for name, rows in _by_category(audited).items()
    ]


def scoring_groups(audited: Audited, settings: Settings) -> list[GroupRow] | None:
    """Return the groups by their share above the median, if a rule asks and a threshold selects."""
    rule, outcomes = RULES.get(settings.fairness.rule or ""), audited.outcomes
    if not (rule and rule.scoring_rates and audited.selection.kind == "threshold"):
        return None
    above = replace(outcomes, selected=outcomes.scores > median(outcomes.scores, outcomes.weights))
    rows = group_rows(_aimed_all(above, settings), settings.target.confidence)
    return [_in_own_units(row, audited.mirror) for row in rows]


def _by_category(audited: Audited) -> dict[str | None, Outcomes]:
    """Return each category's rows. Those without one come last, and are judged like the others."""
    if not (levels := audited.categories):
        return {}
    sizes = np.bincount(levels.codes + 1, minlength=len(levels.names) + 1)
    unknown, *known = np.split(np.argsort(levels.codes, kind="stable"), np.cumsum(sizes)[:-1])
    parts = [*zip(levels.names, known, strict=True), *([(None, unknown)] if len(unknown) else [])]
    return {name: audited.outcomes.take(rows) for name, rows in parts}


def severity(target: Target, found: Findings) -> tuple[bool, float]:
    """Order findings from the best to the worst."""
    missed = found.verdict == "not_met"
    figure = found.value if missed else found.bound
    return missed, np.inf if figure is None else target.gap(figure)


def _findings(
    outcomes: Outcomes, with_unanswered: Outcomes | None, audited: Audited, settings: Settings
) -> Findings:
    outcomes = _aimed_all(outcomes, settings)
    at_median = partial(assess_at_median, everyone=audited.outcomes)
    test = _test(
        settings.target, outcomes, at_median if audited.selection.kind == "median" else assess
    )
    judged = test.passed and settings.has_limit
    copied = "Some rows are copies, so there is no valid test." if audited.copies else None
    if judged and (reason := copied or _hinges_on_unanswered(with_unanswered, settings)):
        test = replace(test, passed=False, bound=None, opposite=None, reason=reason)
    unjudged = {} if settings.has_limit else {"verdict": None, "rows_needed": None}
    metrics = measure(outcomes, settings.target.metric)
    groups = group_rows(outcomes, settings.target.confidence)
    return Findings(
        **dict(Judgement.from_json(test.to_json() | unjudged)),
        rows=len(outcomes.selected),
        selected=int(outcomes.selected.sum()),
        metrics=metrics,
        undefined={
            name: why_undefined(name, outcomes) for name in metrics if metrics[name] is None
        },
        groups=[_in_own_units(row, audited.mirror) for row in groups],
        unknown={one.name: int(unknown_rows(one).sum()) for one in outcomes.sensitive},
    )


def _hinges_on_unanswered(with_unanswered: Outcomes | None, settings: Settings) -> str | None:
    """An empty cell often stands for a refusal, so a pass must not rest on leaving those out."""
    if with_unanswered is None:
        return None
    if not _test(settings.target, _aimed_all(with_unanswered, settings), assess).broken:
        return None
    what = "decision" if settings.question.decision else "score"
    return (
        f"The target is missed if the rows without a {what} count as not selected. Fill them "
        "in or, if they rightly have none, leave them out (--keep)."
    )


def _aimed_all(outcomes: Outcomes, settings: Settings) -> Outcomes:
    """Leave in the target the groups that are large enough among these rows."""

    def large(attribute: Sensitive) -> Sensitive:
        kept = aimed(attribute, settings.fairness.min_group_share, outcomes.weights)
        return kept if kept.targeted else attribute  # or it would escape the test

    return replace(outcomes, sensitive=tuple(map(large, outcomes.sensitive)))


def _test(
    target: Target, outcomes: Outcomes, test: Callable[[Target, Outcomes], Assessment]
) -> Assessment:
    """Test the target. A group without rows bars a pass, but does not hide a breach by others."""
    whole = test(target, outcomes)
    if whole.bound is not None:
        return whole
    for attribute in (one for one in outcomes.sensitive if one.targeted):
        present = np.array(attribute.in_target) & (group_sizes(attribute) > 0)
        alone = (replace(attribute, in_target=tuple(present.tolist())),)
        alpha = (1 - target.confidence) / sum(one.targeted for one in outcomes.sensitive)
        part = test(replace(target, confidence=1 - alpha), replace(outcomes, sensitive=alone))
        if part.broken:
            return replace(whole, value=part.value, opposite=part.opposite, broken=True)
    return whole


def _in_own_units(row: GroupRow, mirror: float | None) -> GroupRow:
    """Return a group's row with its mean score on the table's own scale."""
    if mirror is None or row.mean_score is None:
        return row
    ends = row.mean_score_interval and [mirror - end for end in reversed(row.mean_score_interval)]
    return row.model_copy(
        update={"mean_score": mirror - row.mean_score, "mean_score_interval": ends}
    )
