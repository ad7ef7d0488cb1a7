"""From a table as it was read to what a study trains on. All is learnt from the training rows.

Categories of a few people are pooled with the missing values. So are those such as "None", which
pandas can't tell from a blank, so that a row gets one decision however it is read. Special codes
leave their numbers, a target of which less is better is negated, and the utility and the threshold
that the study leaves open are chosen to suit its outcome.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from fairtune.data.checks.leaks import leak_refusal, leaks_of, partial_leak_refusal
from fairtune.data.dataset import Dataset, Features
from fairtune.data.decision import default_decision
from fairtune.data.direction import turned, with_direction
from fairtune.data.features.encoding import with_companions
from fairtune.data.features.special import special_codes
from fairtune.data.schema import Schema, Special
from fairtune.errors import InputError, suggest
from fairtune.spec import StudySpec
from fairtune.spec.section import name_key
from fairtune.spec.table import by_name
from fairtune.tables import text
from fairtune.tables.column import FEW
from fairtune.types import Bools, Ints

_ALL_RARE = f"without a category of {FEW} people in the training rows"


@dataclass(frozen=True)
class Refinement:
    schema: Schema
    #: For each category column as it was read, which of its categories are kept.
    kept: dict[str, Bools]
    #: By column, how many categories were too rare, and the others that count as missing.
    rare: dict[str, int]
    blanks: dict[str, list[str]]

    @classmethod
    def of(
        cls,
        schema: Schema,
        train: Features,
        clusters: Ints | None = None,
        stated: Mapping[str, Sequence[float]] | None = None,
    ) -> "Refinement":
        """``stated`` gives some columns' special codes, in place of those that would be found."""
        stated, kept, categorical = stated or {}, {}, {}
        rare, blanks = {}, {}
        for (name, levels), codes in zip(schema.categorical.items(), train.codes.T, strict=True):
            common = _people(codes, clusters, len(levels)) >= FEW
            is_blank = np.array(list(map(text.is_lost_by_pandas, levels)), bool)
            kept[name], rare[name] = common & ~is_blank, int((~common).sum())
            blanks[name] = list(compress(levels, common & is_blank))
            if kept[name].any():
                categorical[name] = tuple(np.array(levels, object)[kept[name]])
        if not (schema.numeric or categorical or schema.image):
            raise InputError(
                f"No features are left for a model: {text.listing(list(kept))} are {_ALL_RARE}. "
                "Use more rows, or merge categories with data.recode."
            )
        pooled = tuple(name for name in categorical if rare[name])
        special = _special(schema, train, stated)
        categorical |= {one.companion: one.categories for one in special.values()}
        schema = replace(schema, categorical=categorical, special=special, pooled=pooled)
        return cls(schema, kept, rare, blanks)

    def applied(self, features: Features) -> Features:
        """Return features that were encoded as read, as the new schema would encode them."""
        codes = features.codes[:, [kept.any() for kept in self.kept.values()]]
        for column, name in zip(codes.T, self.schema.own_categories, strict=True):
            kept = self.kept[name]
            column[:] = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)[column]
        return with_companions(self.schema, replace(features, codes=np.ascontiguousarray(codes)))

    @property
    def left_out(self) -> list[str]:
        return [name for name, kept in self.kept.items() if not kept.any()]

    def warnings(self, stated: Mapping[str, Sequence[float]] | None = None) -> list[str]:
        found = [
            f"In {name!r}, {', '.join(one.categories[1:])} "
            + ("is taken for a code" if len(one.codes) == 1 else "are taken for codes")
            + ". A code is a category of its own, and not an amount. `special` confirms or "
            "overrides this."
            for name, one in self.schema.special.items()
            if by_name(stated, name) is None
        ]
        found += [
            f"In {name!r}, a model scores {text.listing(words)} and an empty cell alike, since "
            "pandas reads them alike. To keep them apart, `recode` the word to another name."
            for name, words in self.blanks.items()
            if words
        ]
        if self.left_out:
            found.append(f"Left out as {_ALL_RARE}: {text.listing(self.left_out)}.")
        return found


def _people(codes: Ints, clusters: Ints | None, levels: int) -> Ints:
    """Return how many people each category has. One person's rows count once."""
    if clusters is not None:
        codes = np.unique(clusters.astype(np.int64) * (levels + 1) + codes + 1) % (levels + 1) - 1
    return np.bincount(codes + 1, minlength=levels + 1)[1:]


def _special(
    schema: Schema, train: Features, stated: Mapping[str, Sequence[float]]
) -> dict[str, Special]:
    found, numbers = {}, [name for name in schema.own_numbers if name not in schema.dates]
    for name in stated:
        if stated[name] and name_key(name) not in map(name_key, numbers):
            raise InputError(
                f"`special` needs features that hold numbers, and {name!r} is not one. "
                + (suggest(name, numbers) if numbers else "Remove it.")
            )
    for name, values in zip(schema.own_numbers, train.numbers.T, strict=False):
        if (codes := by_name(stated, name)) is None:
            codes = special_codes(values) if name in numbers else []
        # A model sees single precision, in which very large codes can be one number.
        single = {np.float32(code): code for code in sorted(codes)}
        if not single:
            continue
        amounts = values[~np.isnan(values) & ~np.isin(values, list(single))]
        typical = None
        if np.isnan(values).sum() < FEW and len(amounts):
            typical = float(np.quantile(amounts, 0.5, method="lower"))
        companion = f"{name} (special codes)"
        while companion in schema.columns:
            companion += "'"
        found[name] = Special(tuple(single.values()), companion, typical)
    return found


def _stated_codes(spec: StudySpec, dataset: Dataset) -> dict[str, list[float]]:
    """Return ``data.special`` for the columns in use. A score to correct is always an amount."""
    ignored, start = set(map(name_key, dataset.summary.ignored)), dataset.summary.start_from
    stated = spec.data.special or {}
    if start and by_name(stated, start):
        raise InputError(
            f"model.start_from corrects the score in {start!r}, so it can't have special codes. "
            "Remove it from data.special, and leave such rows out with `keep`."
        )
    used = {name: codes for name, codes in stated.items() if name_key(name) not in ignored}
    return used | ({start: []} if start else {})


def refined(spec: StudySpec, dataset: Dataset) -> Dataset:
    """Return the table that a study, or one split of a comparison, trains on."""
    train, stated = dataset.train, _stated_codes(spec, dataset)
    refinement = Refinement.of(dataset.schema, train.features, train.clusters, stated)
    schema, summary, left_out = refinement.schema, dataset.summary, refinement.left_out
    findings = {
        "features": {name: kind for name, kind in summary.features.items() if name not in left_out},
        "ignored": summary.ignored | dict.fromkeys(left_out, _ALL_RARE),
        "leaks": leaks_of(spec, dataset),
        "special": {name: list(one.codes) for name, one in schema.special.items()},
        "rare_categories": {name: refinement.rare[name] for name in schema.pooled},
        "default_decision": default_decision(spec, train),
        "lower_is_favourable": spec.data.lower_is_favourable,
    }
    task = schema.task.suited_to(train.labels, train.row_weights())
    schema = with_direction(spec, replace(schema, task=task))
    train, validation, holdout = (
        turned(replace(rows, task=task, features=refinement.applied(rows.features)), schema)
        for rows in (dataset.train, dataset.validation, dataset.holdout)
    )
    found = Dataset(
        schema,
        train,
        validation,
        holdout,
        dataset.positions,
        summary.model_copy(update=findings),
        (*dataset.warnings, *refinement.warnings(stated)),
        refusal=dataset.refusal,
        as_read=dataset,
    )
    if found.refusal or leak_refusal(found):
        return found
    return replace(found, refusal=partial_leak_refusal(spec, dataset))
