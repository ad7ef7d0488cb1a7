import pytest

from fairtune.errors import InputError
from fairtune.spec import study_from_keywords
from fairtune.training import search_space
from fairtune.training.search_space import check_hyperparameters
from tests.support.studies import LENDING

CONTINUOUS = {"sensitive": ["age"], "continuous": ["age"], "metric": "cvm"}


def spec(**keys):
    return study_from_keywords(**LENDING | keys)


@pytest.mark.parametrize(
    ("keys", "pairs"),
    [
        ({}, [(f, p) for f in ("trees", "scorecard", "mlp") for p in ("cs", "cvm")]),
        ({"on": "hidden"}, [("mlp", "cs")]),
        (
            {"monotone": {"income": 1}, "penalty": "cs+0.5*kl"},
            [("trees", "cs+0.5*kl"), ("scorecard", "cs+0.5*kl")],
        ),
        ({"image": "file", "penalty": "cvm"}, [("resnet18", "cvm")]),
        (CONTINUOUS, [("trees", "cvm"), ("scorecard", "cvm"), ("mlp", "cvm")]),
    ],
)
def test_the_defaults_leave_out_what_cannot_work(keys, pairs):
    assert search_space.pairs_of(spec(**keys)) == pairs


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"family": "trees", "on": "hidden"}, "'cs' is set on the hidden layer, and 'trees'"),
        ({"penalty": "cvm", "on": "hidden"}, "'cvm' has no form on the hidden layer"),
        ({"family": "mlp", "monotone": {"income": 1}}, "'mlp' can't honour model.monotone"),
        ({"family": "resnet18"}, "Set data.image"),
        ({"family": "trees", "image": "file"}, "does not read data.image"),
        ({"penalty": ["cvm", "cs"], **CONTINUOUS}, "'cs' compares groups, and 'age' is continuous"),
        ({"penalty": "eo", "favourable": None}, "'eo' needs a classification"),
        ({"family": "tree"}, "Did you mean 'trees'"),
        ({"penalty": "cmv"}, "no penalty 'cmv'"),
        ({"family": "trees", "hidden": [8]}, "model.hidden is a setting of the family 'mlp'"),
        ({"leafs": 8}, "Did you mean 'leaves'"),
        ({"model": {"confidence": 0.9}}, r"goes under \[fairness\]"),
    ],
)
def test_what_cannot_work_is_refused_by_name(keys, message):
    with pytest.raises(InputError, match=message):
        check_hyperparameters(spec(**keys), 1000)


def test_epsilon_is_searched_in_units_of_the_rows_that_the_penalty_sees():
    trees = search_space.smoothing_of(spec(), "trees", "cvm", {}, 40_000)["epsilon"]
    mlp = search_space.smoothing_of(spec(), "mlp", "cvm", {"batch_size": 400}, 40_000)["epsilon"]
    assert mlp.default == pytest.approx(100 * trees.default)
    assert 1 / 40_000 < trees.between[0] < trees.default < trees.between[1] < 100 / 40_000
    assert (
        search_space.smoothing_of(spec(epsilon=0.5), "trees", "cvm", {}, 10)["epsilon"].default
        == 0.5
    )
