"""A model as one file that needs no fairtune."""

from importlib.util import find_spec
from pathlib import Path

from fairtune.errors import InputError, suggest
from fairtune.files import replacing
from fairtune.models.saved import SavedModel
from fairtune.serving.exporting.points import points_table

FORMATS = ("onnx", "points")


def export_model(model: SavedModel, path: Path, form: str) -> list[str]:
    """Write a model in one of ``FORMATS``, and return what its user must know."""
    if form not in FORMATS:
        raise InputError(f"There is no format {form!r}. {suggest(form, FORMATS)}")
    if model.schema.text:
        raise InputError(
            "A model that reads text can't be exported, because the file would not hold its "
            "encoder. Score with `fairtune predict`."
        )
    content, warnings = _onnx(model) if form == "onnx" else (points_table(model), [])
    with replacing(path) as stream:
        stream.write(content)
    return warnings


def _onnx(model: SavedModel) -> tuple[bytes, list[str]]:
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise InputError("The ONNX format needs two more packages: pip install 'fairtune[onnx]'")
    from fairtune.serving.exporting.checking import check_graph
    from fairtune.serving.exporting.whole import onnx_file, warnings_for

    content = onnx_file(model)
    check_graph(model, content)
    return content, warnings_for(model)
