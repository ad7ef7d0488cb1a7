"""Numbers in new rows that look like special codes, and that training never had."""

from collections import Counter, defaultdict

import numpy as np

from fairtune.data.dataset import Features
from fairtune.data.features.special import unseen_codes
from fairtune.models.saved import SavedModel
from fairtune.tables import text

_MOST_NAMED = 5


class NewCodes:
    def __init__(self, model: SavedModel) -> None:
        self._schema = model.schema
        self._histograms = model.profile.features if model.profile else []
        #: By column, the rows that have each code.
        self._rows: defaultdict[str, Counter[float]] = defaultdict(Counter)

    def add(self, features: Features) -> None:
        schema = self._schema
        columns = zip(schema.own_numbers, self._histograms, features.numbers.T, strict=False)
        for name, histogram, values in columns:
            if histogram.span and name not in schema.dates:
                known = schema.special[name].codes if name in schema.special else ()
                if codes := unseen_codes(values, *histogram.span, known=known):
                    self._rows[name].update(values[np.isin(values, codes)].tolist())

    def warnings(self) -> list[str]:
        return [
            f"{name!r} has {', '.join(f'{code:.15g}' for code in sorted(rows)[:_MOST_NAMED])} in "
            f"{text.counted(rows.total())}, which training never had and which looks like a "
            "special code. It is scored as an amount. If it is a code, empty those cells, or list "
            "it in `special` and train again."
            for name, rows in self._rows.items()
        ]
