"""Rows as bytes, so that they can travel through the storage. Nothing in them is executed."""

import json
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from fairtune.data.dataset import Features, Rows
from fairtune.errors import FairtuneError
from fairtune.metrics.outcomes import Sensitive

FORMAT = 1


def pack_rows(rows: Rows) -> bytes:
    """Return ``rows`` as a safetensors file. Equal rows give equal bytes."""
    description = {
        "format": FORMAT,
        "task": rows.task,
        "sensitive": [
            {"name": one.name, "groups": one.groups, "in_target": list(map(bool, one.in_target))}
            for one in rows.sensitive
        ],
    }
    arrays: dict[str, Any] = {
        "description": np.frombuffer(json.dumps(description).encode(), np.uint8),
        "numbers": rows.features.numbers,
        "codes": rows.features.codes,
        "images": rows.features.images,
        "labels": rows.labels,
        "weights": rows.weights,
        "clusters": rows.clusters,
        "incumbent": rows.incumbent,
    }
    for index, attribute in enumerate(rows.sensitive):
        arrays[f"sensitive.{index}.codes"] = attribute.codes
        arrays[f"sensitive.{index}.values"] = attribute.values
    return save({key: np.ascontiguousarray(a) for key, a in arrays.items() if a is not None})


def unpack_rows(content: bytes) -> Rows:
    """Return the rows that ``pack_rows`` packed."""
    try:
        arrays = load(bytes(content))
        description = json.loads(arrays["description"].tobytes())
        if description["format"] > FORMAT:
            raise FairtuneError("The study's rows were stored by a newer fairtune. Upgrade it.")
        sensitive = tuple(
            Sensitive(
                one["name"],
                tuple(one["groups"]),
                arrays[f"sensitive.{index}.codes"],
                tuple(one["in_target"]),
                arrays.get(f"sensitive.{index}.values"),
            )
            for index, one in enumerate(description["sensitive"])
        )
        return Rows(
            description["task"],
            Features(arrays["numbers"], arrays["codes"], arrays.get("images")),
            arrays["labels"],
            sensitive,
            arrays.get("weights"),
            arrays.get("clusters"),
            arrays.get("incumbent"),
        )
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise FairtuneError(
            "The study's stored rows are damaged. Delete the study and submit it again."
        ) from error
