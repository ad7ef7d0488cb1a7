"""Cutting a table's rows into its three parts, each weighted so that it describes the table."""

from dataclasses import replace

import numpy as np

from fairtune.data.dataset import PARTS, Rows
from fairtune.data.splits import Split
from fairtune.metrics.cluster_sizes import ClusterSizes
from fairtune.metrics.strata import Strata
from fairtune.types import Bools, Floats

#: Strata serve while those that a part lacks hold no more than this of any group in the target.
_UNSEEN = 0.002


def with_cluster_sizes(rows: Rows) -> Rows:
    """Tell each attribute how large the whole table's clusters are, or how heavy its rows."""
    if rows.clusters is None and rows.weights is None:
        return rows
    clusters = np.arange(len(rows)) if rows.clusters is None else rows.clusters
    sized = (
        replace(
            one,
            cluster_sizes=ClusterSizes.of(
                one.codes, len(one.groups), clusters, rows.labels, rows.weights
            ),
        )
        for one in rows.sensitive
    )
    return replace(rows, sensitive=tuple(sized))


def strata_of(rows: Rows, split: Split) -> Strata | None:
    """Return the strata of a table that was split at random, unless they are too fine for it."""
    strata = Strata.of(rows.sensitive, rows.labels, rows.task, rows.weights)
    weights = rows.row_weights()
    for part in ("validation", "holdout"):
        seen = np.bincount(strata.codes, weights * split.marks(part), len(strata)) > 0
        for codes in (one.target_codes() + 1 for one in rows.sensitive):
            unseen = np.bincount(codes, weights * ~seen[strata.codes])
            if (unseen > _UNSEEN * np.bincount(codes, weights))[1:].any():
                return None
    return strata.holding_out(split.marks("holdout") & (weights > 0))


def _standing_for(rows: Rows, split: Split, chosen: Bools) -> Floats | None:
    """Return the weights of the ``chosen`` rows, which undo the unequal shares of a plan."""
    if split.tiers is None:
        return None if rows.weights is None else rows.weights[chosen]
    tiers = split.tiers[chosen]
    factors = np.bincount(split.tiers)[tiers] / np.bincount(tiers)[tiers]
    return np.asarray(rows.row_weights()[chosen] * factors / factors.mean())


def cut(rows: Rows, split: Split, strata: Strata | None) -> dict[str, Rows]:
    """Return each part by its name. Only the parts that judge a model get the ``strata``."""
    parts = {}
    for name in PARTS:
        chosen = split.marks(name)
        part = rows.take(chosen)
        if strata is None or name == "train":
            part = replace(part, weights=_standing_for(rows, split, chosen))
        else:
            own = strata.take(chosen)
            part = replace(part, weights=own.standing_for(part.weights), strata=own)
        if part.clusters is not None:
            part = replace(part, clusters=np.unique(part.clusters, return_inverse=True)[1])
        parts[name] = part
    return parts
