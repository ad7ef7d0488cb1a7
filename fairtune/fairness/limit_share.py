"""The one figure by which a model is placed when there are several limits."""

from typing import NoReturn

from fairtune.fairness.base import FairnessMetric


class LimitShareMetric(FairnessMetric):
    """It has words and a scale, and is made from the limits' own figures by ``Limit.joined``."""

    def _of_no_cohort(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("Several limits are measured one by one, each on its own cohorts.")

    gap_within = overall_gap = bounds = overall_bounds = bounds_at_parity = _of_no_cohort


LIMIT_SHARE = LimitShareMetric(
    name="limit_share",
    title="Worst gap, as a share of what its limit allows",
    noun="worst share of a limit",
    short="share of limit",
    meaning="the largest of the limits' gaps, each divided by the gap that its limit allows; up to "
    "100%, all are met",
    unit="decimal",
    of_decisions=False,
)
