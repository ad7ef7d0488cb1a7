"""The answers in a sensitive column that say that a person's group is not known."""

import re

import numpy as np

from fairtune.tables.column import Column
from fairtune.types import Bools

_GIVEN = (
    r"available|applicable|provided|given|supplied|stated|specified|reported|recorded|disclosed|"
    r"declared|collected|captured|answered|asked|obtained|indicated|identified|known|set|sure"
)
_UNKNOWN = re.compile(
    rf"\b(not (self )?|un|non ?)({_GIVEN}|determined|defined)\b"
    r"|\b(unk|unkn|missing|blank|withheld|declined?|declines|refused?|refusal)\b"
    r"|\bno (answer|response|reply|data|info|information|record|entry)\b|\bnon ?response\b"
    r"|\b(prefer|prefers|preferred|rather|choose|chooses|chose) not\b|\bopt(ed)? out\b"
    r"|\b(do|does|did) ?n[o ]?t (know|wish|want|say|answer|respond|disclose|(self )?identify$)"
    r"|\bunable to (answer|respond|determine|obtain|provide|say)\b"
    r"|^(dk|xna|n a|tbd|tbc|tba|pending|invalid|void|error|no value|not yet \w+)$"
    r"|\bto be (determined|confirmed|decided|advised|announced|collected|provided)\b"
    r"|\b(unbekannt|keine angabe|inconnue?|non renseignée?|desconocid[oa]|no consta|onbekend)\b"
)
#: These hold people of a known group as well, as "Other/Unknown" does.
_MIXED = re.compile(r"\bother\b")
_NUMBER = re.compile(r"-?\d+(\.0*)?")
#: The codes of surveys for "refused", "don't know" and "not asked": 97, 99, 998, 9999.
_NINES = re.compile(r"9+[7-9]")
_SEXES = {"f", "m", "x"}


def _placeholders(keys: list[str], answered: Bools) -> Bools:
    """Mark the numbers that stand for no answer, such as -9 or 99, among the ``answered`` keys.

    Among words, those are all negative numbers and runs of nines. Among numbers they must stand
    apart from two or more others, so -1 beside 1 is a group, and so is 99 among ages.
    """
    numbers = np.array([float(key) if _NUMBER.fullmatch(key) else np.nan for key in keys])
    is_nines = np.array([bool(_NINES.fullmatch(f"{one:.0f}")) for one in numbers], bool)
    odd = (numbers < 0) | is_nines
    others = numbers[answered & ~odd]
    if np.isnan(others).all():
        return np.asarray(odd & (len(others) > 0))
    if len(others) < 2:
        return np.zeros(len(keys), bool)
    # A scale such as -2 to 2 runs as far below 0 as above it.
    negative = numbers[numbers < 0]
    is_scale = set(negative) == set(-others[others > 0]) and 0 in others
    return np.asarray((numbers < 0) & (not is_scale) | is_nines & (numbers > 2 * np.nanmax(others)))


def unknown_answers(column: Column) -> Bools:
    """Mark the values of a sensitive column that are no group, such as "Prefer not to say".

    "None" is an answer, as to a question about religion. So is "NA" among other abbreviations,
    where it may be Native American or North America.
    """
    keys = column.keys.to_pylist()
    words = [" ".join(re.findall(r"[^\W_]+", key)) for key in keys]
    said = [bool(_UNKNOWN.search(one)) and not _MIXED.search(one) for one in words]
    unknown = np.array(said, bool) | column.blank
    unknown |= _placeholders(keys, ~unknown)
    others = {key for key, is_unknown in zip(keys, unknown, strict=True) if not is_unknown}
    codes = others - _SEXES - {"u", "y", "n", "yes", "no"}
    is_among_codes = bool(codes) and all(len(key) <= 3 and key.isalpha() for key in codes)
    answers = ["none", *["na"] * is_among_codes]
    is_undisclosed_sex = np.isin(keys, ["u"]) & ({"f", "m"} <= others <= {*_SEXES, "u"})
    return np.asarray((unknown & ~np.isin(keys, answers)) | is_undisclosed_sex)
