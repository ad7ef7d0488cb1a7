"""When two cells say the same thing. Every function works on a whole Arrow array at once."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtune.types import Bools, Ints

Arrow: TypeAlias = Any

#: What programs write for "no value". In a column of numbers or dates these are missing; among
#: categories they are read as names, since "NA" may be North America.
BLANKS = (
    *("na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "\\n"),
    *("?", "-", "--", "–", "—", "."),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
#: Those of them that pandas reads as an empty cell, even among categories.
_LOST = frozenset(("na", "n/a", "nan", "<na>", "null", "none", "#n/a"))
#: A number's whole part with thousands separators, by decimal mark. Lakhs are grouped in twos.
GROUPED = {
    ".": r"[1-9]\d{0,2}(?:[, '’]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}",
    ",": r"[1-9]\d{0,2}(?:[. '’]\d{3})+",
}
#: Digits with letters or a second point, and no space: 4.B, V57 or 4.1.2.
_CODE = r"^(?:\pL{1,4}[.-]?\d[\w.-]*|\d[\d.-]*\pL[\w.-]*|\d+\.\d{1,2}\.[\d.]+)$"
_PLAIN_NUMBER = r"^(?:-?\d*\.?\d*|[\d.]+[eE][+-]?\d+)$"
_BLANKS = pa.array(BLANKS)
_INVISIBLE = re.compile("[\x00\u200b\u200e\u200f\u2060\ufeff]")
#: The keys of the ways to write no and yes, in turns.
ANSWERS = ("0", "1", "false", "true", "no", "yes", "n", "y", "f", "t")


def strings(texts: Iterable[str]) -> Arrow:
    return pa.array(list(texts), pa.string())


def matches(texts: Arrow, pattern: str) -> Bools:
    """Tell which of ``texts`` hold the regular expression."""
    return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False))


def among(texts: Arrow, others: Arrow) -> Bools:
    return np.asarray(pc.is_in(texts, value_set=others))


def index_in(texts: Arrow, others: Arrow) -> Ints:
    """Return where each of ``texts`` is in ``others``, or -1."""
    return np.asarray(pc.index_in(texts, value_set=others).fill_null(-1))


def replace(texts: Arrow, pattern: str, replacement: str) -> Arrow:
    return pc.replace_substring_regex(texts, pattern, replacement)


def rewrite(texts: Arrow, chosen: Bools, change: Callable[[Arrow], Arrow]) -> Arrow:
    """Return ``texts`` with ``change`` applied to the chosen ones, which are usually few."""
    if not chosen.any():
        return texts
    return pc.replace_with_mask(texts, pa.array(chosen), change(texts.filter(chosen)))


def _each(change: Callable[[str], str]) -> Callable[[Arrow], Arrow]:
    return lambda texts: strings(map(change, texts.to_pylist()))


def tidy_one(text: str) -> str:
    """Return ``text`` without stray spaces and invisible characters, with accents composed."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def tidy(texts: Arrow) -> Arrow:
    texts = pc.ascii_trim_whitespace(texts)
    untidy = pc.or_(pc.invert(pc.ascii_is_printable(texts)), pc.match_substring(texts, "  "))
    return rewrite(texts, np.asarray(untidy.fill_null(False)), _each(tidy_one))


def fold(texts: Arrow) -> Arrow:
    """Return tidy ``texts`` in lower case, and full-width characters as ordinary ones."""
    unusual = ~np.asarray(pc.string_is_ascii(texts))
    folded = _each(lambda text: unicodedata.normalize("NFKC", text).casefold())
    return rewrite(pc.ascii_lower(texts), unusual, folded)


def is_blank(texts: Arrow) -> Bools:
    """Tell which of some tidy texts are among ``BLANKS``."""
    return among(pc.ascii_lower(texts), _BLANKS)


def is_lost_by_pandas(category: str) -> bool:
    """Tell whether ``pandas.read_csv`` may read some spelling of a category as an empty cell."""
    return category.lower() in _LOST


def number_pattern(decimal: str) -> str:
    """Return the pattern of an unsigned number that is written with this decimal mark."""
    mark = re.escape(decimal)
    return rf"(?:(?:{GROUPED[decimal]}|\d+)(?:{mark}\d*)?|{mark}\d+)"


def without_separators(texts: Arrow, decimal: str) -> Arrow:
    """Return numbers that match ``number_pattern(decimal)`` as Python would write them."""
    if decimal == ".":
        return replace(texts, "[, '’]", "")
    return pc.replace_substring(replace(texts, "[. '’]", ""), ",", ".")


def keys_of(texts: Arrow, decimal: str | None = None, codes: Arrow | None = None) -> Arrow:
    """Return a key for each tidy text that ignores case, and is the same for 1, 01 and 1.0.

    Each of ``codes`` is its own key.
    """
    keys = fold(texts)
    if codes is not None and len(codes):
        return pc.if_else(pc.is_in(keys, value_set=codes), keys, keys_of(texts, decimal))
    if decimal:
        separated = matches(keys, rf"^-?{number_pattern(decimal)}$") & matches(keys, r"\d[, .'’]\d")
        keys = rewrite(keys, separated, lambda some: without_separators(some, decimal))
    padded = matches(keys, r"^-?(?:0\d+(?:\.\d+)?|\d+\.\d*0)$")
    pattern = r"^(-?)0*(\d+)(?:(\.\d*[1-9])0*|\.0+)?$"
    return rewrite(keys, padded, lambda some: replace(some, pattern, r"\1\2\3"))


def lookalikes(texts: Arrow) -> Arrow:
    """Return those of some tidy texts that are the same number as another, like 4.1 and 4.10."""
    numbers = pc.unique(texts.filter(matches(texts, r"^\d+(?:\.\d+)?$")))
    keys = keys_of(numbers)
    first = index_in(keys, keys)
    return numbers.filter(np.bincount(first, minlength=len(keys))[first] > 1)


def codes_among(texts: Arrow) -> Arrow:
    """Return the texts that only look like equal numbers, as a code like 4.B among them shows."""
    # A pattern with all of Unicode's letters is slow to compile, and most columns never need it.
    mixed = texts.filter(matches(texts, r"^\S*\d\S*$") & ~matches(texts, _PLAIN_NUMBER))
    alike = lookalikes(texts) if len(mixed) else mixed
    return alike if len(alike) and matches(mixed, _CODE).any() else texts[:0]


def spell(value: object) -> str:
    """Return a typed value as the text that a CSV file would hold."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    return str(value).encode("utf-8", "replace").decode()


def shown(text: str) -> str:
    """Return a user's text in quotes, cut short if it is long."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listing(texts: Sequence[str], most: int = 8) -> str:
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(shown, texts[:most])) + more


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
