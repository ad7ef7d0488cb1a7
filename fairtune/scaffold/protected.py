"""Recognising the columns that hold a protected attribute, by their names and their values."""

import re
from dataclasses import dataclass, field

import numpy as np

from fairtune.tables import text
from fairtune.tables.column import Column
from fairtune.tables.numbers import read_numbers
from fairtune.tables.table import Table


@dataclass(frozen=True)
class _Attribute:
    """Patterns for the words of a name, which are in lower case with spaces between them."""

    #: Words that name the attribute whatever stands beside them.
    sure: str
    #: Words that name it only beside neutral ones: "age", but not "account age".
    likely: str = "$^"
    #: Its groups, which also need neutral neighbours: "is white", but not "white collar".
    groups: str = "$^"
    #: Further values that show it in a column's cells, but mean nothing in a name.
    values: str = "$^"


_ATTRIBUTES = {
    "sex": _Attribute(
        "sex|gender|geschlecht|sexe|sexo|pregnan\\w+",
        groups="(is|sex)?(fe)?male|(wo)?m[ae]n|non ?binary|transgender",
        values="mr|mrs|ms|miss",
    ),
    "race": _Attribute(
        "races?|racial|racepct\\w+",
        r"rac( \d+ p|blk|wht|asn|aian|nh|pi|sor)?|skin colou?r",
        "white|black|asian|caucasian|african( american)?|(american|am) ?ind(ian)?|aian|alaskan?"
        "( native)?|native (american|hawaiian)|(pacific )?islander|nh ?o?pi|hi ?pac|aa?pi|"
        "indigenous|multi ?racial|minority",
    ),
    "ethnicity": _Attribute(r"ethnic\w*|ancestry|caste", "(non)?hisp", "hispanic|latin[oax]"),
    "age": _Attribute(
        "dob|yob|d o b|(bi?rth|b) ?(date|day|dt|year|yr)|"
        "(date|dt|year|yr|days?) ?(of|since)? ?bi?rth",
        r"age[dp]?|birth|age ?([gl][te]e?|over|under|above|below)|born|alter|edad",
        r"(over|under) [1-7]\d|elderly",
    ),
    "birthplace": _Attribute(
        "birth ?(place|country)|(place|country) of birth|native country|national origin|"
        r"nationality|nativity|citizen\w*|immigra\w+|foreign (born|worker)",
        "pobp?|country of origin",
    ),
    "religion": _Attribute(
        r"religio\w+",
        "faith|creed",
        "christian|catholic|protestant|muslim|jewish|hindu|buddhist|sikh|atheist",
    ),
    "disability": _Attribute(r"disabilit\w+|handicap\w*", "dis", "disabled"),
}
#: Words that say whose attribute it is, or how it is recorded.
_WHOSE = (
    "co|applicant|borrower|customer|client|employee|candidate|person|patient|student|defendant|"
    "primary|main|owner|driver|holder|insured|head|derived|reported|self|is|flag|dummy|indicator|"
    "code|cd|p|pr|prob|proba|probability|pred|predicted|est|estimated|imputed|posterior|bif?sg"
)
_NEUTRAL = (
    rf"{_WHOSE}|non|not|or|and|of|in|at|to|plus|only|alone|other|group|grp|gp|class|cohort|decade|cat|category|band|bin|"
    r"bucket|range|years?|yrs|std|scaled|hire|application|origination|bracket|sq|squared|log|"
    r"pct|percent|perc|share|above|below|nh|(non)?hisp|\d+"
)
#: The races, also as they are cut short in the names of a set of probabilities.
_RACES = "whi(te?)?|wht|bla(ck?)?|blk|his(p|panic)?|asi(an?)?|asn|a?api|aian"
_SHORT = {"Whi": "White", "Bla": "Black", "His": "Hispanic", "Asi": "Asian", "Oth": "Other"}
_FLAG_VALUES = ("0", "1", "false", "true", "no", "yes")
#: Ages at which bands of adults are usually cut: one of each set is in most such scales.
_AGE_CUTS = ({17, 18, 21, 24, 25, 34, 35}, {61, 62, 64, 65})
#: A column with more values than this is not known by them.
_FEW = 30
#: How far from 1 a row of rounded probabilities may add up.
_ROUNDING = 0.025


@dataclass
class Holders:
    """The columns that hold one attribute."""

    columns: list[str] = field(default_factory=list)
    #: Those of them that are 0/1 flags, and those that are probabilities, by group.
    flags: dict[str, str] = field(default_factory=dict)
    probabilities: dict[str, str] = field(default_factory=dict)


def _words(name: str) -> str:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    words = re.findall(r"[^\W\d_]+|\d+", parted.lower())
    return " ".join(map(_parted, words))


def _parted(word: str) -> str:
    """Part a word that joins an attribute to a neutral word, as "agecat" and "pctblack" do."""
    heads = "age|sex|gender|race|white|black|asian|hispanic|female|male"
    joined = re.fullmatch(rf"((?:{_NEUTRAL})(?<=..))?(?P<head>{heads})({_NEUTRAL})?", word)
    if not joined or word == "percentage":
        return word
    return " ".join(filter(None, word.partition(joined["head"])))


def _without(words: str, pattern: str) -> str:
    return " ".join(re.sub(rf"\b(?:{pattern})\b", " ", words).split())


def attribute_named(name: str) -> str | None:
    """Return the attribute that a name speaks of, itself or through one of its groups."""
    words = _words(name)
    for attribute, known in _ATTRIBUTES.items():
        if _without(words, known.sure) != words:
            return attribute
    for attribute, known in _ATTRIBUTES.items():
        rest = _without(words, f"{known.groups}|{known.likely}")
        if rest != words and not _without(rest, f"{_NEUTRAL}|[gl][te]e?|over|under|hispanic"):
            return attribute
    return None


def attribute_hinted(name: str) -> str | None:
    """Return the attribute that a word of a name could mean, as "age" does in "account age"."""
    words = _words(name)
    for attribute, known in _ATTRIBUTES.items():
        if _without(words, f"{known.groups}|{known.likely}") != words:
            return attribute
    return None


def _are_age_bands(values: list[str]) -> bool:
    """Tell whether values are ranges such as "18-24" and "65+", cut where ages usually are."""
    band = r"\d\d? ?(-|–|to) ?\d+|(<=?|>=?|under|over) ?\d\d|\d\d ?(\+|(and|or) (over|older))"
    bands = [one for one in values if re.fullmatch(rf"({band})( years)?", one.strip().lower())]
    cuts = set(map(int, re.findall(r"\d+", " ".join(bands))))
    return len(bands) > max(2, len(values) / 2) and all(cuts & usual for usual in _AGE_CUTS)


def _attribute_shown(column: Column) -> str | None:
    """Return the attribute whose groups most of a column's values are."""
    if column.is_typed or len(column.values) > _FEW:
        return None
    if _are_age_bands(column.texts.to_pylist()):
        return "age"
    values = list(map(_words, column.texts.to_pylist()))
    for attribute, known in _ATTRIBUTES.items():
        groups = [words for words in values if re.fullmatch(known.groups, words)]
        if len(values) < 7 and (
            short := [one for one in values if re.fullmatch(known.values, one)]
        ):
            groups += short if len(short) >= len(values) - 2 else []
        rows = column.counts[np.isin(values, groups)].sum()
        is_telling = len(set(groups)) > 1 and set(groups) != {"white", "black"}  # as cars are
        if is_telling and rows > column.counts.sum() / 2:
            return attribute
    return None


def _group(name: str, attribute: str) -> str:
    """Return the group that a column of flags or probabilities is about, or "" if none."""
    known = _ATTRIBUTES[attribute]
    group = _without(_words(name), f"{known.sure}|{known.likely}|{_WHOSE}")
    return name if attribute == "age" and group else group.capitalize()


def _add(holders: Holders, column: Column, attribute: str) -> None:
    holders.columns.append(column.name)
    group = _group(column.name, attribute)
    if not group or not len(column.values) or "co" in _words(column.name).split():
        return
    if (text.among(column.keys, text.strings(_FLAG_VALUES)) | column.blank).all():
        holders.flags.setdefault(group, column.name)
        return
    values = read_numbers(column).values[~column.blank]
    if attribute != "age" and ((values >= 0) & (values <= 1)).all():
        holders.probabilities.setdefault(group, column.name)


def _exclude_each_other(table: Table, names: list[str]) -> bool:
    columns = [table.column(name) for name in names]
    is_set = (
        one.rows_with(text.among(one.keys, text.strings(_FLAG_VALUES[1::2]))) for one in columns
    )
    return bool(np.max(sum(is_set)) <= 1)


def _race_probabilities(table: Table, names: list[str]) -> dict[str, str]:
    """Return, by group, the columns that add up to 1 in each row, if several name races.

    Adding up shows that "native" and "pred.oth" belong to the set, which their names do not.
    """
    shares = {}
    for name in names:
        column = table.column(name)
        if len(column.values) > 2:
            values = np.append(read_numbers(column).values, np.nan)
            if ((values >= 0) & (values <= 1))[:-1][~column.blank].all():
                shares[name] = values[column.codes]
    races = [name for name in shares if re.search(rf"\b({_RACES})\b", _words(name))]
    if len(races) < 2:
        return {}
    chosen, rest = races, np.nan_to_num(1 - sum(shares[name] for name in races), nan=np.inf)
    known = np.isfinite(rest)
    # Each further column must fit into what the others leave. The largest are tried first.
    for name in sorted(shares.keys() - set(races), key=lambda n: (-np.nansum(shares[n]), n)):
        if known.any() and np.mean(shares[name][known] <= rest[known] + _ROUNDING) > 0.99:
            chosen, rest = [*chosen, name], rest - np.nan_to_num(shares[name])
    if not known.any() or np.mean(abs(rest[known]) <= _ROUNDING) < 0.99:
        return {}
    words = {name: _words(name).split() for name in names if name in chosen}
    shared = set.intersection(*map(set, words.values()))
    own = (" ".join(word for word in one if word not in shared) for one in words.values())
    groups = [_group(one, "race") or one.capitalize() for one in own]
    found = dict(zip((_SHORT.get(group, group) for group in groups), words, strict=True))
    return found if len(found) == len(words) and all(found) else {name: name for name in words}


def protected_columns(table: Table, names: list[str]) -> dict[str, Holders]:
    """Return for each protected attribute which of the columns ``names`` hold it."""
    found: dict[str, Holders] = {}
    races = _race_probabilities(table, names)
    for name in names:
        column = table.column(name)
        if name in races.values():
            found.setdefault("race", Holders()).columns.append(name)
        elif attribute := attribute_named(name):
            _add(found.setdefault(attribute, Holders()), column, attribute)
        elif attribute := _attribute_shown(column):
            found.setdefault(attribute, Holders()).columns.append(name)
    race, ethnicity = found.get("race"), found.get("ethnicity")
    if race and ethnicity:  # many tables count Hispanic people among the races
        if race.probabilities and len(ethnicity.probabilities) == 1:
            race.probabilities |= ethnicity.probabilities
        flags = race.flags | ethnicity.flags
        if (
            race.flags
            and len(ethnicity.flags) == 1
            and _exclude_each_other(table, [*flags.values()])
        ):
            race.flags = flags
    if race and races:
        race.probabilities = races
    return found
