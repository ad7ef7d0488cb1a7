import numpy as np
import pytest

from fairtune.errors import InputError
from fairtune.inference.group_tests import empty_combinations, refuse_weightless
from tests.support.outcomes import attribute


def test_a_group_without_weight_is_named():
    groups = attribute([0, 1, 1, -1], groups=["a", "b", "unused"])
    refuse_weightless(groups, np.array([1.0, 0, 2, 0]), "w")
    with pytest.raises(InputError, match="Every row of 'b' in 'group' has weight 0 in 'w'"):
        refuse_weightless(groups, np.array([1.0, 0, 0, 1]), "w")


def test_an_empty_combination_is_named_whether_or_not_it_is_listed():
    singles = attribute([0, 0, 1], "x", ["a", "b"]), attribute([0, 1, 0], "y", ["c", "d"])
    names = ["a & c", "a & d", "b & c", "b & d"]
    for listed in (names, names[:3]):
        assert empty_combinations([*singles, attribute([0, 1, 2], "x & y", listed)]) == ["b & d"]
    assert empty_combinations(singles) == []
