"""An audit's figures and verdict, for all rows and for each category."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fairtune.auditing.rows import Audited
from fairtune.auditing.settings import Settings
from fairtune.data.groups import group_sizes
from fairtune.metrics import Assessment, Outcomes, Sensitive, Target, assess, measure
from fairtune.metrics.by_group import group_rows
from fairtune.metrics.catalogue import why_undefined
from fairtune.results.audit import CategoryFindings, Findings
from fairtune.results.figures import GroupRow
from fairtune.results.judgement import Judgement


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
    test = _test(settings.target, outcomes)
    judged = test.passed and settings.has_limit
    if judged and (reason := _hinges_on_unanswered(with_unanswered, settings)):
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
        unknown={one.name: int((one.codes < 0).sum()) for one in outcomes.sensitive},
    )


def _hinges_on_unanswered(with_unanswered: Outcomes | None, settings: Settings) -> str | None:
    """An empty cell often stands for a refusal, so a pass must not rest on leaving those out."""
    if with_unanswered is None:
        return None
    if not _test(settings.target, _aimed_all(with_unanswered, settings)).broken:
        return None
    what = "decision" if settings.question.decision else "score"
    return (
        f"The target is missed if the rows without a {what} count as not selected. Fill them "
        "in or, if they rightly have none, leave them out (--keep)."
    )


def _aimed_all(outcomes: Outcomes, settings: Settings) -> Outcomes:
    share = settings.fairness.min_group_share
    return replace(outcomes, sensitive=tuple(_aimed(one, share) for one in outcomes.sensitive))


def _aimed(attribute: Sensitive, least_share: float) -> Sensitive:
    """Put in the target the groups that are large enough among these rows."""
    if not attribute.targeted or attribute.values is not None:
        return attribute
    sizes = group_sizes(attribute)
    large = sizes / len(attribute.codes) >= least_share
    large[sizes.argmax()] = True  # with no group at all, the attribute would escape the test
    return replace(attribute, in_target=tuple(large.tolist()))


def _test(target: Target, outcomes: Outcomes) -> Assessment:
    """Test the target. A group without rows bars a pass, but does not hide a breach by others."""
    whole = assess(target, outcomes)
    if whole.bound is not None:
        return whole
    for attribute in (one for one in outcomes.sensitive if one.targeted):
        present = np.array(attribute.in_target) & (group_sizes(attribute) > 0)
        alone = (replace(attribute, in_target=tuple(present.tolist())),)
        alpha = (1 - target.confidence) / sum(one.targeted for one in outcomes.sensitive)
        part = assess(replace(target, confidence=1 - alpha), replace(outcomes, sensitive=alone))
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
