"""Running an exported graph against its model, on made-up rows that reach all of its parts."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from fairtune.errors import FairtuneError
from fairtune.models.saved import SavedModel
from fairtune.serving.exporting.inputs import (
    OUTPUTS,
    input_names,
    read_as_predict,
    special_numbers,
    spellings,
)
from fairtune.serving.split_points import split_points
from fairtune.types import Floats

_ROWS = 2000
#: The share of a column's cells that are blank, unseen or otherwise special.
_ODD = 0.1
_UNSEEN = "never seen in training"


def _rows(model: SavedModel) -> dict[str, NDArray[Any]]:
    schema, random, columns = model.schema, np.random.default_rng(0), {}

    def mixed(usual: NDArray[Any], odd: NDArray[Any]) -> NDArray[Any]:
        is_odd = random.random(_ROWS) < _ODD
        return np.where(is_odd, random.choice(odd, _ROWS), random.choice(usual, _ROWS))

    for name, marks in zip(schema.numeric, split_points(model), strict=True):
        between = (marks[1:].astype(float) + marks[:-1]) / 2
        odd = [np.nan, np.nan, 0, np.inf, -1e30, *special_numbers(schema, name)]
        odd += schema.special[name].codes if name in schema.special else ()
        columns[name] = mixed(np.concatenate([marks, between]), np.array(odd))
    for name, places in schema.vector_places.items():
        columns[name] = np.column_stack([columns.pop(one) for one in schema.numeric[places]])
    for name in schema.own_categories:
        odd_texts = np.array(["", _UNSEEN], object)
        columns[name] = mixed(np.array(spellings(schema, name), object), odd_texts)
    return columns


def check_graph(model: SavedModel, content: bytes) -> None:
    """Raise an error unless ONNX Runtime gives the model's own scores and decisions."""
    onnx.checker.check_model(content)
    rows, names = _rows(model), input_names(model.schema)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    scores, selected = session.run(
        OUTPUTS, {names[c]: cells.reshape(_ROWS, -1) for c, cells in rows.items()}
    )
    # Unseen counts as blank. Left in, it would stop `predict` from reading 1 as yes in its column.
    rows |= {c: np.where(rows[c] == _UNSEEN, "", rows[c]) for c in model.schema.own_categories}
    features = read_as_predict(
        model.schema, {c: list(v) if v.ndim > 1 else v for c, v in rows.items()}
    )
    expected = model.scores(features)
    scores = model.shown(scores)  # turned back, to be held against the threshold
    unit: Floats | float = 1.0 if model.schema.task.is_classification else abs(model.link.scale)
    if model.schema.task.is_multiplicative:
        unit *= np.abs(expected)
    close = np.isclose(scores, expected, rtol=1e-9, atol=model.kind.export_tolerance * unit)
    if wrong := int((~close | (selected != model.selected(features, scores))).sum()):
        raise FairtuneError(
            f"In ONNX Runtime {onnxruntime.__version__}, the export differs from the model in "
            f"{wrong:,} of {_ROWS:,} test rows, so it was not written. Try another version of "
            "onnxruntime, or score with `fairtune predict`."
        )
