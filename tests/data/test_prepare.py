import json
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

from fairtune import FairtuneError, InputError, size_limits
from fairtune.data import packing
from fairtune.data.dataset import PARTS
from fairtune.data.labels import twins_of
from fairtune.data.packing import pack_rows, unpack_rows
from fairtune.files import to_json
from fairtune.spec import TableOptions
from fairtune.tables.column import levels_of
from fairtune.tables.reading import table_from_frame
from tests.data.support import in_order, loaded, loans, prepared, saved, warned

FRAME = loans(200)
ROWS = np.arange(len(FRAME))


def with_cell(name, value, row=3):
    return FRAME.assign(**{name: FRAME[name].astype(object).mask(row == ROWS, value)})


def test_rows_hold_the_frames_values_and_leave_it_unchanged():
    frame = FRAME.assign(w=ROWS / 7, old=-ROWS)
    before = frame.copy(deep=True)
    keys = {"incumbent": "old", "incumbent_lower_is_favourable": True}
    dataset = prepared(frame.assign(day=ROWS), weight="w", split_time="day", **keys)
    pd.testing.assert_frame_equal(frame, before)
    schema = dataset.schema
    assert schema.numeric == ("age", "income", "debt_to_income", "balance", "opened")
    assert (list(schema.categorical), schema.labels) == (["home", "city"], ("yes", "no"))
    numbers = in_order(dataset, lambda rows: rows.features.numbers)
    np.testing.assert_array_equal(numbers[:, 1], FRAME.income.astype("float32"))
    codes = in_order(dataset, lambda rows: rows.features.codes[:, 0])
    assert list(np.array([*schema.categorical["home"], ""])[codes]) == list(FRAME.home.fillna(""))
    assert list(in_order(dataset, lambda rows: rows.labels)) == list(FRAME.approved == "yes")
    assert list(in_order(dataset, lambda rows: rows.weights)) == list(frame.w)
    assert list(in_order(dataset, lambda rows: rows.incumbent)) == list(ROWS)
    assert json.loads(to_json(dataset.summary.to_json())) == dataset.summary.to_json()
    assert dataset.summary.groups == {"sex": FRAME.sex.value_counts().to_dict()}


@pytest.mark.parametrize(
    ("frame", "keys", "message"),
    [
        (FRAME, {"target": "aproved"}, "data.target names 'aproved'.*Did you mean 'approved'"),
        (FRAME, {"drop": ["nothing"]}, "data.drop names 'nothing'"),
        (FRAME, {"recode": {"nothing": {"a": "b"}}}, "`recode` names 'nothing'"),
        (FRAME, {"favourable": "granted"}, "'granted', which does not occur.*'yes'"),
        (FRAME, {"favourable": None}, "looks like labels.*never guessed"),
        (FRAME.assign(approved=ROWS % 2), {"favourable": None}, "looks like labels"),
        (with_cell("approved", "yes."), {}, 'another spelling.*approved = { "yes." = "yes" }'),
        (with_cell("sex", "male."), {}, "another spelling"),
        (with_cell("approved", "True"), {}, 'another spelling.*approved = { True = "yes" }'),
        (FRAME.assign(approved="yes"), {}, "only one class"),
        (FRAME.assign(approved=np.where(ROWS, "no", "yes")), {}, "one class.*in the .* part"),
        (FRAME, {"keep": {"sex": ["male"]}}, "only one group, 'male'"),
        (FRAME, {"keep": {"sex": ["male", "femal"]}}, "Did you mean 'female'"),
        (FRAME, {"keep": {"age": {"min": 200}}}, "leaves no rows"),
        (FRAME.assign(sex=ROWS < 9), {"min_group_share": 0.1}, "fewer than two groups"),
        (FRAME.assign(sex=ROWS / 200), {}, "probabilities of group membership are not groups"),
        (FRAME[:0], {}, "empty"),
        (FRAME[["sex", "approved"]], {}, "No features"),
        (with_cell("income", "lots"), {}, "'income' has 'lots'.*`numeric`"),
        (FRAME, {"weight": "balance"}, "a weight must be"),
        (FRAME, {"weight": "income"}, "has no value, but a weight"),
        (FRAME.assign(w=0), {"weight": "w"}, "weight 0"),
        (FRAME, {"monotone": {"home": 1}}, "'home' holds categories"),
        (FRAME, {"monotone": {"incom": 1}}, "Did you mean 'income'"),
        (FRAME.assign(part="test"), {"split": "part"}, "'test', but data.split needs"),
        (FRAME.assign(part="train"), {"split": "part"}, "validation part empty"),
        (FRAME.assign(site=ROWS % 2), {"split_by": "site"}, "too few for three parts"),
        (FRAME, {"sensitive": "age", "continuous": "age", "bins": [5]}, "empty group"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(frame, keys, message):
    with pytest.raises(InputError, match=message):
        prepared(frame, **keys)


@pytest.mark.parametrize(
    ("good", "bad", "favourable", "labels"),
    [
        (True, False, True, ("True", "False")),
        (0.0, 1.0, 0, ("0", "1")),
        (-1, 1, "-1", ("-1", "1")),
        (">50K", "<=50K", ">50k", (">50K", "<=50K")),
        ("None", "Some", "None", ("None", "Some")),
        ("ok", "NA", "ok", ("ok", "NA")),
    ],
)
def test_labels_can_be_any_two_values(good, bad, favourable, labels):
    dataset = prepared(FRAME.assign(approved=np.where(ROWS < 70, good, bad)), favourable=favourable)
    assert dataset.schema.labels == labels
    assert list(in_order(dataset, lambda rows: rows.labels)) == list(ROWS < 70)


def test_more_labels_are_the_favourable_ones_against_the_rest():
    dataset = prepared(FRAME.assign(approved=np.resize(list("ABCD"), 200)), favourable=["A", "B"])
    assert dataset.schema.labels == ("favourable", "other")
    assert dataset.summary.labels.other == ["C", "D"]
    assert warned(dataset, "'A', 'B'", "'C', 'D'")
    ranged = prepared(FRAME, target="age", favourable={"min": 40})
    assert list(in_order(ranged, lambda rows: rows.labels)) == list(FRAME.age >= 40)


def test_dropped_rows_are_counted_and_keep_their_positions(tmp_path):
    frame = FRAME.assign(approved=FRAME.approved.mask(ROWS < 2).mask(ROWS == 2, "NA"))
    content = "# note\n" + frame.to_csv(index=False).replace("\n", "\n\n# note\n", 9)
    dataset = loaded(
        saved(tmp_path, content), comment="#", keep={"age": {"max": 60}}, metric="eo_gap"
    )
    used = np.sort(np.concatenate(list(dataset.positions.values())))
    assert list(used) == list(ROWS[(ROWS > 2) & (FRAME.age <= 60)])
    assert dataset.summary.rows_dropped == 200 - len(used)
    assert dataset.summary.dropped["outside keep for age"] == (FRAME.age > 60).sum()


def test_a_regression_keeps_its_units():
    dataset = prepared(FRAME, target="income", favourable=None)
    assert (dataset.schema.task.kind, dataset.schema.labels) == ("regression", None)
    np.testing.assert_array_equal(in_order(dataset, lambda rows: rows.labels), FRAME.income)


def test_useless_columns_are_left_out_with_reasons(monkeypatch):
    monkeypatch.setattr(size_limits, "CATEGORIES", 10)
    frame = with_cell("balance", np.inf).assign(
        same=1,
        nothing=np.nan,
        loan_id=ROWS * 7,
        name=[f"person {row}" for row in ROWS],
        shop=[f"shop {row % 40}" for row in ROWS],
    )
    dataset = prepared(frame)
    reasons = {name: why.split(",")[0] for name, why in dataset.summary.ignored.items()}
    assert reasons == {
        "same": "constant",
        "nothing": "empty",
        "loan_id": "an identifier",
        "name": "an identifier",
    }
    assert len(dataset.schema.categorical["shop"]) == 10
    assert warned(dataset, "'balance'", "infinite")
    assert not np.isinf(in_order(dataset, lambda rows: rows.features.numbers)).any()
    assert prepared(frame, features=["loan_id"]).schema.numeric == ("loan_id",)


def test_a_placeholder_among_numbers_warns_until_it_is_missing():
    assert warned(prepared(with_cell("age", -999)), "'age' holds -999")
    assert not prepared(with_cell("age", -999), missing=[-999]).warnings
    assert not prepared(with_cell("balance", -999)).warnings


def test_keys_and_dtypes_decide_a_columns_kind():
    assert "age" in prepared(FRAME, categorical=["age"]).schema.categorical
    assert "age" in prepared(FRAME.astype({"age": "category"})).schema.categorical
    dataset = prepared(with_cell("age", "old"), numeric=["age"])
    assert np.isnan(in_order(dataset, lambda rows: rows.features.numbers)[3, 0])
    assert warned(dataset, "position 3: column 'age'", "missing")
    assert not warned(dataset, "'old'")


def test_a_rare_label_warns_unless_the_decision_is_set():
    frame = FRAME.assign(approved=np.where(ROWS < 10, "yes", "no"))
    assert warned(prepared(frame, utility="accuracy"), "rare", "model.utility")
    assert not warned(prepared(frame, selection_rate=0.05), "rare")


def test_the_holdout_changes_nothing_in_the_other_parts():
    frame = FRAME.assign(part=np.resize(PARTS, 200), same=1)
    holdout = frame.part == "holdout"
    changed = frame.copy()
    changed.loc[holdout, ["age", "income", "same"]] = [99, np.nan, 2]
    changed.loc[holdout, ["home", "city", "approved"]] = ["a boat", "LEEDS", "YES"]
    keys = {"split": "part", "sensitive": ["sex", "age"], "continuous": "age", "bins": 2}
    first, second = prepared(frame, **keys), prepared(changed, **keys)
    assert first.schema == second.schema
    assert pack_rows(first.train) == pack_rows(second.train)
    assert pack_rows(first.validation) == pack_rows(second.validation)
    assert (second.holdout.features.codes[:, 0] == -1).all()


def test_packed_rows_come_back_and_bad_ones_are_refused(monkeypatch):
    keys = {"sensitive": ["sex", "age"], "continuous": "age", "metric": "cvm", "split_by": "opened"}
    rows = prepared(FRAME, incumbent="income", **keys).train
    rows = replace(rows, weights=np.arange(len(rows), dtype=float))
    content = pack_rows(rows)
    back = unpack_rows(content)
    for name in ("labels", "weights", "clusters", "incumbent"):
        np.testing.assert_array_equal(getattr(back, name), getattr(rows, name))
    np.testing.assert_equal(vars(back.features), vars(rows.features))
    np.testing.assert_equal(list(map(asdict, back.sensitive)), list(map(asdict, rows.sensitive)))
    with pytest.raises(FairtuneError, match="damaged"):
        unpack_rows(content[:-5])
    monkeypatch.setattr(packing, "FORMAT", 0)
    with pytest.raises(FairtuneError, match="newer"):
        unpack_rows(content)


def test_what_a_worker_imports_is_light():
    code = (
        "import sys, fairtune.data.packing, fairtune.data.schema;"
        "print({'pandas', 'pyarrow', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("values", "count"),
    [
        ("1 0 True False pending", 2),
        ("1 0 t f", 2),
        ("yes no 1", 1),
        ("F M N 0", 0),
        ("F N", 0),
        ("0 1 2 N", 0),
    ],
)
def test_two_spellings_of_an_answer_are_told_from_codes(values, count):
    column = table_from_frame(pd.DataFrame({"a": values.split()}), TableOptions()).column("a")
    assert len(twins_of(levels_of(column))) == count
