"""New rows are read as the training rows were."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fairtune import InputError
from fairtune.data.features.encoding import Notes, encode_file, encode_frame
from fairtune.data.schema import Schema
from fairtune.tables.formats import delimited
from tests.data.support import in_order, loaded, loans, prepared, saved

FRAME = loans()
KEYS = {"categorical": ["age"], "missing": {"city": "Leeds"}, "recode": {"home": {"owns": "rents"}}}


@pytest.fixture(scope="module")
def dataset():
    return prepared(FRAME, **KEYS)


def assert_as_trained(dataset, *features):
    for name in ("numbers", "codes"):
        expected = in_order(dataset, lambda rows, name=name: getattr(rows.features, name))
        np.testing.assert_array_equal(
            np.concatenate([getattr(f, name) for f in features]), expected
        )


def encoded(schema, path, **overrides):
    return [features for _, features, _ in encode_file(schema, path, **overrides)]


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: (
            frame.iloc[:, ::-1].drop(columns=["sex", "approved"]).assign(extra=[[1]] * 120)
        ),
        lambda frame: frame.astype(str),
        lambda frame: frame.astype(object),
        lambda frame: frame.convert_dtypes().rename(columns=str.upper),
        lambda frame: frame.assign(age=frame.age * 1.0, opened=pd.to_datetime(frame.opened)),
    ],
)
def test_encoding_does_not_depend_on_types_or_order(dataset, change):
    schema = Schema.from_json(json.loads(json.dumps(dataset.schema.to_json(), sort_keys=True)))
    assert schema == dataset.schema
    assert_as_trained(dataset, encode_frame(schema, change(FRAME))[0])


def test_missing_columns_and_strays_are_named(dataset):
    with pytest.raises(InputError, match="does not have: 'income', 'home'"):
        encode_frame(dataset.schema, FRAME.drop(columns=["home", "income"]))
    with pytest.raises(InputError, match="'income' has 'lots'"):
        encode_frame(dataset.schema, FRAME.assign(income="lots"))


def test_notes_add_up(dataset):
    frame = FRAME.iloc[dataset.positions["train"][:6]].assign(home=["boat"] * 5 + ["tent"])
    features, notes = encode_frame(dataset.schema, frame)
    assert (features.codes[:, 1] == -1).all()
    total = Notes() + notes + notes
    assert total.unseen == {"home": 12}
    assert total.warnings() == [
        "Column 'home' has a category unseen in training in 12 rows, such as 'boat'. "
        "It counts as missing."
    ]
    assert (
        "percent"
        in encode_frame(dataset.schema, frame.assign(debt_to_income="9%"))[1].warnings()[0]
    )


def test_a_file_streams_in_chunks_with_its_cells_as_they_stand(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 2_000)
    frame = FRAME.assign(id=[f"{row:05}" for row in range(120)])
    frame.to_csv(tmp_path / "new.csv.gz", index=False, sep=";", decimal=",")
    frame.to_parquet(tmp_path / "new.parquet")
    chunks = [block for block, *_ in encode_file(dataset.schema, tmp_path / "new.csv.gz")]
    assert len(chunks) > 2
    assert [cell for block in chunks for cell in block.cells[-1].to_pylist()] == list(frame.id)
    for name in ("new.csv.gz", "new.parquet"):
        assert_as_trained(dataset, *encoded(dataset.schema, tmp_path / name))


def test_a_file_without_rows_gives_no_features(dataset, tmp_path):
    (features,) = encoded(dataset.schema, saved(tmp_path, FRAME[:0].to_csv(index=False)))
    assert features.numbers.shape == (0, 4)


def test_a_model_of_a_headerless_file_reads_both_forms(tmp_path):
    bare = saved(tmp_path, "|note\n" + FRAME.to_csv(index=False, header=False))
    dataset = loaded(bare, columns=list(FRAME), comment="|")
    usual = saved(tmp_path, FRAME.iloc[:, ::-1].drop(columns="sex").to_csv(index=False), "new.csv")
    for path in (bare, usual):
        assert_as_trained(dataset, *encoded(dataset.schema, path))
    renamed = saved(tmp_path, FRAME.rename(columns={"age": "rank"}).to_csv(index=False), "x.csv")
    with pytest.raises(InputError, match="does not have: 'age'"):
        encoded(dataset.schema, renamed)


def test_one_ambiguous_row_is_read_as_in_training(tmp_path):
    frame = FRAME.assign(opened=pd.to_datetime(FRAME.opened).dt.strftime("%m/%d/%Y"))
    schema = loaded(saved(tmp_path, frame.to_csv(index=False, sep=";", decimal=","))).schema
    content = "age;income;debt_to_income;balance;opened;home;city\n1;1.234;1;1;01/02/1900;;\n"
    path = saved(tmp_path, content, "new.csv")
    assert list(encoded(schema, path)[0].numbers[0, [1, 4]]) == [1234, 3]
    assert encoded(schema, path, date_order="dmy")[0].numbers[0, 4] == 33
    plain = saved(tmp_path, content.replace(";", ","), "plain.csv")
    assert encoded(schema, plain)[0].numbers[0, 1] == np.float32(1.234)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"format": 99}, "newer"),
        ({"format": "one"}, "damaged"),
        ({"numeric": "age"}, "damaged"),
        ({"categorical": [["home", [1]]]}, "damaged"),
        ({"labels": None}, "damaged"),
        ({"options": {"decimal": "x"}}, "damaged"),
    ],
)
def test_a_damaged_or_newer_schema_is_refused(dataset, damage, message):
    with pytest.raises(InputError, match=message):
        Schema.from_json(dataset.schema.to_json() | damage)


def test_images_are_found_beside_the_table_and_resized(tmp_path):
    for row in range(20):
        Image.new("RGB", (30, 20), (row, 100, 200)).save(tmp_path / f"{row}.png")
    frame = FRAME[:20].assign(file=[f"{row}.png" for row in range(20)])
    path = saved(tmp_path, frame.to_csv(index=False))
    dataset = loaded(path, image="file", image_size=8)
    assert dataset.summary.features == {"file": "image"}
    images = in_order(dataset, lambda rows: rows.features.images)
    assert images.shape == (20, 3, 8, 8)
    assert list(images[7, :, 0, 0]) == [7, 100, 200]
    np.testing.assert_array_equal(encoded(dataset.schema, path)[0].images, images)
    smaller = replace(dataset.schema, image_size=4)
    assert encode_frame(smaller, frame, folder=tmp_path)[0].images.shape == (20, 3, 4, 4)
    (tmp_path / "5.png").write_text("not an image")
    with pytest.raises(InputError, match=r"line 7: column 'file' has '5.png'"):
        loaded(path, image="file")


def test_dates_with_dots_do_not_inherit_the_month_first(tmp_path):
    days = pd.to_datetime(FRAME.opened).dt
    dataset = prepared(FRAME.assign(opened=days.strftime("%m/%d/%Y")))
    with pytest.raises(InputError, match="Set `date_order`"):
        encode_frame(dataset.schema, FRAME[:1].assign(opened="01.02.2021"))
    dotted = FRAME.assign(opened=days.strftime("%d.%m.%Y"))
    assert_as_trained(dataset, encode_frame(dataset.schema, dotted, date_order="dmy")[0])


@pytest.mark.parametrize("name", ["new.csv", "new.xlsx"])
def test_the_training_comment_mark_costs_no_rows(name, tmp_path):
    dataset = loaded(saved(tmp_path, "# note\n" + FRAME.to_csv(index=False)), comment="#")
    frame = FRAME.set_axis([f"#{row}" for row in FRAME.index])
    getattr(frame, "to_csv" if name == "new.csv" else "to_excel")(tmp_path / name, index_label="id")
    assert_as_trained(dataset, *encoded(dataset.schema, tmp_path / name))


@pytest.mark.parametrize("quote", ["", ' "a"'])
@pytest.mark.parametrize(
    ("line", "words"), [("", None), ("," * 9, "every cell empty"), ("Total" + "," * 9, "totals")]
)
def test_lines_that_shift_or_add_to_the_output_are_pointed_out(
    dataset, tmp_path, quote, line, words
):
    header, *rows = FRAME.assign(note="").to_csv(index=False).splitlines()
    if words == "totals":
        header = header.replace("age", "id", 1).replace("note", "age")
    content = "\n".join([header, rows[0], rows[1] + quote.replace("a", "1"), line, ""])
    ((_, _, notes),) = encode_file(dataset.schema, saved(tmp_path, content))
    assert [words in remark for remark in notes.remarks] == ([True] if words else [])
