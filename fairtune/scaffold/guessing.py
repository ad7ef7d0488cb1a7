"""A first study for a table: what ``init`` fills in, and what it only suggests."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fairtune.data.checks.identifiers import find_identifiers
from fairtune.data.checks.screening import SUSPECT, Screening, screen
from fairtune.data.dataset import Dataset
from fairtune.data.decision import RARE
from fairtune.data.direction import direction_refusal
from fairtune.data.features.free_text import is_free_text
from fairtune.data.features.types import counts_rows, is_vector
from fairtune.data.labels import twins_of, usual_rate
from fairtune.data.prepare import prepare
from fairtune.data.sampling.design import Design
from fairtune.data.sampling.drawing import draw_sample
from fairtune.fairness.base import FairnessMetric
from fairtune.fairness.rates import DP_GAP
from fairtune.fairness.registry import FAIRNESS_METRICS
from fairtune.results.data import DataSummary, by_value
from fairtune.scaffold.losses import guess_loss
from fairtune.scaffold.protected import (
    Holders,
    attribute_hinted,
    attribute_named,
    protected_columns,
)
from fairtune.scaffold.template import Draft
from fairtune.spec import TableOptions, parse_section, study_from_keywords
from fairtune.spec.section import listed
from fairtune.spec.table import GroupColumns
from fairtune.tables import text
from fairtune.tables.column import Column, levels_of
from fairtune.tables.dates import is_birth_date, read_dates
from fairtune.tables.formats import Request, read_blocks
from fairtune.tables.kinds import kind_of
from fairtune.tables.numbers import read_numbers
from fairtune.tables.stream import open_table
from fairtune.tables.table import Table
from fairtune.types import Floats, Json

_CODE_NAME = re.compile(
    r"(^|[\W_])(code|type|category|id|zip|zipcode|postcode|state|county|region|district)$", re.I
)
_COUNT_NAME = re.compile(r"count$|^(n|num|number)[\W_]|^age|years|hours|days|score", re.I)
_PROBABILITY_NAME = re.compile(r"prob|bi[f]?sg|^pr?[\W_]", re.I)
_PERSONAL_NAME = re.compile(r"name$|addr|street", re.I)
_POSITION = re.compile(r"(?:column_)?([1-9]\d*)")
_ROLES = ("target", "weight", "exposure", "incumbent", "image", "split", "split_by", "split_time")
_MOST_GROUPS = 20
_BINS = 4


def draft_study(paths: Sequence[Path], keys: Json) -> tuple[Draft, list[str]]:
    """Return a study with guesses for what the flat ``keys`` leave open, and warnings of leaks."""
    draft = Draft(keys)
    if "rule" not in keys and "limits" not in keys:
        keys.setdefault("metric", DP_GAP.name)
        if "limit" not in keys and "max_utility_loss" not in keys:
            reason = "Only a starting point. Set the limit that you must meet."
            draft.set("limit", _metric(draft).starting_limit, reason)
    _name_by_position(draft, paths[0], _options(draft))
    table = _held(draft, paths)
    _keep_out_protected(draft, table)
    _find_text(draft, table)
    _keep_out_identifiers(draft, table)
    _guess_reading(draft, table)
    guess_loss(draft, table, _offered(draft, table))
    spec = study_from_keywords(**draft.keys)
    dataset = prepare(spec, replace(table, options=spec.data), plain=True, base=None)
    screening = screen(dataset, spec.data.known_beforehand)
    _guess_columns(draft, dataset, screening)
    _guess_decision(draft, dataset.summary)
    if not spec.task.is_classification and spec.data.lower_is_favourable is None:
        reason = "CHECK: true if a person wants a low value, as of a price; false if a high one."
        draft.suggest("lower_is_favourable", True, reason)
    return draft, [*screening.warnings(), *filter(None, [dataset.refusal, direction_refusal(spec)])]


def _held(draft: Draft, paths: Sequence[Path]) -> Table:
    """Return the table, or of a large one a plain random sample, since no column has a role yet."""
    asked, wanted = draft.keys.get("sample_rows"), [draft.keys["target"], *draft.keys["sensitive"]]
    whole = open_table(paths, _options(draft), wanted, asked)
    return whole if isinstance(whole, Table) else draw_sample(whole, Design())


def _metric(draft: Draft) -> FairnessMetric:
    """A name that is not known is refused later, with the rest of the study."""
    return FAIRNESS_METRICS.get(draft.keys.get("metric", ""), DP_GAP)


def _options(draft: Draft) -> TableOptions:
    keys = {key: draft.keys[key] for key in TableOptions.model_fields if key in draft.keys}
    return parse_section(TableOptions, keys, source="Options")


def _name_by_position(draft: Draft, path: Path, options: TableOptions) -> None:
    """Number the columns of a file without a header, if the user refers to them by number."""
    wanted = [draft.keys["target"], *draft.keys["sensitive"]]
    if options.columns or not all(map(_POSITION.fullmatch, wanted)):
        return
    names = next(read_blocks(path, Request(options, whole=False))).names
    if any(name.startswith("column_") and name in names for name in wanted):
        return
    if set(wanted) <= set(names) and all(map(_POSITION.fullmatch, set(names) - {"0"})):
        return  # the columns are numbered already, as pandas saves an array
    columns = [f"column_{number}" for number in range(1, len(names) + 1)]
    draft.set("columns", columns, "The file has no header. Give the columns their real names here.")
    target, *sensitive = (_POSITION.sub(r"column_\1", name) for name in wanted)
    draft.keys |= {"target": target, "sensitive": sensitive}


def _held_by_group(draft: Draft) -> dict[str, dict[str, str]]:
    """Return the sensitive attributes that have a column for each group."""
    held: dict[str, dict[str, str]] = {}
    for key in GroupColumns.model_fields:
        held |= draft.keys.get(key, {})
    return held


def _offered(draft: Draft, table: Table) -> list[str]:
    """Return the columns that would be features as the draft stands."""
    keys = draft.keys
    taken = [*keys["sensitive"], *listed(keys.get("drop", [])), *listed(keys.get("text", []))]
    taken += [keys[key] for key in _ROLES if keys.get(key)]
    taken += [name for columns in _held_by_group(draft).values() for name in columns.values()]
    found = set(map(table.find, taken))
    return [name for name, cells in table.cells.items() if name not in found and len(cells) == 1]


def _name_groups(draft: Draft, name: str, holders: Holders) -> None:
    for key, columns, what in (
        ("group_columns", holders.flags, "0/1 flags"),
        ("group_probabilities", holders.probabilities, "probabilities"),
    ):
        if columns:
            reason = f"{name!r} is held as {what}. Check the groups' names."
            draft.set(key, draft.keys.get(key, {}) | {name: columns}, reason)
            return


def _keep_out_protected(draft: Draft, table: Table) -> None:
    """Find the columns of a sensitive attribute that is no column, and drop the others' columns."""
    found = protected_columns(table, _offered(draft, table))
    for name in draft.keys["sensitive"]:
        holders = found.get(attribute_named(name) or "")
        if holders and not table.find(name) and name not in _held_by_group(draft):
            _name_groups(draft, name, holders)
    if "features" in draft.keys:
        return
    offered, flags = _offered(draft, table), {}
    for attribute, holders in found.items():
        names = [name for name in holders.columns if name in offered]
        draft.extend("drop", names, f"{text.listing(names)}: {attribute}, a protected attribute.")
        if holders.flags and set(holders.flags.values()) <= set(names):
            flags[attribute] = holders.flags
    if hinted := list(filter(attribute_hinted, _offered(draft, table))):
        reason = f"CHECK {text.listing(hinted, 30)}: drop any that holds a protected attribute."
        draft.suggest("drop", hinted, reason)
    if flags:
        draft.suggest(
            "group_columns",
            flags,
            f"To compare groups by {' or '.join(flags)}, list it in `sensitive` and move its flags "
            "here from `drop`.",
        )


def _find_text(draft: Draft, table: Table) -> None:
    """Names and addresses have several words too, but are nothing for a model to read."""
    allowed = set(map(table.find, listed(draft.keys.get("features", table.names))))
    names = [
        name
        for name in _offered(draft, table)
        if name in allowed - table.categorical - table.numeric and not _PERSONAL_NAME.search(name)
        if is_free_text(table.column(name))
    ]
    reason = (
        f"CHECK {text.listing(names)}: free text, which a pretrained encoder reads. Move it to "
        "`drop` if it was written after the decision, or tells of protected attributes."
    )
    draft.extend("text", names, reason)


def _keep_out_identifiers(draft: Draft, table: Table) -> None:
    keys, held = draft.keys, _held_by_group(draft)
    groups = [one for name in keys["sensitive"] for one in held.get(name, {name: name}).values()]
    found = find_identifiers([table], groups, [*groups, *(keys.get(key) or "" for key in _ROLES)])
    read = {name for name in found.names if is_vector(table.column(name), table)}
    read.update(filter(None, map(table.find, listed(keys.get("text", [])))))
    if "features" not in keys:
        stated, offered = {*table.numeric, *table.categorical, *read}, _offered(draft, table)
        names = [name for name in found.names if name in offered and name not in stated]
        draft.extend("drop", names, f"{text.listing(names)}: an identifier.")
    if found.repeating and found.repeating not in read and "split_by" not in keys:
        reason = (
            "An identifier that repeats: each person's rows stay in one part, and count as one "
            "person's. If they are independent, write false."
        )
        draft.set("split_by", found.repeating, reason)


def _is_a_measure(column: Column, table: Table) -> bool:
    if kind_of(column, table.options) != "number" or _PROBABILITY_NAME.search(column.name):
        return False
    values = read_numbers(column, table.options.decimal).values
    values = np.unique(values[np.isfinite(values)])
    return len(values) > _MOST_GROUPS or (len(values) > 2 and bool((values % 1).any()))


def _has_strays(column: Column, table: Table) -> bool:
    kind = kind_of(column, table.options)
    if kind == "category":
        return False
    reading = read_numbers(column) if kind == "number" else read_dates(column.values)[0]
    return not (reading.fits | column.blank).all()


def _merge_twins(draft: Draft, columns: Sequence[Column]) -> None:
    renames = {}
    for column in columns:
        levels = levels_of(column)
        if twins := twins_of(levels):
            renames[column.name] = {levels.names[odd]: levels.names[usual] for usual, odd in twins}
    if renames:
        draft.set("recode", renames, "These seem to be spellings of one value, so they are merged.")
        merged = renames.get(columns[0].name, {})
        if "favourable" in draft.keys:
            labels = (merged.get(label, label) for label in draft.keys["favourable"])
            draft.keys["favourable"] = list(dict.fromkeys(labels))


def _guess_reading(draft: Draft, table: Table) -> None:
    """Add the keys without which the table would be refused or misread."""
    target = table.column(draft.keys["target"], "--target")
    own = [name for name in draft.keys["sensitive"] if name not in _held_by_group(draft)]
    sensitive = [table.column(name, "--sensitive") for name in own]
    repeated = [name for name, cells in table.cells.items() if len(cells) > 1]
    draft.extend("drop", repeated, f"Several columns share the name {text.listing(repeated)}.")
    strays, unknown = [], any("?" in one.spellings(one.blank) for one in sensitive)
    for name in _offered(draft, table):
        column = table.column(name)
        unknown = unknown or "?" in column.spellings(column.blank)
        if name not in table.categorical and _has_strays(column, table):
            strays.append(name)
    if unknown and "missing" not in draft.keys:
        draft.set("missing", ["?"], "A cell that holds '?' counts as not known.")
    draft.extend(
        "numeric",
        strays,
        f"{text.listing(strays)}: the few words among the numbers count as missing.",
    )
    measures = [column.name for column in sensitive if _is_a_measure(column, table)]
    draft.extend(
        "continuous",
        measures,
        f"{text.listing(measures)}: taken for a measure, not for the codes of groups.",
    )
    if measures and not _metric(draft).takes_continuous:
        draft.set(
            "bins", _BINS, f"{_BINS} groups of equal size; or give the cuts, like {{ age = [40] }}."
        )
    labels = [target] if "favourable" in draft.keys else []
    _merge_twins(draft, labels + [column for column in sensitive if column.name not in measures])


def _may_be_codes(values: Floats, labels: Floats) -> bool:
    """Tell whether numbers are whole and their order says little about the outcome."""
    known = ~np.isnan(values)
    distinct, level, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    filled = sizes >= 20
    if (
        filled.sum() < 3
        or (distinct % 1).any()
        or distinct[0] < 0
        or sizes[filled].sum() < 0.8 * sizes.sum()
    ):
        return False
    means, sizes = (np.bincount(level, labels[known]) / sizes)[filled], sizes[filled]
    bends = means[1:-1] - (means[:-2] + means[2:]) / 2
    noise = labels.var() * (1 / sizes[1:-1] + (1 / sizes[:-2] + 1 / sizes[2:]) / 4)
    return bool(np.median(bends**2 / noise) > 1.5 and np.mean(bends**2) > 0.3 * means.var())


def _guess_columns(draft: Draft, dataset: Dataset, screening: Screening) -> None:
    """Add what the training rows show of the features."""
    schema, train = dataset.schema, dataset.train
    for reason, names in by_value(dataset.summary.ignored).items():
        if reason != "in data.drop":
            draft.extend("drop", names, f"{text.listing(names)}: {reason}.")
    numbers = {
        name: train.features.numbers[:, index].astype(np.float64)
        for index, name in enumerate(schema.own_numbers)
        if name not in schema.dates
    }
    counters = [name for name in numbers if counts_rows(numbers[name])]
    if len(counters) < len(dataset.summary.features):
        draft.extend("drop", counters, f"{text.listing(counters)}: row numbers.")
    if leaks := screening.stronger_than(SUSPECT):
        draft.suggest(
            "drop",
            leaks,
            f"CHECK {text.listing(leaks, 30)}: each says much about the target on its own. Drop "
            "every column that is not known when the decision is made, and list the others in "
            "`known_beforehand`.",
        )
    whole = [name for name in numbers if name not in counters and not (numbers[name] % 1 > 0).any()]
    codes = [
        name
        for name in whole
        if _CODE_NAME.search(name)
        or (not _COUNT_NAME.search(name) and _may_be_codes(numbers[name], train.labels))
    ]
    if codes := [name for name in codes if name not in draft.keys.get("numeric", ())]:
        draft.suggest(
            "categorical",
            codes,
            f"{text.listing(codes)} may be codes, not amounts. List those that are.",
        )
    if dates := [name for name in schema.dates if not is_birth_date(name)]:
        draft.suggest("split_time", dates[0], "Trains on the oldest rows and tests on the newest.")


def _guess_decision(draft: Draft, summary: DataSummary) -> None:
    """With a rare label, select a share of the rows, since a threshold of 0.5 may select none."""
    if summary.labels is None:
        return
    share = summary.labels.favourable_rows / summary.rows
    if min(share, 1 - share) >= RARE or "payoff" in draft.keys:
        return
    if not {"selection_rate", "threshold"} & draft.keys.keys():
        reason = (
            f"One label is rare ({share:.1%} are favourable). Set this to the share that you "
            "would really select."
        )
        draft.set("selection_rate", usual_rate(share), reason)
