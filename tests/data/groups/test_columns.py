"""Groups from flags and probabilities, the reference group, and shares by weight."""

import numpy as np
import pandas as pd
import pytest

from fairtune.data.packing import pack_rows, unpack_rows
from fairtune.errors import InputError
from tests.data.support import in_order, loans, prepared

ROWS = np.arange(600)
RACE = np.resize(["W", "W", "W", "B", "B", "A"], 600)
FRAME = loans(600).assign(race=RACE)
FLAGGED = loans(600).assign(b=(RACE == "B") * 1, w=RACE == "W")
FLAGS = {"sensitive": "race", "group_columns": {"race": {"B": "b", "W": "w"}}}
ESTIMATED = loans(600).assign(pb=ROWS / 1000, pw=0.9 - ROWS / 1000)
CHANCES = {"sensitive": "race", "group_probabilities": {"race": {"B": "pb", "W": "pw"}}}


def field(dataset, name):
    return in_order(dataset, lambda rows: getattr(rows.sensitive[0], name))


def covered(attribute):
    return [name for name, kept in zip(attribute.groups, attribute.in_target, strict=True) if kept]


def test_flags_are_groups_and_no_features():
    dataset = prepared(FLAGGED.assign(b=FLAGGED.b.mask(ROWS == 3), race=RACE), **FLAGS)
    expected = pd.Series(RACE).map({"B": 0, "W": 1, "A": -1}).mask(ROWS == 3, -1)
    assert list(field(dataset, "codes")) == list(expected)
    assert not {"b", "w", "race"} & set(dataset.summary.features)


def test_one_column_tells_two_groups_apart():
    flagged = prepared(FLAGGED, sensitive="race", group_columns={"race": {"B": "b"}})
    assert flagged.summary.groups == {"race": {"B": 200, "not B": 400}}
    estimated = prepared(ESTIMATED, sensitive="race", group_probabilities={"race": {"B": "pb"}})
    assert estimated.summary.groups == {"race": {"B": 180, "not B": 420}}


def test_probabilities_are_kept_as_they_are():
    frame = ESTIMATED.copy()
    frame.loc[:9, ["pb", "pw"]] = np.nan
    dataset = prepared(frame, **CHANCES | {"sensitive": ["race", "sex"]})
    np.testing.assert_allclose(field(dataset, "probabilities"), frame[["pb", "pw"]])
    summary = dataset.summary
    assert (summary.estimated, summary.unknown) == (["race"], {"race": 10, "sex": 0})
    assert not {"pb", "pw"} & set(summary.features)


def test_probabilities_that_were_rounded_may_pass_1_by_a_little():
    dataset = prepared(ESTIMATED.assign(pb=0.34, pw=0.67), **CHANCES)
    assert field(dataset, "probabilities").sum(axis=1) == pytest.approx(1)


def test_some_rows_may_also_record_their_group():
    known = ROWS < 60
    expected = list(pd.Series(RACE).map({"B": 0, "W": 1, "A": 2}).where(known, -1))
    named = prepared(
        ESTIMATED.assign(race=np.where(known, RACE, None)), **CHANCES, reference={"race": "W"}
    )
    flags = {name: (FLAGGED[name] * 1).where(known) for name in "bw"}
    flagged = prepared(ESTIMATED.assign(**flags), **CHANCES | FLAGS)
    assert list(field(named, "recorded")) == list(field(flagged, "recorded")) == expected
    assert "race" not in named.summary.features
    (stored,) = named.holdout.sensitive
    np.testing.assert_equal(vars(unpack_rows(pack_rows(named.holdout)).sensitive[0]), vars(stored))


def test_cutting_a_probability_is_recorded():
    keys = {"continuous": ["pb", "age"], "sensitive": ["pb", "age"]}
    dataset = prepared(ESTIMATED, bins={"pb": [0.5], "age": [40]}, **keys)
    assert dataset.summary.cut_probabilities == ["pb"]
    with pytest.raises(InputError, match="group_probabilities") as refusal:
        prepared(ESTIMATED, sensitive="pb")
    assert "bins" not in str(refusal.value)


def test_the_target_covers_the_protected_groups_and_the_reference():
    keys = {"reference": {"Race": "w", "sex": "male"}, "protected": {"race": "B"}}
    dataset = prepared(FRAME, sensitive=["race", "sex"], intersect=True, **keys)
    race, _, both = dataset.holdout.sensitive
    assert covered(race) == ["B", "W"]
    assert covered(both) == ["B & female", "B & male", "W & female", "W & male"]
    assert dataset.summary.reference == {"race": "W", "sex": "male", "race & sex": "W & male"}
    assert dataset.summary.protected == {"race": ["B"]}


def test_a_small_reference_stays_and_may_be_a_code():
    frame = FRAME.assign(race=np.resize([1.0] * 5 + [2.0] * 4 + [3.0], 600))
    dataset = prepared(frame, sensitive="race", reference={"race": 3}, min_group_share=0.45)
    assert dataset.holdout.sensitive[0].in_target == (True, False, True)


def test_a_share_is_of_the_weight_of_the_rows_whose_group_is_known():
    frame = FRAME.assign(race=np.where(ROWS < 300, None, RACE), w=np.where(RACE == "A", 4, 1))
    keys = {"sensitive": "race", "min_group_share": 0.25}
    assert prepared(frame, **keys).summary.left_out == {"race": ["A"]}
    weighted = prepared(frame, weight="w", **keys).summary
    assert weighted.left_out == {"race": ["B"]}
    assert weighted.group_shares["race"] == pytest.approx({"A": 4 / 9, "B": 2 / 9, "W": 3 / 9})


@pytest.mark.parametrize(
    ("frame", "keys", "message"),
    [
        (FRAME, {"reference": {"race": "Whte"}}, "'Whte', which is not a group of 'race'"),
        (FRAME, {"reference": {"age": 1}}, "'age', which is not in data.sensitive"),
        (FRAME, {"protected": {"race": "B"}}, "Name it in fairness.reference"),
        (FRAME, {"reference": {"race": "B"}, "protected": {"race": "B"}}, "is in both"),
        (FRAME, {"reference": {"race": "W"}, "metric": "cvm"}, "does not compare pairs"),
        (FRAME.assign(w=(RACE != "A") * 1), {"weight": "w"}, "'A' in 'race' has weight 0 in 'w'"),
        (FLAGGED.assign(b=(ROWS < 2) * 1), FLAGS, "position 0 has more than one flag"),
        (FLAGGED.assign(b=FLAGGED.b * 0.7), FLAGS, "'0.7', but a flag"),
        (FLAGGED.assign(b=0), FLAGS, "No row .* is in the group 'B'"),
        (FLAGGED, FLAGS | {"features": ["age", "b"]}, "a model may not see it"),
        (FLAGGED.drop(columns="w"), FLAGS, "data.group_columns names 'w'"),
        (ESTIMATED.assign(pb=ESTIMATED.pb - 0.01), CHANCES, "can't be negative"),
        (ESTIMATED.assign(pb=ESTIMATED.pb + 0.15), CHANCES, "add up to 1.05"),
        (ESTIMATED.assign(pb=ESTIMATED.pb.mask(ROWS == 4)), CHANCES, "all of them, or none"),
        (ESTIMATED.assign(race=ROWS % 2), CHANCES, "none is named as in"),
        (ESTIMATED, CHANCES | {"metric": "eo_gap"}, "can't be estimated"),
        (ESTIMATED, CHANCES | {"sensitive": ["race", "sex"], "intersect": True}, "can't combine"),
    ],
)
def test_bad_groups_are_refused(frame, keys, message):
    with pytest.raises(InputError, match=message):
        prepared(frame, **{"sensitive": "race"} | keys)


def test_a_recorded_group_that_is_spelt_another_way_is_refused():
    with pytest.raises(InputError, match=r"none is named as in `group_probabilities` \('B'\)"):
        prepared(ESTIMATED.assign(race=np.where(RACE == "B", "Black", RACE)), **CHANCES)


def test_probabilities_that_are_all_zero_are_unknown():
    frame = ESTIMATED.copy()
    frame.loc[:99, ["pb", "pw"]] = 0
    assert np.isnan(field(prepared(frame, **CHANCES), "probabilities")[:100]).all()


def test_a_majority_without_a_flag_is_warned_of():
    assert not any("Every flag" in one for one in prepared(FLAGGED, **FLAGS).warnings)
    dummies = prepared(FLAGGED.assign(w=RACE == "A"), **FLAGS)
    assert any("Every flag of 'race' is 0 in 50%" in one for one in dummies.warnings)
