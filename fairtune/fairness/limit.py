"""A limit on a metric, and the figures of a metric that is given by name."""

from dataclasses import dataclass, replace

import numpy as np

from fairtune.fairness.base import FairnessMetric
from fairtune.fairness.registry import find_metric
from fairtune.metrics.cohorts import worst
from fairtune.metrics.dependence import dependence
from fairtune.metrics.outcomes import Outcomes


@dataclass(frozen=True)
class Limit:
    """A limit on a metric.

    Args:
        metric: Its name, such as ``dp_gap``.
        limit: A floor for ``impact_ratio`` and a ceiling for the other metrics.
        confidence: How sure the test must be.
        trust_probabilities: Whether estimated groups may decide the test where none is recorded.
    """

    metric: str
    limit: float
    confidence: float = 0.95
    trust_probabilities: bool = False

    @property
    def kind(self) -> FairnessMetric:
        return find_metric(self.metric)

    @property
    def allowed_gap(self) -> float:
        """The limit on the scale where 0 is parity."""
        return self.gap(self.limit)

    def gap(self, value: float) -> float:
        return self.kind.gap(value)

    def allows(self, value: float | None) -> bool:
        """Tell whether ``value`` is within the limit. An undefined figure never is."""
        return value is not None and self.kind.allows(value, self.limit)


def target_value(metric: str, outcomes: Outcomes) -> float | None:
    """Return ``metric`` for the worst targeted attribute of ``outcomes``.

    It is undefined when some attribute has fewer than two groups with rows.
    """
    kind = find_metric(metric)
    return kind.value(kind.cohorts(outcomes))


def cvm(outcomes: Outcomes, metric: str | None = None) -> float | None:
    """Return the largest ξ of ``outcomes``, within the labels that ``metric`` looks at.

    For estimated groups it is that of one draw, which can guide a search but understates the truth.
    """
    outcomes = replace(outcomes, sensitive=tuple(one.as_drawn() for one in outcomes.sensitive))
    return worst(map(dependence, find_metric(metric or "cvm").cohorts(outcomes)))


def signed_gaps(metric: str, outcomes: Outcomes) -> list[float]:
    """Return each group's selection rate less the rate of all the groups compared with it.

    The order is attribute, label, group. The length depends only on ``metric`` and the targeted
    attributes of ``outcomes``: a group without rows, or outside the target, gives 0.
    """
    gaps: list[float] = []
    for cohort in find_metric(metric).cohorts(outcomes):
        signed = np.zeros(len(cohort.attribute.groups))
        if cohort.comparable:
            signed[cohort.groups] = cohort.rates - np.average(
                cohort.rates, weights=cohort.members.totals
            )
        gaps += signed.tolist()
    return gaps
