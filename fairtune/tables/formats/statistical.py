"""The files of Stata, SAS and SPSS."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fairtune import size_limits
from fairtune.errors import InputError
from fairtune.results.data import FileForm
from fairtune.tables.cells import joined, series_cells
from fairtune.tables.formats.raw import Block, Request

if TYPE_CHECKING:
    import pandas as pd


def _pyreadstat(path: Path) -> Any:
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f"Reading {path} needs pyreadstat. Run `pip install 'fairtune[readstat]'`, or save the "
            "table as CSV."
        ) from None
    return pyreadstat


def _stata(path: Path, encoding: str | None, labels: bool) -> pd.DataFrame:
    import pandas as pd

    try:
        return pd.read_stata(path, compression=None, convert_categoricals=labels)
    except ValueError as error:
        if "not unique" not in str(error):
            raise
    # Surveys often give several codes one label, which pandas refuses.
    return pd.DataFrame(_pyreadstat(path).read_dta(path, apply_value_formats=True)[0])


def _sas(path: Path, encoding: str | None, labels: bool) -> pd.DataFrame:
    import pandas as pd

    return pd.read_sas(path, format="sas7bdat", encoding=encoding or "infer", compression=None)


def _sas_transport(path: Path, encoding: str | None, labels: bool) -> Any:
    return _pyreadstat(path).read_xport(path, encoding=encoding)[0]  # pandas reads 0 as 5e-79


def _spss(path: Path, encoding: str | None, labels: bool) -> Any:
    return _pyreadstat(path).read_sav(path, encoding=encoding, apply_value_formats=labels)[0]


_READERS: dict[str, Callable[[Path, str | None, bool], pd.DataFrame]] = {
    "dta": _stata,
    "sas7bdat": _sas,
    "xpt": _sas_transport,
    "sav": _spss,
}


def _shape(form: str, path: Path, encoding: str | None) -> tuple[int, int]:
    """Return the rows and columns that a file's header states. A SAS transport file states none."""
    import pandas as pd

    reader: Any
    if form == "dta":
        with pd.read_stata(path, compression=None, iterator=True) as reader:
            columns = len(reader.variable_labels())
            return reader._nobs, columns
    if form == "sas7bdat":
        with pd.read_sas(path, format="sas7bdat", compression=None, iterator=True) as reader:
            return reader.row_count, reader.column_count
    if form == "sav":
        about = _pyreadstat(path).read_sav(path, encoding=encoding, metadataonly=True)[1]
        return about.number_rows or 0, about.number_columns
    return 0, 0


def _frame(form: str, path: Path, encoding: str | None) -> pd.DataFrame:
    from fairtune.tables.formats.value_labels import with_labels

    size_limits.enforce_shape(*_shape(form, path, encoding), str(path))
    frame = _READERS[form](path, encoding, True)
    labelled = frame.select_dtypes("category")
    if mixed := [
        name for name, one in labelled.items() if one.cat.categories.inferred_type != "string"
    ]:
        numbers = _READERS[form](path, encoding, False)
        for name in mixed:
            frame[name] = with_labels(numbers[name], frame[name])
    return frame


def read_blocks(form: str, path: Path, request: Request) -> Iterator[Block]:
    """Read a file of this ``form``, which is its usual suffix, as one block."""
    size = path.stat().st_size
    size_limits.enforce_size(size, size, str(path))
    try:
        frame = _frame(form, path, request.options.encoding)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the readers let out whatever their parsing raises
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{path} is a .{form} file that can't be read ({cause}). Copy it again, or save it as "
            "CSV."
        ) from error
    cells = [joined([series_cells(column)]).combine_chunks() for _, column in frame.items()]
    names = list(map(str, frame.columns))
    yield Block(names, cells, np.arange(len(frame)) + 1, FileForm(format=form))
