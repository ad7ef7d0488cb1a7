"""How often is a model confirmed, rightly and wrongly? ``python -m benchmarks.confirmation``

The first table runs ``confirm`` on known populations. With the candidate exactly on the limit, at
most 67 of 1,000 runs may be confirmed; with two groups and a candidate three standard errors
inside it, at least 850 must be. Exits 1 otherwise.

The second table compares ``choose_sequence`` with simpler ways of choosing, on simulated searches.
"""

import sys
from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

from benchmarks.populations import Groups
from fairtune.metrics import Target
from fairtune.study.candidates import Candidate
from fairtune.study.confirmation import choose_sequence, confirm
from fairtune.types import Floats

RUNS, MOST_FALSE, FEWEST_TRUE = 1000, 67, 850
TWO, FIVE, RARE = (6500, 3250), (5000, 2500, 1200, 600, 300), (2000, 100)

ON_THE_LIMIT: list[tuple[str, str, Groups]] = [
    ("dp_gap", "two groups", Groups(TWO, (0.20, 0.15))),
    ("dp_gap", "five unequal groups", Groups(FIVE, (0.30, 0.25, 0.25, 0.25, 0.20))),
    ("dp_gap", "100-row group below, low rates", Groups(RARE, (0.12, 0.07))),
    ("dp_gap", "100-row group above, low rates", Groups(RARE, (0.02, 0.07))),
    ("impact_ratio", "two groups", Groups(TWO, (0.20, 0.16))),
    ("impact_ratio", "five unequal groups", Groups(FIVE, (0.50, 0.45, 0.45, 0.45, 0.40))),
    ("impact_ratio", "100-row group below, low rates", Groups(RARE, (0.15, 0.06))),
    ("impact_ratio", "100-row group above, low rates", Groups(RARE, (0.05, 0.125))),
]


def count_confirmed(target: Target, population: Groups, seed: int) -> int:
    random = np.random.default_rng(seed)
    only = [Candidate("only", 0.0, population.truth(target.metric), chance=1.0, origin=None)]
    verdicts = (confirm(target, only, lambda _: population.draw(random)) for _ in range(RUNS))
    return sum(confirmation.verdict == "confirmed" for confirmation in verdicts)


def limit_beyond(metric: str, population: Groups, errors: float) -> float:
    """Return the limit that lies so many standard errors beyond two groups' true value."""
    rates, truth = np.array(population.rates), population.truth(metric)
    variances = rates * (1 - rates) / np.array(population.sizes)
    if metric == "impact_ratio":
        return float(truth - errors * truth * np.sqrt(np.sum(variances / rates**2)))
    return float(truth + errors * np.sqrt(variances.sum()))


def known_populations() -> bool:
    print(f"| metric | case | truth | limit | confirmed of {RUNS:,} |")
    print("| --- | --- | ---: | ---: | ---: |")
    cases = [(m, name, p, p.truth(m), range(MOST_FALSE + 1)) for m, name, p in ON_THE_LIMIT]
    cases += [
        (m, f"{name}, 3 SE inside", p, limit_beyond(m, p, 3), range(FEWEST_TRUE, RUNS + 1))
        for m, name, p in ON_THE_LIMIT
        if p.sizes == TWO
    ]
    met = True
    for seed, (metric, name, population, limit, allowed) in enumerate(cases):
        count = count_confirmed(Target(metric, limit), population, seed)
        truth = population.truth(metric)
        print(f"| `{metric}` | {name} | {truth:.3f} | {limit:.3f} | {count} |", flush=True)
        met &= count in allowed
    return met


TARGET = Target("dp_gap", 0.05)
Chooser = Callable[[list[Candidate]], list[Candidate]]


def most_useful(candidates: list[Candidate], chance: float) -> list[Candidate]:
    """Return the most useful candidate within the limit that has ``chance``, else the safest."""
    within = [candidate for candidate in candidates if TARGET.allows(candidate.value)]
    chance = min(chance, max(candidate.chance for candidate in within))
    return [max((c for c in within if c.chance >= chance), key=lambda c: c.utility)]


RULES: dict[str, Chooser] = {
    "`choose_sequence`": lambda candidates: choose_sequence(TARGET, candidates),
    "the safest alone": lambda candidates: most_useful(candidates, 1.0),
    "the most useful with a 90% chance": lambda candidates: most_useful(candidates, 0.9),
    "the most useful within the limit": lambda candidates: most_useful(candidates, 0.0),
}


def simulated_search(
    error: float, random: np.random.Generator
) -> tuple[list[Candidate], Floats, Floats]:
    """Return 40 candidates, their true utilities, and their bounds on the holdout.

    Half are spread widely and half lie near the aim. Utility falls with the square of the gap
    closed, and the models are alike, so their errors on one sample are correlated at 0.85.
    """

    def noise() -> Floats:
        return error * (0.85**0.5 * random.normal() + 0.15**0.5 * random.normal(size=40))

    margin = float(ndtri(TARGET.confidence)) * error
    aim = TARGET.limit - margin
    gaps = np.concatenate([random.uniform(-0.01, 0.15, 20), random.normal(aim, 0.012, 20)])
    utilities = 0.87 - 0.6 * (0.18 - gaps) ** 2 - random.exponential(0.003, 40)
    seen, seen_utilities = gaps + noise(), utilities + 0.4 * noise()
    chances = ndtr((aim - seen) / error / 2**0.5) - ndtr((-aim - seen) / error / 2**0.5)
    candidates = [
        Candidate(i, seen_utilities[i], abs(seen[i]), chances[i], None) for i in range(40)
    ]
    return candidates, utilities, np.abs(gaps + noise()) + margin


def sequences() -> None:
    print("| standard error | candidates tested | confirmed | mean utility |")
    print("| ---: | --- | ---: | ---: |")
    for error in (0.004, 0.009, 0.016):
        random = np.random.default_rng(0)
        searches = [simulated_search(error, random) for _ in range(RUNS)]
        searches = [s for s in searches if any(TARGET.allows(c.value) for c in s[0])]
        for name, rule in RULES.items():
            results = []
            for candidates, utilities, bounds in searches:
                keys = [candidate.model for candidate in rule(candidates)]
                passes = int(np.cumprod(bounds[keys] <= TARGET.limit).sum())
                results.append((passes > 0, utilities[keys[max(passes - 1, 0)]]))
            confirmed, utility = np.mean(results, axis=0)
            print(f"| {error} | {name} | {confirmed:.1%} | {utility:.4f} |")


if __name__ == "__main__":
    kept = known_populations()
    print()
    sequences()
    sys.exit(0 if kept else 1)
