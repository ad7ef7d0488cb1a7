"""The penalty P of a fine-tuning."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairtune.models.protocol import PenaltyConfig
from fairtune.penalties.protocol import Options
from fairtune.training.penalty import penalty_of
from fairtune.training.testability import without
from tests.support.studies import Bench

CS = PenaltyConfig("cs", 1.0, Options(bandwidth=0.5))


def problem_of(rows=3000, **keys):
    """Of three groups, "behind" trails far and "near" a little."""
    random = np.random.default_rng(0)
    group = random.choice(["big", "near", "behind"], rows, p=[0.5, 0.25, 0.25])
    merit = random.normal(size=rows) - 1.0 * (group == "behind") - 0.4 * (group == "near")
    frame = pd.DataFrame({"sex": group, "merit": merit, "w": random.uniform(0.5, 2, rows)})
    frame["approved"] = np.where(merit + random.logistic(size=rows) > 0, "yes", "no")
    return Bench(frame, weight="w", split_shares=[0.6, 0.2, 0.2], **keys).problem


def margins_of(problem):
    return [
        part.features.numbers[:, 0].astype(float) for part in (problem.train, problem.validation)
    ]


def pressure_on(group, problem, config=CS):
    """Return the share of P's gradient that falls on a group."""
    sex = problem.train.sensitive[0]
    slopes = np.abs(penalty_of(problem, config, aside=False)(*margins_of(problem))[1])
    return slopes[sex.codes == sex.groups.index(group)].sum() / slopes.sum()


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"metric": "impact_ratio", "limit": 0.8},
        {"metric": "eodds_gap"},
        {"metric": "ks_gap"},
        {"metric": "mean_ratio", "limit": 0.8},
    ],
    ids=lambda keys: keys.get("metric", "dp_gap"),
)
def test_the_gradient_agrees_with_finite_differences(keys):
    """Validation is made the training rows, so that all that P measures moves."""
    problem = problem_of(**keys)
    problem = replace(problem, validation=problem.train)
    penalty, margins = penalty_of(problem, CS, aside=False), margins_of(problem)[0]
    slopes, codes = penalty(margins, margins)[1], problem.train.sensitive[0].codes
    for move in (1e-6 * (codes == 1), 1e-6 * np.random.default_rng(1).normal(size=len(margins))):
        above, below = (penalty(one, one)[0] for one in (margins + move, margins - move))
        assert slopes @ move == pytest.approx((above - below) / 2, rel=0.01)


@pytest.mark.parametrize("name", ["cs", "cvm"])
def test_a_step_down_the_gradient_lowers_p_and_shrinking_the_margins_does_not(name):
    problem = problem_of()
    problem = replace(problem, validation=problem.train)
    penalty = penalty_of(problem, replace(CS, name=name), aside=False)
    margins = margins_of(problem)[0]
    value, slopes = penalty(margins, margins)
    moved = margins - 0.05 * slopes / np.abs(slopes).max()
    assert penalty(moved, moved)[0] < 0.95 * value
    assert penalty(margins / 5, margins / 5)[0] == pytest.approx(value, rel=0.01)


def test_the_worst_pair_takes_the_pressure_unless_another_has_less_room():
    problem = problem_of()
    assert pressure_on("near", problem) < 0.1 < 0.3 < pressure_on("behind", problem)
    tight = replace(CS, allowances={"sex": {"near": 0.8}})
    assert pressure_on("near", problem, tight) > 2 * pressure_on("near", problem)


def test_a_group_that_cannot_be_tested_does_not_steer():
    problem, left_out = problem_of(), {"sex": ["behind"]}
    problem = replace(
        problem,
        train=without(problem.train, left_out),
        validation=without(problem.validation, left_out),
    )
    assert pressure_on("behind", problem) < 0.1 < 0.3 < pressure_on("near", problem)
