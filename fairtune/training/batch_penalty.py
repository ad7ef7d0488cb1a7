"""The penalty of a loop that trains in batches of its own choosing.

A small batch says little about the groups, and may lack one. So P is measured on a window of the
rows of each group that were seen last, at their latest margins, and the batch gets its share of the
gradient.
"""

from dataclasses import replace

import numpy as np

from fairtune.data.dataset import Features
from fairtune.models.problem import Problem
from fairtune.models.protocol import PenaltyConfig
from fairtune.training.joint_penalty import joint_penalty_of
from fairtune.types import Floats, Ints

#: The window has about so many rows, and of a small group up to the second number.
_WINDOW, _LEAST = 4096, 256


class WindowPenalty:
    """See ``BatchPenalty``. λ weighs the power of P that grows as the gap to ``order``."""

    def __init__(
        self, problem: Problem, config: PenaltyConfig, order: float, baseline: Floats
    ) -> None:
        train = problem.train
        self._problem, self._config, self._order = problem, config, order
        self._margins = baseline.copy()
        light = Features(train.features.numbers[:, :0], train.features.codes)  # copied each step
        self._rows = replace(train, features=light, weights=train.row_weights())
        self._nobody = problem.validation.take(np.arange(0))
        labels = np.nan_to_num(train.labels).astype(int) if train.task.is_classification else 0
        self._cells = 2 * problem.cells + labels
        seen = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(train.labels)))
        self._total, self._sizes = len(seen), np.bincount(self._cells[seen])
        least = min(_LEAST, _WINDOW // int(np.count_nonzero(self._sizes)))
        shares = np.ceil(self._sizes * _WINDOW / len(seen)).astype(int)
        self._room = np.minimum(self._sizes, np.maximum(shares, least))
        self._recent = [seen[self._cells[seen] == c][:room] for c, room in enumerate(self._room)]

    def __call__(self, margins: Floats, rows: Ints) -> tuple[float, Floats]:
        self._margins[rows], cells = margins, self._cells[rows]
        for cell in np.unique(cells):
            new, old = rows[cells == cell], self._recent[cell]
            kept = np.concatenate([old[~np.isin(old, new)], new])
            self._recent[cell] = kept[-max(int(self._room[cell]), len(new)) :]
        window = np.unique(np.concatenate(self._recent))
        value, slopes = self._measured(window)
        strength, share = self._config.strength, len(rows) / self._total
        return strength * value, strength * slopes[np.searchsorted(window, rows)] / share

    @property
    def value(self) -> float:
        """What λ weighs, as the window stands."""
        return self._measured(np.concatenate(self._recent))[0]

    def _measured(self, window: Ints) -> tuple[float, Floats]:
        """Return that power of P, and its slope in each row's margin as one row of the table."""
        cells, rows, options = self._cells[window], self._rows.take(window), self._config.options
        stands_for = self._sizes[cells] / np.bincount(cells)[cells]
        weighted = replace(rows, weights=rows.row_weights() * stands_for)
        problem = replace(self._problem, train=weighted, validation=self._nobody)
        vars(problem)["link"] = self._problem.link  # which the whole training part fixes
        if options.epsilon:
            options = replace(options, epsilon=options.epsilon * len(self._rows) / len(window))
        penalty = joint_penalty_of(problem, replace(self._config, options=options), aside=False)
        value, slopes = penalty(self._margins[window], np.empty(0))
        value, power = max(value, 1e-12), self._order / penalty.order
        return value**power, power * value ** (power - 1) * slopes / stands_for
