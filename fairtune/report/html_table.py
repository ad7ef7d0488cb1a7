"""Tables of figures. On a phone, each row of a wide one becomes a small labelled grid."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from fairtune.report.page import macro


@dataclass(frozen=True)
class Cell:
    text: str
    #: In small type under the text, such as an interval.
    below: str = ""
    #: Sets the cell off with a sign as well as a colour.
    flagged: bool = False

    def __str__(self) -> str:
        """For the terminal."""
        return f"{self.text} ({self.below})" if self.below else self.text


@dataclass(frozen=True)
class Row:
    cells: Sequence[Cell | str]
    chosen: bool = False
    #: A sentence across the table, under the row.
    remark: str = ""


@dataclass(frozen=True)
class Table:
    """Put it in a template as ``{{ table }}``. The first cell of a row is its heading."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Row]
    note: str = ""
    #: How many columns hold words, and not figures.
    left: int = 1

    def __html__(self) -> Markup:
        return macro("macros.html", "table", self)
