"""Model folders of earlier formats."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fairtune.results.study import StudyResult
from fairtune.types import Json


def upgraded_trees(index: Json, nodes: Iterable[Json]) -> Json:
    """Return the content of a ``trees.json``, whose boosters have these ``nodes``.

    A model of format 1 is the mean of its boosters, and stores no typical values.
    """
    count = len(index["boosters"])
    typical = index["typical"] if "typical" in index else _typical_values(nodes)
    return {"weights": [1 / count for _ in range(count)], **index, "typical": typical}


def _typical_values(nodes: Iterable[Json]) -> dict[int, float]:
    """Return a value that scores like the median, for each number that was never blank.

    It is the value that goes the same way as the most training rows, over all of the column's
    splits. At a tree's root, the median does that.
    """
    splits = defaultdict(list)
    for node in nodes:
        if node.get("decision_type") == "<=" and node["missing_type"] == "None":
            children = node["left_child"], node["right_child"]
            left, right = (one.get("internal_count", one.get("leaf_count")) for one in children)
            splits[node["split_feature"]].append((node["threshold"], left, right))
    typical = {}
    for column, found in splits.items():
        cuts, left, right = np.array(found, float).T
        edges = np.unique(cuts)
        beyond = max(1.0, float(np.abs(edges).max()) / 100)
        values = np.concatenate(
            [edges[:1] - beyond, (edges[1:] + edges[:-1]) / 2, edges[-1:] + beyond]
        )
        alike = np.where(values[:, None] <= cuts, left, right).sum(axis=1)
        typical[column] = float(np.float32(values[alike.argmax()]))
    return typical


def profile_from_result(folder: Path, fingerprint: str) -> tuple[Json, list[Json]] | None:
    """Return the settings and the attributes that a model of format 1 did not keep in a profile.

    They come from its study's ``result.json``, if that lies in the model's folder or beside it.
    """
    for place in (folder, folder.resolve().parent):
        try:
            result = StudyResult.from_json(json.loads((place / "result.json").read_bytes()))
        except (OSError, ValueError):
            continue
        if result.selected and result.selected.fingerprint == fingerprint:
            data, attributes = result.data, []
            for name, groups in data.groups.items():
                left_out = data.left_out.get(name, []) if name in data.targeted else groups
                in_target = [group not in left_out for group in groups]
                attributes.append({"name": name, "groups": list(groups), "in_target": in_target})
            return result.record.settings, attributes
    return None


def cautions_in_result(fingerprint: str, path: Path) -> list[Json]:
    """Return the cautions of a model of release 0.2, from a ``result.json`` that is about it."""
    try:
        result = json.loads(path.read_bytes())
        return list(result["cautions"]) if result["selected"]["fingerprint"] == fingerprint else []
    except (OSError, ValueError, KeyError, TypeError):
        return []
