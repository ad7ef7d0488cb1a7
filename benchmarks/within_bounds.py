"""Do the bounds of ratios of means, and of pooled comparisons, keep their confidence?

``python -m benchmarks.within_bounds [--runs N] [--only TEXT]``

Each case sets the limit to the population's true value, so both a pass and a "broken" are errors,
and each should happen in at most 5% of the runs. Exits 1 if one happens significantly more often.
"""

import sys
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtr

from benchmarks.bounds import simulate
from fairtune.data.groups.within import with_table_sizes
from fairtune.fairness.registry import find_metric
from fairtune.metrics import Outcomes, Sensitive
from fairtune.metrics.within import Within
from fairtune.tasks import Squared
from fairtune.types import Floats, Ints

#: Where it is not known exactly, the truth is measured on about so many rows.
_POPULATION = 2_000_000


@dataclass(frozen=True)
class Jobs:
    """Pay is a job's level, times a factor for the first group, times noise.

    A row is selected above a pay of ``cut``. Jobs differ in their level, and the better paid ones
    hold fewer of the first group.
    """

    #: How many jobs have each number of rows. One job alone is compared without strata.
    sizes: dict[int, int]
    share: float = 0.4
    factor: float = 0.85
    #: The factor in the jobs of under ten rows, if it is another.
    factor_in_small: float | None = None
    #: The standard deviation of the noise's logarithm, or "pareto" for a tail of index 2.5.
    noise: float | Literal["pareto"] = 0.5
    cut: float = 1.3
    weighted: bool = False
    #: Each person has so many rows, which share most of their noise.
    repeats: int = 1
    #: The share of the table that is tested, as a holdout is.
    part: float = 1.0
    lower_is_favourable: bool = False

    @cached_property
    def _levels(self) -> Floats:
        """The jobs are the same in every sample, and evenly spread within each size."""
        return np.concatenate([(np.arange(n) + 0.5) / n * 2 - 1 for n in self.sizes.values()])

    def _noise(self, rows: int, random: np.random.Generator) -> Floats:
        if self.noise == "pareto":
            return 1 + random.pareto(2.5, rows)
        return random.lognormal(0, self.noise, rows)

    def table(self, random: np.random.Generator, copies: int = 1) -> Outcomes:
        sizes = np.tile(np.repeat(list(self.sizes), list(self.sizes.values())), copies)
        jobs = np.repeat(np.arange(len(sizes)), sizes)
        levels = np.tile(self._levels, copies)[jobs]
        groups = (random.random(len(jobs)) > self.share * (1 - levels / 2)).astype(np.int32)
        factors = np.where(sizes[jobs] < 10, self.factor_in_small or self.factor, self.factor)
        pay = np.exp(levels / 2) * np.where(groups, 1, factors) * self._noise(len(jobs), random)
        weights = random.lognormal(0, 0.7, len(jobs)) if self.weighted else None
        labels = (random.random(len(jobs)) < pay / (1 + pay)) * 1.0
        sensitive = Sensitive("group", ("a", "b"), groups, (True, True))
        if len(self._levels) > 1:
            within = Within(("job",), ("",) * len(sizes), jobs)
            sensitive = replace(sensitive, stratifications=(within,), within_columns=("job",))
        outcomes = Outcomes(pay, pay > self.cut, (sensitive,), labels, weights=weights)
        if self.lower_is_favourable:
            against_a = (replace(sensitive, reference=0),)
            outcomes = replace(outcomes, scores=-pay, sensitive=against_a, task=Squared("lower"))
        if self.repeats == 1:
            return outcomes
        people: Ints = np.repeat(np.arange(len(jobs)), self.repeats)
        pay = pay[people] * random.lognormal(0, 0.1, len(people))
        return replace(outcomes.take(people), scores=pay, selected=pay > self.cut, clusters=people)

    def _pooled_rates(self) -> Floats:
        """Return the exact ones. A job of n rows is expected to weigh (n − 1) · p · (1 − p)."""
        sizes = np.repeat(list(self.sizes), list(self.sizes.values()))
        shares = self.share * (1 - self._levels / 2)
        factors = np.where(sizes < 10, self.factor_in_small or self.factor, self.factor)
        logs = self._levels / 2 + np.log([factors, np.ones(len(sizes))]) - np.log(self.cut)
        weights = (sizes - 1) * shares * (1 - shares)
        return np.asarray(np.average(ndtr(logs / float(self.noise)), axis=1, weights=weights))

    def truth(self, metric: str) -> float:
        if metric == "mean_ratio":
            return self.factor
        if metric in ("dp_gap", "impact_ratio") and not self.weighted and self.repeats == 1:
            low, high = self._pooled_rates()
            return float(high - low if metric == "dp_gap" else low / high)
        copies = _POPULATION // sum(rows * count for rows, count in self.sizes.items())
        kind = find_metric(metric)
        value = kind.value(kind.cohorts(self.table(np.random.default_rng(10**6), copies)))
        assert value is not None
        return value

    def draw(self, random: np.random.Generator) -> Outcomes:
        table = self.table(random)
        if self.part == 1:
            return table
        assert table.labels is not None
        sensitive = with_table_sizes(table.sensitive, table.labels, table.row_weights())
        table = replace(table, sensitive=sensitive)
        return table.take(random.random(len(table.scores)) < self.part)


ONE, FEW, PAIRS, TINY = {2000: 1}, {300: 6}, {2: 1000}, {2: 300, 3: 200, 5: 160}
MIXED = {500: 8, 3: 1500}

CASES: list[tuple[str, str, Jobs]] = [
    ("mean_ratio", "log-normal scores", Jobs(ONE)),
    ("mean_ratio", "log-normal scores, σ = 2", Jobs(ONE, factor=0.6, noise=2.0)),
    ("mean_ratio", "a Pareto tail", Jobs(ONE, noise="pareto")),
    ("mean_ratio", "σ = 1.5, the lower group has 50 rows", Jobs(ONE, 0.025, 0.5, noise=1.5)),
    ("mean_ratio", "σ = 1.5, the higher group has 50 rows", Jobs(ONE, 0.975, 0.5, noise=1.5)),
    ("mean_ratio", "weights, repeated people", Jobs({700: 1}, weighted=True, repeats=3)),
    ("mean_ratio", "lower is favourable, a reference", Jobs(ONE, lower_is_favourable=True)),
    ("fpr_gap", "two groups", Jobs(ONE, factor=0.7)),
    ("fpr_gap", "rare decisions, a 200-row group", Jobs(ONE, 0.9, 0.6, cut=2.0)),
    ("impact_ratio", "within 6 large strata", Jobs(FEW)),
    ("impact_ratio", "within 1,000 strata of two", Jobs(PAIRS)),
    ("impact_ratio", "within tiny strata, rare decisions", Jobs(TINY, cut=2.8)),
    ("impact_ratio", "within 30 strata of four", Jobs({4: 30}, factor=0.7, cut=1.0)),
    ("impact_ratio", "within tiny strata, weights", Jobs(TINY, weighted=True)),
    ("dp_gap", "within tiny strata", Jobs(TINY)),
    ("dp_gap", "within tiny strata, a 100-row group", Jobs(TINY, share=0.05, factor=0.6)),
    ("dp_gap", "within tiny strata, repeated people", Jobs({2: 150, 5: 80}, repeats=3)),
    (
        "dp_gap",
        "within, a fifth of a table in which only tiny strata are unfair",
        Jobs(MIXED, factor=1.0, factor_in_small=0.4, part=0.2),
    ),
    ("fpr_gap", "within tiny strata", Jobs(TINY, factor=0.7)),
    ("smd", "within tiny strata", Jobs(TINY)),
    ("smd", "within 6 large strata, σ = 1", Jobs(FEW, factor=0.7, noise=1.0)),
    ("mean_ratio", "within tiny strata", Jobs(TINY, noise=0.1)),
    ("mean_ratio", "within tiny strata, σ = 1.5", Jobs(TINY, factor=0.6, noise=1.5)),
    ("mean_ratio", "within 6 large strata, a Pareto tail", Jobs(FEW, noise="pareto")),
]


if __name__ == "__main__":
    sys.exit(simulate(CASES, __doc__, runs=2000))
