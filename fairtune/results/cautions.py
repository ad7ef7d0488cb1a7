"""What a reader must know before relying on a verdict: ``cautions`` in the JSON."""

from typing import Literal

from fairtune.results.record import Record

#: A model that keeps less than this share of the baseline's gain over a constant is of little use.
LITTLE_GAIN = 1 / 3

CautionKind = Literal[
    "useless_model",
    "leak",
    "copied_rows",
    "incumbent_saw_rows",
    "holdout_reused",
    "cut_short",
    "better_earlier",
    "not_streamed",
    "reversed_effect",
    "miscalibrated",
    "estimated_groups",
    "excluded_group",
    "empty_group",
    "small_group",
    "unknown_group",
    "unlabelled_rows",
    "pooled_miss",
    "strata_disagree",
    "few_compared",
]


class Caution(Record):
    kind: CautionKind
    message: str
