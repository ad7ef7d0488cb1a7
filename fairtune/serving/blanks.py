"""Blanks in number columns that had none in training, which a model has not learnt to score."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from fairtune.data.dataset import Features
from fairtune.models.saved import SavedModel
from fairtune.serving.split_points import never_blank
from fairtune.tables import text

_MOST_NAMED = 8


class NewBlanks:
    def __init__(self, model: SavedModel) -> None:
        self._model = model

    @cached_property
    def _columns(self) -> list[int]:
        return never_blank(self._model)

    def count(self, features: Features) -> Counter[str]:
        """Return the rows that have such a blank, by column."""
        blanks, schema = np.isnan(features.numbers), self._model.schema
        if not blanks.any():
            return Counter()
        blanks &= np.isin(np.arange(len(schema.numeric)), self._columns)
        counts = dict(zip(schema.own_numbers, blanks.sum(axis=0).tolist(), strict=False))
        for name, places in schema.vector_places.items():
            counts[name] = int(blanks[:, places].any(axis=1).sum())
        return +Counter(counts)

    def warnings(self, counts: Mapping[str, int]) -> list[str]:
        if not counts:
            return []
        places = [f"{name!r} in {text.counted(rows)}" for name, rows in counts.items()]
        more = f", and {len(places) - _MOST_NAMED} more columns" * (len(places) > _MOST_NAMED)
        listed = ", ".join(places[:_MOST_NAMED]) + more
        return [
            f"Numbers that were never blank in training are blank: {listed}. "
            "Such a blank is scored as a typical value."
        ]
