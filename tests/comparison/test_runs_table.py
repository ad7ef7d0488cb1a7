import pytest

from fairtune.comparison.runs_table import choose
from fairtune.fairness.limit import Limit
from fairtune.results.comparison import Run


def run(strength, accuracy, value, *, metric="dp_gap", collapsed=False):
    """The holdout says the opposite of validation, so a choice that reads it is wrong."""
    return Run.model_construct(
        strength=strength,
        collapsed=collapsed,
        holdout={"accuracy": 1 - accuracy, metric: 1 - (value or 0)},
        validation={"accuracy": accuracy, metric: value},
    )


@pytest.mark.parametrize(("limit", "expected"), [(0.2, 1), (0.05, 2), (0.03, 3), (0.001, 3)])
def test_the_most_useful_within_the_limit_or_else_the_fairest(limit, expected):
    runs = [run(1, 0.85, 0.1), run(2, 0.83, 0.05), run(3, 0.8, 0.01), run(4, 0.79, 0.02)]
    runs += [run(5, 0.9, 0.0, collapsed=True), run(6, 0.9, None)]
    assert choose(runs, Limit("dp_gap", limit), "accuracy").strength == expected


@pytest.mark.parametrize(("limit", "expected"), [(0.8, 2), (0.99, 3)])
def test_an_impact_ratio_is_a_floor(limit, expected):
    figures = [(1, 0.85, 0.5), (2, 0.83, 0.85), (3, 0.8, 0.95)]
    runs = [run(*one, metric="impact_ratio") for one in figures]
    assert choose(runs, Limit("impact_ratio", limit), "accuracy").strength == expected


def test_nothing_is_chosen_among_collapsed_models():
    assert choose([run(1, 0.7, 0.0, collapsed=True)], Limit("dp_gap", 0.1), "accuracy") is None
