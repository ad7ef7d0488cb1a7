"""An audit's figures and verdict, for all rows and for each category."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fairtune.auditing.rows import Audited
from fairtune.auditing.settings import Settings
from fairtune.data.groups import group_sizes
from fairtune.metrics import Assessment, Outcomes, Sensitive, Target, assess, group_table, measure
from fairtune.tables.column import Levels
from fairtune.types import Ints, Json

#: The keys that, in an audit by category, come from the category that does worst.
_TEST = ("verdict", "value", "bound", "opposite", "by_attribute", "reason", "rows_needed")


def findings(audited: Audited, settings: Settings) -> Json:
    """Return the tables of all rows, and the verdict: with categories, the worst of theirs."""
    doubt = audited.with_unanswered
    everyone = _finding(audited.outcomes, doubt.outcomes if doubt else None, audited, settings)
    if audited.categories is None:
        return everyone | {"worst_category": None, "pooled": None, "categories": None}
    doubts = _by_category(doubt) if doubt else {}
    categories = [
        {"category": name} | _finding(outcomes, doubts.get(name), audited, settings)
        for name, outcomes in _by_category(audited).items()
    ]
    worst = max(categories, key=lambda category: _severity(settings.target, category))
    return everyone | {
        **{key: worst[key] for key in _TEST},
        "worst_category": worst["category"],
        "pooled": {key: everyone[key] for key in _TEST},
        "categories": categories,
    }


def _by_category(audited: Audited) -> dict[str | None, Outcomes]:
    parts = _split(audited.categories) if audited.categories else ()
    return {name: audited.outcomes.take(rows) for name, rows in parts}


def _split(levels: Levels) -> Iterator[tuple[str | None, Ints]]:
    """Yield each category's rows. Those without one come last, and are judged like the others."""
    sizes = np.bincount(levels.codes + 1, minlength=len(levels.names) + 1)
    unknown, *parts = np.split(np.argsort(levels.codes, kind="stable"), np.cumsum(sizes)[:-1])
    yield from zip(levels.names, parts, strict=True)
    if len(unknown):
        yield None, unknown


def _severity(target: Target, finding: Json) -> tuple[bool, float]:
    if finding["verdict"] == "not_met":
        return True, target.gap(finding["value"])
    return False, np.inf if finding["bound"] is None else target.gap(finding["bound"])


def _finding(
    outcomes: Outcomes, with_unanswered: Outcomes | None, audited: Audited, settings: Settings
) -> Json:
    outcomes = _aimed_all(outcomes, settings)
    assessment = _test(settings.target, outcomes)
    judged = assessment.passed and settings.has_limit
    if judged and (reason := _hinges_on_unanswered(with_unanswered, settings)):
        assessment = replace(assessment, passed=False, bound=None, opposite=None, reason=reason)
    test = assessment.to_json()
    if not settings.has_limit:
        test |= {"verdict": None, "rows_needed": None}
    metrics = measure(outcomes, settings.target.metric)
    groups = group_table(outcomes, settings.target.confidence)
    return {
        **{key: test[key] for key in _TEST},
        "rows": len(outcomes.selected),
        "selected": int(outcomes.selected.sum()),
        "metrics": metrics,
        "undefined": {name: _why(name, outcomes) for name in metrics if metrics[name] is None},
        "groups": [_in_own_units(row, audited.mirror) for row in groups],
        "unknown": {one.name: int((one.codes < 0).sum()) for one in outcomes.sensitive},
    }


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


def _why(metric: str, outcomes: Outcomes) -> str:
    """Return why a metric is undefined."""
    if metric in ("brier", "neg_log_loss"):
        return "It needs scores that are probabilities."
    if not outcomes.having(None).any():
        return "Every row has weight 0."
    if not outcomes.selected.any() and any(w in metric for w in ("ratio", "p_rule", "precision")):
        return "Nobody is selected."
    if np.ptp(outcomes.scores) == 0 and metric in (
        "cvm",
        "soft_cvm",
        "standardised_mean_difference",
    ):
        return "Every row has the same score."
    if metric in ("auc", "balanced_accuracy", "f1"):
        return "It needs true labels of both kinds."
    return "Fewer than two groups have the rows that it compares."


def _in_own_units(row: Json, mirror: float | None) -> Json:
    """Return a group's row with its mean score on the table's own scale."""
    if mirror is None or row["mean_score"] is None:
        return row
    ends = row["mean_score_interval"]
    return row | {
        "mean_score": mirror - row["mean_score"],
        "mean_score_interval": ends and [mirror - end for end in reversed(ends)],
    }
