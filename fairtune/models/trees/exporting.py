"""A forest's margin in ONNX.

The tree ensemble that every runtime has works in float32, and this is exact all the same. The
features are float32, so a threshold that is rounded down divides them as before. Each leaf is
split into a multiple of one step, so coarse that float32 holds any sum of them, and a tiny rest.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fairtune.models.graph import DOUBLE, FLOAT, ML, Encoded, Graph
from fairtune.models.trees.forest import Forest, nodes, roots
from fairtune.types import Json

_FLOAT32_BITS = 23
#: LightGBM takes a number for 0 if it is no further from it than this, on either side.
_ZERO = np.float32(1e-35)


def _rounded_down(threshold: float) -> float:
    """Return the largest float32 that LightGBM sends to the left of a threshold."""
    if abs(threshold) <= float(_ZERO):
        return float(_ZERO if threshold >= 0 else np.nextafter(-_ZERO, np.float32(-np.inf)))
    nearest = np.float32(min(threshold, float(np.finfo(np.float32).max)))
    below = np.nextafter(nearest, np.float32(-np.inf))
    return float(nearest if float(nearest) <= threshold else below)


def _tests(node: Json) -> list[tuple[str, float, bool]]:
    """Return the mode, value and way of a blank for the tests of which any sends a row left."""
    if "split_feature" not in node:
        return [("LEAF", 0.0, False)]
    if node["decision_type"] == "==":
        codes, blank = str(node["threshold"]).split("||"), node.get("blank_is_listed", False)
        return [("BRANCH_EQ", float(code), blank) for code in codes]
    knows_blanks = node["missing_type"] == "NaN"
    blank_goes_left = node["default_left"] if knows_blanks else node["threshold"] >= 0
    return [("BRANCH_LEQ", _rounded_down(node["threshold"]), blank_goes_left)]


def _add_tree(lists: dict[str, list[Any]], tree: int, root: Json) -> list[tuple[int, float]]:
    """Add a tree's nodes to the operator's lists, and return each leaf's node and value."""
    places, size = {}, 0
    for node in nodes(root):
        places[id(node)], size = size, size + len(_tests(node))
    leaves = []
    for node in nodes(root):
        for place, (mode, value, blank) in enumerate(_tests(node), places[id(node)]):
            is_leaf = mode == "LEAF"
            entry = {
                "treeids": tree,
                "nodeids": place,
                "modes": mode,
                "featureids": node.get("split_feature", 0),
                "values": value,
                "missing_value_tracks_true": int(blank),
                "truenodeids": 0 if is_leaf else places[id(node["left_child"])],
                # The next test of this split, or else its right child.
                "falsenodeids": 0 if is_leaf else place + 1,
            }
            for key, item in entry.items():
                lists[f"nodes_{key}"].append(item)
            if is_leaf:
                leaves.append((place, node["leaf_value"]))
    return leaves


def forest_margin(graph: Graph, forest: Forest, features: Encoded) -> str:
    pairs = zip(forest.weights, forest.boosters, strict=True)
    weighted = [(weight, root) for weight, booster in pairs for root in roots(booster)]
    return trees_margin(graph, weighted, forest.typical, forest.offset, features)


def trees_margin(
    graph: Graph,
    weighted: Sequence[tuple[float, Json]],
    typical: Mapping[int, float],
    offset: float,
    features: Encoded,
) -> str:
    """Return ``offset`` plus a weighted sum of trees, which are in LightGBM's form."""
    lists: dict[str, list[Any]] = defaultdict(list)
    leaves: list[tuple[int, int, float]] = []
    reach = 1e-9
    for tree, (weight, root) in enumerate(weighted):
        own = _add_tree(lists, tree, root)
        leaves += [(tree, place, weight * value) for place, value in own]
        reach += max(abs(weight * value) for _, value in own)
    trees, places, values = map(np.array, zip(*leaves, strict=True))
    step = 2.0 ** (np.ceil(np.log2(reach)) - _FLOAT32_BITS)
    coarse = np.round(values / step) * step

    codes = (graph.op("Cast", value, to=DOUBLE) for value in features.codes)
    codes = (graph.op("Where", graph.op("Less", value, 0.0), np.nan, value) for value in codes)
    filled = (
        graph.filled(value, float(typical[column])) if column in typical else value
        for column, value in enumerate((*features.numbers, *codes))
    )
    columns = [graph.op("Cast", value, to=FLOAT) for value in filled]
    parts = graph.op(
        "TreeEnsembleRegressor",
        graph.op("Concat", *columns, axis=1),
        output=None,
        domain=ML,
        n_targets=2,
        target_treeids=trees.repeat(2).tolist(),
        target_nodeids=places.repeat(2).tolist(),
        target_ids=[0, 1] * len(leaves),
        target_weights=np.column_stack([coarse, values - coarse]).ravel().tolist(),
        **lists,
    )
    total = graph.op("MatMul", graph.op("Cast", parts, to=DOUBLE), np.ones((2, 1)))
    return graph.op("Add", total, float(offset))
