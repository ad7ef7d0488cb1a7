"""The planned shares, and the weights that undo them."""

import numpy as np
import pandas as pd
import pytest

from fairtune.data.dataset import PARTS
from fairtune.data.packing import pack_rows, unpack_rows
from fairtune.fairness.limit import Limit
from fairtune.inference.assessment import assess
from tests.data.support import loans, prepared


def people(sizes):
    random, group = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    x = random.normal(size=len(group)) + (group > 0)
    approved = np.where(x + random.logistic(size=len(group)) > 0.5, "yes", "no")
    return pd.DataFrame({"x": x, "sex": [f"g{one}" for one in group], "approved": approved})


def shares(dataset, part):
    planned = dataset.summary.group_parts["sex"].values()
    return [getattr(one, part) / (one.train + one.validation + one.holdout) for one in planned]


def test_small_groups_go_to_the_test_and_the_largest_to_training():
    dataset = prepared(people([16_000, 1800, 1100, 600, 500]), metric="impact_ratio", limit=0.7)
    train, validation, holdout = (shares(dataset, part) for part in PARTS)
    assert train[0] >= 0.75
    assert train == sorted(train, reverse=True)
    assert min(train) >= 0.34
    assert min(holdout[2:]) >= 0.37
    assert np.divide(validation, holdout)[1:] == pytest.approx(0.6, abs=0.03)


def test_equal_groups_are_split_alike_and_a_tight_limit_tests_more():
    loose, tight = (prepared(people([2000, 2000]), limit=limit) for limit in (0.3, 0.03))
    assert len(set(shares(tight, "train"))) == 1
    assert tight.train.weights is None
    assert 0.5 <= shares(tight, "train")[0] < shares(loose, "train")[0] <= 0.65


def test_a_hopeless_group_does_not_take_the_test_from_the_others():
    assert min(shares(prepared(people([5000, 5000, 6])), "holdout")[:2]) >= 0.18


def test_the_plan_does_not_depend_on_the_features_or_the_seed():
    frame = people([5000, 400])
    other = prepared(frame.assign(x=frame.x[::-1].to_numpy()), split_seed=3)
    assert other.summary.split.shares == prepared(frame).summary.split.shares


@pytest.mark.parametrize("sizes", [[9000, 700, 300], [9000, 700, 300, 2]])
@pytest.mark.parametrize("weight", [None, "w"])
def test_each_part_describes_the_table(sizes, weight):
    frame = people(sizes).assign(w=lambda rows: np.where(rows.sex == "g1", 3.0, 1.0))
    dataset, weights = prepared(frame, weight=weight), frame.w if weight else frame.w * 0 + 1
    expected = (weights.groupby(frame.sex).sum() / weights.sum()).to_numpy()[:3]
    assert (dataset.holdout.strata is None) == (len(sizes) == 4)
    for rows in (getattr(dataset, part) for part in PARTS):
        found = np.bincount(rows.sensitive[0].codes, rows.weights)[:3] / rows.weights.sum()
        assert found == pytest.approx(expected, abs=0.002)
        favourable = np.average(frame.approved == "yes", weights=weights)
        assert np.average(rows.labels, weights=rows.weights) == pytest.approx(favourable, abs=0.003)


@pytest.mark.parametrize(
    "keys",
    [{"split_shares": [0.6, 0.2, 0.2]}, {"metric": "cvm"}, {"split_time": "n"}],
)
def test_other_splits_keep_equal_shares(keys):
    frame = people([4000, 1000]).sample(frac=1, random_state=0).assign(n=range(5000))
    dataset = prepared(frame, **keys)
    assert not dataset.summary.split.planned
    assert dataset.train.weights is None
    assert shares(dataset, "holdout") == pytest.approx([0.2, 0.2], abs=0.03)
    assert (dataset.holdout.strata is not None) == ("split_shares" in keys)


def test_strata_travel_with_the_rows():
    rows = prepared(people([900, 100])).holdout
    np.testing.assert_equal(vars(unpack_rows(pack_rows(rows)).strata), vars(rows.strata))
    assert rows.strata.rows.sum() == 1000
    assert rows.strata.holdout.sum() == len(rows)


def test_heavy_rows_that_only_the_other_parts_hold_widen_the_bound():
    rows = np.arange(4000)
    frame = loans(4000).assign(part=np.where(rows < 2000, "train", "holdout"))
    frame.loc[1000:1999, "part"] = "validation"

    def verdicts(weights):
        holdout = prepared(frame.assign(w=weights), weight="w", split="part").holdout
        outcomes = holdout.outcomes(np.arange(2000) % 2 * 1.0, 0.5)
        limits = {"dp_gap": 0.1, "ks_gap": 0.1, "smd": 0.2}
        return {assess(Limit(*limit), outcomes).verdict for limit in limits.items()}

    assert verdicts(np.ones(4000)) == {"confirmed"}
    assert verdicts(np.where(rows < 8, 150, 1)) == {"unconfirmed"}
