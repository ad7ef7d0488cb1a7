import numpy as np
import pytest

from fairtune.errors import InputError
from fairtune.models import registry
from fairtune.models.problem import DecisionRule
from fairtune.models.space import Setting, with_overrides

MLP = registry.find("mlp").space(10_000)


def test_a_value_fixes_a_setting_and_a_range_moves_its_default():
    space = with_overrides(MLP, {"hidden": [8], "learning_rate": {"min": 0.1, "max": 1}})
    assert (space["hidden"].default, space["hidden"].choices) == ([8], None)
    assert (space["learning_rate"].default, space["learning_rate"].between) == (0.1, (0.1, 1.0))


@pytest.mark.parametrize(
    "written",
    [
        {"hidden": 64},
        {"hidden": {"min": [1], "max": [2]}},
        {"epochs": 0},
        {"epochs": True},
        {"epochs": 1.5},
        {"epochs": {"min": 9, "max": 3}},
        {"epochs": {"least": 1}},
        {"optimiser": {"choices": ["adam", "eve"]}},
        {"optimiser": {"choices": []}},
        {"dropout": 1.0},
    ],
    ids=str,
)
def test_a_bad_setting_is_refused_by_name(written):
    with pytest.raises(InputError, match=f"model.{next(iter(written))}"):
        with_overrides(MLP, written)


def test_narrowing_stays_inside_the_range():
    leaves = Setting(16, (8, 32), log=True)
    assert leaves.around(30, 0.5).between == (15, 32)
    assert leaves.around(30, 0).between == (30, 30)


def test_a_selection_rate_is_met_as_nearly_as_ties_and_weights_allow():
    scores = np.array([1.0, 2, 3, 3, 3, 4, 5, 6, 7, 8])
    assert (scores > DecisionRule(selection_rate=0.2).threshold_for(scores, None)).sum() == 2
    assert (scores > DecisionRule(selection_rate=0.6).threshold_for(scores, None)).sum() == 5
    weights = np.array([1.0] * 9 + [9.0])
    assert (scores > DecisionRule(selection_rate=0.5).threshold_for(scores, weights)).sum() == 1
