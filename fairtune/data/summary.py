"""What a result records of a table's groups."""

from itertools import compress
from typing import Any, TypeVar

import numpy as np

from fairtune.data.dataset import PARTS, Rows
from fairtune.data.groups import group_sizes
from fairtune.data.splits import Split
from fairtune.metrics.outcomes import Sensitive
from fairtune.results.data import PartSizes

Figure = TypeVar("Figure")


def by_group(attribute: Sensitive, figures: list[Figure]) -> dict[str, Figure]:
    return dict(zip(attribute.groups, figures, strict=True))


def _part_sizes(attribute: Sensitive, split: Split) -> list[PartSizes]:
    sizes = np.column_stack([group_sizes(attribute.take(split.marks(part))) for part in PARTS])
    return [PartSizes(**dict(zip(PARTS, row, strict=True))) for row in sizes.tolist()]


def describe_groups(rows: Rows, split: Split) -> dict[str, Any]:
    """Return the fields of a ``DataSummary`` that are about the groups of a whole table."""
    sensitive = rows.sensitive
    targeted = [one for one in sensitive if one.targeted]
    return {
        "groups": {one.name: by_group(one, group_sizes(one).tolist()) for one in sensitive},
        "unknown": {one.name: int((one.codes < 0).sum()) for one in sensitive},
        "targeted": [one.name for one in targeted],
        "left_out": {
            one.name: list(compress(one.groups, np.logical_not(one.in_target)))
            for one in targeted
            if not all(one.in_target)
        },
        "continuous": [one.name for one in sensitive if one.values is not None],
        "group_parts": {one.name: by_group(one, _part_sizes(one, split)) for one in targeted},
    }
