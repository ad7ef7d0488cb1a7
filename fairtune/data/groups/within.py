"""Reading the strata within which a limit compares its groups."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fairtune.errors import InputError
from fairtune.metrics.cohorts import Cohort
from fairtune.metrics.outcomes import JOIN, Sensitive
from fairtune.metrics.within import Within
from fairtune.tables import text
from fairtune.tables.column import levels_of
from fairtune.tables.table import Table
from fairtune.types import Floats, Ints

_BLANK = "(blank)"


def _values(tables: Sequence[Table], name: str) -> tuple[list[str], Ints]:
    """Return a column's values and each row's. Rows without one share a value, and so count too."""
    places: dict[str | None, int] = {None: 0}
    names, parts = [_BLANK], []
    for table in tables:
        levels = levels_of(table.column(name, "`within`"))
        keys = levels.keys.to_pylist()
        for key, spelt in zip(keys, levels.names, strict=True):
            if key not in places:
                places[key] = len(names)
                names.append(spelt)
        parts.append(np.array([*map(places.__getitem__, keys), 0])[levels.codes])
        if blank := int((levels.codes < 0).sum()):
            table.source.warn(
                f"{name!r} is missing in {text.counted(blank)}. Such rows are compared with each "
                "other, as if they had one value."
            )
    return names, np.concatenate(parts)


def read_strata(tables: Sequence[Table], columns: Sequence[str]) -> Within:
    """Return the combinations of some columns' values that the tables have."""
    read = [_values(tables, name) for name in columns]
    codes = np.zeros(len(read[0][1]), np.int64)
    for names, own in read:
        joint = codes * len(names) + own
        _, first, codes = np.unique(joint, return_index=True, return_inverse=True)
    parts = (np.array(names, object)[own[first]] for names, own in read)
    strata = tuple(map(JOIN.join, zip(*parts, strict=True)))
    return Within(tuple(columns), strata, codes.astype(np.int32))


def with_table_sizes(
    sensitive: Sequence[Sensitive], labels: Floats, weights: Floats
) -> tuple[Sensitive, ...]:
    """Tell the attributes of a table that will be split at random how large its strata are."""

    def sized(one: Sensitive) -> Sensitive:
        known = (within.of_a_table(one.codes, labels, weights) for within in one.stratifications)
        return replace(one, stratifications=tuple(known))

    return tuple(map(sized, sensitive))


def refuse_unmixed(compared: Iterable[Cohort]) -> None:
    """Raise ``InputError`` if an attribute's strata leave nobody to compare."""
    for cohort in compared:
        if cohort.within and cohort.comparable and not any(cohort.pooled.values()):
            raise InputError(
                f"Each stratum of {text.listing(cohort.within.columns)} holds one group of "
                f"{cohort.attribute.name!r}, or nearly so, and `within` leaves nobody to compare. "
                "Name a column with fewer values, merge some with `recode`, or remove `within`."
            )
