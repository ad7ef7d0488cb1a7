"""Rows as bytes, so that they can travel through the storage. Nothing in them is executed.

Format 2 adds strata, cluster sizes, a reference group, estimated groups, payoffs and missing
labels. Rows that have none of these are written as format 1, so that their digest stays the same.
Format 3 adds the strata of ``within``, and only rows that have them are written in it.
Negated labels need no format of their own, since their schema has one.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from fairtune.data.dataset import Features, Rows
from fairtune.errors import FairtuneError
from fairtune.metrics.cluster_sizes import ClusterSizes
from fairtune.metrics.outcomes import Sensitive
from fairtune.metrics.strata import Strata
from fairtune.metrics.within import Within
from fairtune.tasks.registry import task_from_json, task_to_json
from fairtune.types import Json

FORMAT = 3
Arrays = dict[str, Any]


def _under(prefix: str, arrays: Mapping[str, Any]) -> Arrays:
    return {f"{prefix}.{key}": one for key, one in arrays.items() if isinstance(one, np.ndarray)}


def _within(prefix: str, arrays: Arrays) -> Arrays:
    places = ((*key.rpartition(".")[::2], array) for key, array in arrays.items())
    return {key: array for home, key, array in places if home == prefix}


def _is_first_format(rows: Rows) -> bool:
    added: list[object] = [rows.strata, rows.payoffs]
    for one in rows.sensitive:
        added += [one.reference, one.probabilities, one.cluster_sizes]
    return all(one is None for one in added) and not np.isnan(rows.labels).any()


def _described(one: Sensitive) -> Json:
    about = {"name": one.name, "groups": one.groups, "in_target": list(map(bool, one.in_target))}
    return about if one.reference is None else about | {"reference": int(one.reference)}


def pack_rows(rows: Rows) -> bytes:
    """Return ``rows`` as a safetensors file. Equal rows give equal bytes."""
    description: Json = {
        "format": 1 if _is_first_format(rows) else 2,
        **task_to_json(rows.task),
        "sensitive": list(map(_described, rows.sensitive)),
    }
    if rows.task.sign < 0:
        description["negated"] = True
    if stratifications := rows.sensitive[0].stratifications:
        description |= {
            "format": FORMAT,
            "stratifications": [[one.columns, one.names] for one in stratifications],
            "within": rows.sensitive[0].within_columns,
        }
    arrays: Arrays = {
        "numbers": rows.features.numbers,
        "codes": rows.features.codes,
        "images": rows.features.images,
        "tokens": rows.features.tokens,
        "labels": rows.labels,
        "weights": rows.weights,
        "clusters": rows.clusters,
        "incumbent": rows.incumbent,
        "payoffs": rows.payoffs,
    }
    for index, attribute in enumerate(rows.sensitive):
        arrays |= _under(f"sensitive.{index}", vars(attribute))
        for number, within in enumerate(attribute.stratifications):
            arrays |= _under(f"within.{index}.{number}", vars(within))
        if attribute.cluster_sizes is not None:
            arrays |= _under(f"cluster_sizes.{index}", vars(attribute.cluster_sizes))
    if rows.strata is not None:
        description["strata"] = rows.strata.attributes
        arrays |= _under("strata", vars(rows.strata))
    arrays["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
    return save({key: np.ascontiguousarray(a) for key, a in arrays.items() if a is not None})


def _attribute(description: Json, index: int, arrays: Arrays) -> Sensitive:
    about = description["sensitive"][index]
    sizes = _within(f"cluster_sizes.{index}", arrays)
    return Sensitive(
        name=about["name"],
        groups=tuple(about["groups"]),
        in_target=tuple(about["in_target"]),
        reference=about.get("reference"),
        cluster_sizes=ClusterSizes(**sizes) if sizes else None,
        stratifications=tuple(
            Within(tuple(columns), tuple(names), **_within(f"within.{index}.{number}", arrays))
            for number, (columns, names) in enumerate(description.get("stratifications", ()))
        ),
        within_columns=tuple(description.get("within", ())),
        **_within(f"sensitive.{index}", arrays),
    )


def unpack_rows(content: bytes) -> Rows:
    """Return the rows that ``pack_rows`` packed."""
    try:
        arrays = load(bytes(content))
        description = json.loads(arrays["description"].tobytes())
        if description["format"] > FORMAT:
            raise FairtuneError("The study's rows were stored by a newer fairtune. Upgrade it.")
        strata = _within("strata", arrays)
        return Rows(
            task_from_json(description, "lower" if description.get("negated") else "higher"),
            Features(
                arrays["numbers"], arrays["codes"], arrays.get("images"), arrays.get("tokens")
            ),
            arrays["labels"],
            tuple(_attribute(description, i, arrays) for i in range(len(description["sensitive"]))),
            arrays.get("weights"),
            arrays.get("clusters"),
            arrays.get("incumbent"),
            Strata(attributes=tuple(description["strata"]), **strata) if strata else None,
            arrays.get("payoffs"),
        )
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise FairtuneError(
            "The study's stored rows are damaged. Delete the study and submit it again."
        ) from error
