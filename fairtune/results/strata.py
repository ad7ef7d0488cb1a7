"""A comparison that is pooled over strata. A list of two is for the two groups, in their order."""

from fairtune.results.record import Record


class StratumRow(Record):
    name: str
    rows: list[int]
    #: The groups' selection rates, or their mean scores.
    means: list[float]
    #: The metric, for the first group against the second. It is past parity if they change sides.
    value: float | None
    #: Its share of the pooled comparison.
    weight: float
    #: Whether it misses the limit beyond chance, allowing for the number of strata.
    broken: bool


class PooledComparison(Record):
    """The two groups that set a pooled figure, the less favoured first."""

    columns: list[str]
    groups: list[str]
    #: The true label of the rows that are compared, if the metric looks at one.
    label: int | None
    means: list[float]
    value: float | None
    #: Mantel and Haenszel's odds ratio of being selected, for a metric of decisions.
    odds_ratio: float | None
    #: The metric of the same two groups, without strata.
    overall: float | None
    #: How many strata have rows, and how many hold both groups.
    strata: int
    shared: int
    #: The share of each group's weight that is in those.
    covered: list[float]
    #: The heaviest strata that have enough people of both groups to be shown.
    shown: list[StratumRow]
    #: Of the test that all of those have the pooled figure.
    p_value: float | None
