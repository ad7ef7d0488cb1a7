"""How often the alarm rings, at the limit and over it. ``python -m benchmarks.monitor``

A gap in selection rates depends only on each group's count, so thousands of runs are tested at
once. A few of each case also go through the monitor's own steps, row by row, and must agree.
"""

import numpy as np

from fairtune.bounds.proportions import Pairs, difference_below
from fairtune.fairness.limit import Limit
from fairtune.metrics import Outcomes, Sensitive
from fairtune.metrics.pairs import GroupPairs
from fairtune.monitoring.alarm import hold, level_of, level_together
from fairtune.monitoring.pooling import pooled, tally

TARGET, ROWS, RUNS, CHECKED = Limit("dp_gap", 0.1), 500, 10_000, 10
#: The groups' selection rates, and the number of periods.
CASES = {
    "at the limit, a year": ([0.55, 0.45], 12),
    "at the limit, three years": ([0.55, 0.45], 36),
    "five groups at the limit, three years": ([0.55, 0.55, 0.45, 0.45, 0.45], 36),
    "a gap of 0.15, a year": ([0.575, 0.425], 12),
    "one group of five 0.15 below the others, a year": ([0.575] * 4 + [0.425], 12),
    "a gap of 0.225, one period": ([0.6125, 0.3875], 1),
}


def is_broken(selected: np.ndarray, rows: int, alpha: float) -> np.ndarray:
    """Tell for each of (runs, groups) counts whether some pair is outside the limit."""
    low, high = (selected[:, one].ravel() / rows for one in GroupPairs(selected.shape[1]).ordered())
    sizes, compared = np.full(len(low), float(rows)), len(low) // len(selected)
    pairs = Pairs(high, sizes, low, sizes, 0 * sizes)
    outside = difference_below(pairs, 0 * sizes - TARGET.limit, alpha / compared)
    return outside.reshape(len(selected), -1).any(axis=1)


def alarms(selected: np.ndarray) -> np.ndarray:
    """Return (periods, 2, runs) whether each period rings, alone and with those before it."""
    groups, found = selected.shape[2], []
    for period, (own, so_far) in enumerate(zip(selected, selected.cumsum(axis=0), strict=True), 1):
        alone = is_broken(own, ROWS, level_of(period, groups * (groups - 1), TARGET.confidence))
        together = is_broken(so_far, ROWS * period, level_together(period, TARGET.confidence))
        found.append([alone, together & (period > 1)])
    return np.array(found)


def alarms_of_rows(selected: np.ndarray) -> list[list[bool]]:
    """Return the same for one run's (periods, groups) counts, by the monitor's own steps."""
    groups, tallies, found = selected.shape[1], [], []
    codes = np.repeat(np.arange(groups), ROWS)
    attribute = Sensitive("group", tuple("abcde"[:groups]), codes, (True,) * groups)
    for period, counts in enumerate(selected, 1):
        chosen = (np.arange(ROWS) < counts[:, None]).ravel()
        rows = Outcomes(chosen * 1.0, chosen, (attribute,))
        tallies.append(tally(TARGET, rows, {}))
        so_far = pooled(TARGET, tallies, rows)
        together = period > 1 and hold(TARGET, so_far, period, together=True).alarm
        found.append([hold(TARGET, rows, period).alarm, together])
    return found


if __name__ == "__main__":
    print("| case | rings | by the periods alone |")
    print("| --- | ---: | ---: |")
    for name, (rates, periods) in CASES.items():
        selected = np.random.default_rng(0).binomial(ROWS, rates, (periods, RUNS, len(rates)))
        rung = alarms(selected)
        ever = rung.any(axis=(0, 1))
        for run in (*np.flatnonzero(ever)[: CHECKED // 2], *np.flatnonzero(~ever)[: CHECKED // 2]):
            assert alarms_of_rows(selected[:, run]) == rung[:, :, run].tolist(), (name, run)
        print(f"| {name} | {ever.mean():.1%} | {rung[:, 0].any(axis=0).mean():.1%} |", flush=True)
