"""How often the alarm rings, at the limit and over it. ``python -m benchmarks.monitor``"""

import numpy as np
from scipy.special import ndtri

from fairtune.deployment.monitoring.alarm import hold
from fairtune.metrics import Outcomes, Sensitive, Target

RUNS, PERIODS, OVER = 1000, 12, 4
#: The favoured group's selection rate.
RATE = 0.55
#: The target, and the rows of the favoured group and of each other, all of which are at the limit.
CASES = {
    "`dp_gap`, 500 and 500": (Target("dp_gap", 0.1), [500, 500]),
    "`impact_ratio`, 2,000 and 150": (Target("impact_ratio", 0.8), [2000, 150]),
    "`dp_gap`, five groups of 400": (Target("dp_gap", 0.1), [400] * 5),
    "`ks_gap`, 500 and 500": (Target("ks_gap", 0.1), [500, 500]),
}


def rates_of(target: Target, sizes: list[int], errors: float) -> np.ndarray:
    """Return the groups' rates, with the last so many standard errors over the limit."""
    at_limit = RATE * target.limit if target.kind.floor else RATE - target.limit
    factor = target.limit if target.kind.floor else 1
    last = at_limit
    for _ in range(20):
        error = np.sqrt(last * (1 - last) / sizes[-1] + factor**2 * RATE * (1 - RATE) / sizes[0])
        last = at_limit - errors * error
    return np.array([RATE, *[at_limit] * (len(sizes) - 2), last])


def rings(target: Target, sizes: list[int], rates: np.ndarray, period: int, random) -> bool:
    codes = np.repeat(np.arange(len(sizes)), sizes)
    scores = random.normal(ndtri(rates)[codes])
    groups = Sensitive("group", tuple("abcde"[: len(sizes)]), codes, (True,) * len(sizes))
    return hold(target, Outcomes(scores, scores > 0, (groups,)), period).alarm


if __name__ == "__main__":
    print("| metric and rows a period | any false alarm | rings in period 1 | in period 12 |")
    print("| --- | ---: | ---: | ---: |")
    for name, (target, sizes) in CASES.items():
        random = np.random.default_rng(0)
        fair, unfair = (rates_of(target, sizes, errors) for errors in (0, OVER))
        false = [
            any(rings(target, sizes, fair, period + 1, random) for period in range(PERIODS))
            for _ in range(RUNS)
        ]
        true = [
            [rings(target, sizes, unfair, k, random) for _ in range(RUNS)] for k in (1, PERIODS)
        ]
        print(f"| {name} |", *(f"{np.mean(one):.1%} |" for one in (false, *true)), flush=True)
