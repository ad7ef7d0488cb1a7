import numpy as np
import pytest

from fairtune import InputError, size_limits
from fairtune.data.dataset import PARTS
from tests.data.support import in_order, loaded, loans, prepared, saved, warned

FRAME = loans(500)
ROWS = np.arange(len(FRAME))


def names_by_row(dataset, index=0):
    groups = np.array([*dataset.train.sensitive[index].groups, "?"])
    return list(groups[in_order(dataset, lambda rows: rows.sensitive[index].codes)])


def parts_of(dataset, values):
    return [values[dataset.positions[part]] for part in PARTS]


def test_groups_called_na_or_none_are_kept_and_empty_ones_counted(tmp_path):
    path = saved(tmp_path, FRAME.assign(sex=np.resize(["NA", "None", "EU", ""], 500)).to_csv())
    dataset = loaded(path)
    assert dataset.summary.groups == {"sex": {"EU": 125, "NA": 125, "None": 125}}
    assert (dataset.summary.unknown, dataset.summary.rows) == ({"sex": 125}, 500)
    assert warned(dataset, "'NA'", "counts as a group")
    assert loaded(path, missing={"sex": "NA"}).summary.unknown == {"sex": 250}


def test_codes_are_named_without_a_point_and_in_order():
    dataset = prepared(FRAME.assign(sex=np.resize([10.0, 2.0, 1.0, np.nan], 500)))
    assert dataset.train.sensitive[0].groups == ("1", "2", "10")
    assert names_by_row(dataset)[:4] == ["10", "2", "1", "?"]


def test_the_combination_has_what_occurs_and_is_targeted_only_on_request():
    race = np.where(FRAME.sex == "male", np.resize(["A", "B"], 500), "A").astype(object)
    race[FRAME.sex.eq("male").idxmax()], race[499] = "C", None
    frame = FRAME.assign(race=race)
    dataset = prepared(frame, sensitive=["sex", "race"])
    both = dataset.train.sensitive[2]
    assert (both.name, both.targeted) == ("sex & race", False)
    assert both.groups == ("female & A", "male & A", "male & B", "male & C")
    assert names_by_row(dataset, 2) == list((frame.sex + " & " + frame.race).fillna("?"))
    ruled = prepared(frame, sensitive=["sex", "race"], rule="nyc-ll144", limit=None)
    assert ruled.holdout.sensitive[2].in_target == (True, True, True, False)
    assert ruled.summary.left_out == {"race": ["C"], "sex & race": ["male & C"]}
    assert warned(ruled, "left out", "'C'")


def test_continuous_attributes_are_cut_or_used_directly():
    keys = {"sensitive": "balance", "continuous": "balance"}
    cut = prepared(FRAME, sensitive="age", continuous="age", bins={"age": [40]})
    assert names_by_row(cut) == list(np.where(FRAME.age >= 40, "40 and over", "under 40"))
    equal = prepared(FRAME, bins=3, split_shares=[0.6, 0.2, 0.2], **keys).train.sensitive[0]
    assert (list(np.bincount(equal.codes)), equal.values) == ([100, 100, 100], None)
    direct = prepared(FRAME, metric="cvm", **keys)
    assert len(direct.train.sensitive[0].groups) == 4
    assert list(in_order(direct, lambda rows: rows.sensitive[0].values)) == list(FRAME.balance)


def test_a_measure_is_not_taken_for_groups_silently():
    assert warned(prepared(FRAME, sensitive="age"), "group of its own", "`continuous`")
    with pytest.raises(InputError, match=f"limit of {size_limits.GROUPS} groups.*`continuous`"):
        prepared(FRAME, sensitive="balance")


def test_a_random_split_is_stratified_and_follows_only_its_own_seed():
    frame = FRAME.assign(sex=FRAME.sex.mask(ROWS < 5, "other"))
    dataset = prepared(frame, split_shares=[0.6, 0.2, 0.2])
    assert dataset.summary.parts.to_json() == {"train": 300, "validation": 100, "holdout": 100}
    for cell in (frame.sex, frame.sex + frame.approved):
        for _, rows in frame.groupby(cell):
            counts = [part.sum() for part in parts_of(dataset, np.isin(ROWS, rows.index))]
            assert counts == pytest.approx(np.array([0.6, 0.2, 0.2]) * len(rows), abs=1)
    holdout = list(prepared(frame).positions["holdout"])
    assert list(prepared(frame, seed=9).positions["holdout"]) == holdout
    assert list(prepared(frame, split_seed=9).positions["holdout"]) != holdout
    assert len(prepared(frame, split_shares=[0.5, 0.1, 0.4]).holdout) == 200


def test_split_by_keeps_rows_together():
    person = np.random.default_rng(0).integers(0, 120, 500)
    dataset = prepared(FRAME.assign(person=person), split_by="person")
    train, validation, holdout = map(set, parts_of(dataset, person))
    assert len(train) + len(validation) + len(holdout) == len(set(person))
    assert len(dataset.holdout) == pytest.approx(100, abs=8)
    pairs = set(zip(dataset.holdout.clusters, person[dataset.positions["holdout"]], strict=True))
    assert len(pairs) == len(holdout) == len(set(dataset.holdout.clusters))
    assert "person" not in dataset.schema.columns
    frame = FRAME.assign(person=person, part=np.resize(PARTS, 500))
    with pytest.raises(InputError, match="also puts in another part"):
        prepared(frame, split_by="person", split="part")


def test_split_time_orders_by_date_and_not_by_spelling():
    days = FRAME.opened.astype("datetime64[s]")
    dataset = prepared(FRAME.assign(opened=days.dt.strftime("%d/%m/%Y")), split_time="opened")
    train, validation, holdout = parts_of(dataset, days.to_numpy())
    assert train.max() < validation.min() <= validation.max() < holdout.min()
    assert len(train) == pytest.approx(300, abs=5)
