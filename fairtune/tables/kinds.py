"""Whether a column holds numbers, dates or categories."""

from typing import Literal

from fairtune.spec.table import TableOptions
from fairtune.tables import text
from fairtune.tables.column import Column
from fairtune.tables.dates import parse_dates, read_dates
from fairtune.tables.numbers import parse_numbers, read_numbers
from fairtune.types import Bools, Floats

Kind = Literal["number", "date", "category"]

#: A column with more distinct numbers than this is hardly a scale such as "1", "2", "3 or more".
_FEW = 10
#: Digits with letters, such as V57.1 or 0001F. So many different ones are no slips.
_CODE, _CODES = r"^([A-Za-z]{1,3}-?\d[\dA-Za-z.]*|\d+[A-Z][\dA-Z]*)$", 3
#: What looks so, and is a number with a unit or a currency, or with the letter O for a zero.
_AMOUNT = r"^(\d{1,3}[KMB]|[\dO]+|\d+[A-Z]{2,}|(USD|EUR|GBP|CHF|Rs)[\d.]+)$"


def _is_mainly(column: Column, fits: Bools) -> bool:
    """Tell whether the values that do not fit are strays, and not a column's own categories."""
    strays = ~fits & ~column.blank
    rows, stray_rows = int(column.counts[fits].sum()), int(column.counts[strays].sum())
    if not rows or not stray_rows:
        return rows > 0
    if stray_rows < 0.05 * (rows + stray_rows) or stray_rows <= 2 < rows:
        return True
    return bool(fits.sum() > _FEW and strays.sum() <= min(5, fits.sum() / _FEW))


def _has_lettered_codes(column: Column, fits: Bools) -> bool:
    """Tell whether the values that are no numbers are codes, as V57 and E909 are beside 428.

    A slip of the keyboard has letters and digits too, but it does not recur in several forms.
    """
    if not (strays := ~fits & ~column.blank).any():
        return False
    coded = strays & text.matches(column.texts, _CODE) & ~text.matches(column.texts, _AMOUNT)
    is_most = 2 * column.counts[coded].sum() > column.counts[strays].sum()
    return bool(is_most and (coded.sum() >= _CODES or column.counts[coded].sum() >= _FEW))


def kind_of(column: Column, options: TableOptions) -> Kind:
    """Return what most of a column is. Parsing it as that then refuses the strays."""
    for decimal in {options.decimal, None}:
        if _is_mainly(column, fits := read_numbers(column, decimal).fits):
            return "category" if _has_lettered_codes(column, fits) else "number"
    if _is_mainly(column, read_dates(column.values)[0].fits):
        return "date"
    return "category"


def warn_of_numbers_as_categories(column: Column) -> None:
    """Say so if a column that is read as categories looks much like numbers."""
    numbers = read_numbers(column).fits
    with_unit = text.matches(column.texts, r"^-?[\d.,]+ ?[^\d\s]{1,8}$")
    if with_unit.sum() > 2 * _FEW:  # a pattern with all letters is slow to compile
        with_unit = with_unit & text.matches(column.texts, r"^-?[\d.,]+ ?\pL+$")
    alike = numbers | with_unit if with_unit.sum() > 2 * _FEW else numbers
    if column.counts[alike].sum() > column.counts.sum() / 2:
        place = column.source.where(int(column.positions[column.rows_with(~numbers).argmax()]))
        words = text.listing(column.quotable(~numbers), 3) or f"other values ({place})"
        column.source.warn(
            f"{column.name!r} is read as categories, since beside numbers it holds "
            f"{words}. List it in `categorical` if that is right; if not, "
            "correct or `recode` those values."
        )


def parse_ordered(column: Column, options: TableOptions) -> Floats:
    """Return a column of numbers or of dates as float64."""
    if kind_of(column, options) == "date":
        return parse_dates(column, options.date_order)
    return parse_numbers(column, options.decimal)
