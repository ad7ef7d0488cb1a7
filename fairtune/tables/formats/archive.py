"""Zip archives that hold one table of text."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from fairtune.errors import InputError
from fairtune.tables import text

MAGIC = b"PK\x03\x04"
#: Folders, what a Mac adds, and what usually comes with a table.
_NO_TABLE = re.compile(
    r"/$|(^|/)(\.|__MACOSX/)|(^|/)(readme[^/]*|licen[cs]e(\.txt)?)$"
    r"|\.(pdf|md|docx?|html?|names)$",
    re.I,
)


def is_zip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(MAGIC)) == MAGIC


def is_workbook(path: Path) -> bool:
    """Tell an xlsx file from other archives. A damaged one is known by its name."""
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.startswith("xl/") for name in archive.namelist())
    except zipfile.BadZipFile:
        return path.suffix.lower() != ".zip"


@contextmanager
def open_table(path: Path) -> Iterator[BinaryIO]:
    with zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if not _NO_TABLE.search(entry.filename)]
        if len(entries) != 1:
            held = text.listing([entry.filename for entry in entries]) or "no table"
            raise InputError(f"{path} holds {held}. Unpack it, and name the table's file.")
        if entries[0].flag_bits & 1:
            raise InputError(f"{path} needs a password. Unpack it, and name the table's file.")
        if re.search(
            r"\.(xlsx?|parquet|feather|dta|z?sav|sas7bdat|xpt|gz|zip)$", entries[0].filename
        ):
            raise InputError(f"{path} holds {entries[0].filename!r}. Unpack it, and name that.")
        with archive.open(entries[0]) as stream:
            yield cast(BinaryIO, stream)
