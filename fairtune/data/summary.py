"""What ``Dataset.summary`` says of the labels and the groups."""

from collections.abc import Sequence

from fairtune.data.groups import group_sizes
from fairtune.data.labels import Labels
from fairtune.data.schema import Schema
from fairtune.metrics.outcomes import Sensitive
from fairtune.spec import StudySpec
from fairtune.tables import text
from fairtune.types import Json

#: Below this share of the rarer label, one decision for everyone is already very accurate.
RARE = 0.1
_MOST_LABELS = 50


def describe_labels(spec: StudySpec, labels: Labels) -> Json | None:
    """Return the labels on each side, and warn of what a user may not expect of them."""
    if spec.task == "regression":
        return None
    favourable, other = labels.sides()
    source, share = labels.column.source, float(labels.values.mean())
    if isinstance(spec.data.favourable, list) and len(other) > 1:
        source.warn(
            f"The target has more than two labels. Favourable: {text.listing(favourable)}. "
            f"All others count as one: {text.listing(other)}."
        )
    has_rule = spec.model.selection_rate is not None or spec.model.threshold is not None
    if min(share, 1 - share) < RARE and not has_rule:
        source.warn(
            f"One label is rare: {share:.1%} of the rows are favourable. A threshold of "
            "0.5 may then give everyone the same decision, which meets any limit. Under [model], "
            f'set utility = "auc" and a selection_rate, such as {usual_rate(share)}.'
        )
    return {
        "favourable": favourable[:_MOST_LABELS],
        "other": other[:_MOST_LABELS],
        "distinct": {"favourable": len(favourable), "other": len(other)},
        "favourable_rows": int(labels.values.sum()),
    }


def usual_rate(share: float) -> float:
    """Return the selection rate that selects about as many rows as are favourable."""
    return min(max(round(share, 3), 0.001), 0.999)


def describe_features(schema: Schema, order: Sequence[str]) -> Json:
    kinds = dict.fromkeys(schema.columns, "image")
    kinds |= dict.fromkeys(schema.numeric, "numeric") | dict.fromkeys(
        schema.categorical, "categorical"
    )
    features = {name: kinds[name] for name in order if name in kinds}
    return {"features": features, "dates": list(schema.dates)}


def describe_groups(sensitive: Sequence[Sensitive]) -> Json:
    return {
        "groups": {
            one.name: dict(zip(one.groups, group_sizes(one).tolist(), strict=True))
            for one in sensitive
        },
        "unknown": {one.name: int((one.codes < 0).sum()) for one in sensitive},
        "targeted": [one.name for one in sensitive if one.targeted],
        "left_out": {
            one.name: [
                group for group, kept in zip(one.groups, one.in_target, strict=True) if not kept
            ]
            for one in sensitive
            if one.targeted and not all(one.in_target)
        },
        "continuous": [one.name for one in sensitive if one.values is not None],
    }
