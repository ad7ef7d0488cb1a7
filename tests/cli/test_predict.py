import csv
import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairtune import Model
from fairtune.models.saved import Provenance, SavedModel
from tests.support.delivered import cli, imported_by, lending, train, write_model  # noqa: F401
from tests.support.studies import table

# ruff: noqa: F811


@pytest.fixture
def folder(tmp_path):
    return write_model(lending(), tmp_path / "model")


@pytest.fixture
def data(tmp_path):
    table(200).to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "new.csv"


def rows_of(done):
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader(io.StringIO(done.stdout, newline="")))


def assert_refused(done, *words):
    assert (done.returncode, done.stdout) == (2, "")
    assert all(word in done.stderr for word in words), done.stderr


@pytest.mark.parametrize("family", ["trees", "mlp"])
def test_the_csv_holds_exactly_what_python_gives(cli, tmp_path, data, family):
    done = cli("predict", write_model(lending(family), tmp_path / "m"), data, "--reasons", 3)
    written = pd.read_csv(io.StringIO(done.stdout), converters={"score": float})
    expected = Model(lending(family)).predict_frame(table(200), reasons=3)
    assert written.fillna("").to_dict("list") == expected.fillna("").to_dict("list")
    assert done.stderr == ""


def test_carried_cells_stay_as_spelt_and_only_formulas_are_guarded(cli, folder, data):
    kept = [
        "007",
        "+1",
        "-1.50",
        "-ve",
        "+44 20 7946",
        "@home",
        'a,"b"',
        "x\ny",
        "1e5",
        "NA",
        "",
        "é",
    ]
    formulas = ["=1+1", "@SUM(A1)", "-2+cmd|' /C x'!A0", '+HYPERLINK("a")']
    ids = kept + formulas
    table(200).head(len(ids)).assign(ID=ids, score=5).to_csv(data, index=False)
    rows = rows_of(cli("predict", folder, data, "--id", "id", "--keep", "score"))
    assert list(rows[0]) == ["ID", "input_score", "prediction", "score"]
    assert [row["ID"] for row in rows] == kept + [f"'{formula}" for formula in formulas]


def test_signed_labels_survive(cli, tmp_path, data):
    saved = train(table(1500).replace({"approved": {"yes": "+1", "no": "-1"}}), favourable="+1")
    rows = rows_of(cli("predict", write_model(saved, tmp_path / "m"), data))
    assert {row["prediction"] for row in rows} == {"+1", "-1"}


def test_a_regression_writes_its_values(cli, tmp_path, data):
    saved = train(table(1500).drop(columns="approved"), target="age", favourable=None)
    rows = rows_of(cli("predict", write_model(saved, tmp_path / "m"), data))
    assert [float(row["prediction"]) for row in rows] == Model(saved).predict(table(200)).tolist()


@pytest.mark.parametrize("name", ["new.parquet", "new.xlsx", "new.csv.gz", "european.csv"])
def test_other_saved_forms_give_the_same_csv(cli, folder, data, name):
    frame, other = table(200).assign(id=np.arange(200) + 10**12), data.with_name(name)
    frame.to_csv(data, index=False)
    if name == "european.csv":
        frame.iloc[:, ::-1].to_csv(other, index=False, sep=";", decimal=",", encoding="utf-16")
    else:
        save = {".parquet": frame.to_parquet, ".xlsx": frame.to_excel, ".gz": frame.to_csv}
        save[other.suffix](other, index=False)
    clean, saved = (rows_of(cli("predict", folder, path, "--id", "id")) for path in (data, other))
    assert saved == clean


def test_a_large_file_goes_through_in_pieces(cli, folder, data, tmp_path, monkeypatch):
    frame = table(200).assign(notes="x" * 1000)
    frame.loc[5, "sector"] = "mining"
    pd.concat([frame] * 100).assign(id=range(20_000)).to_csv(data, index=False)
    sizes, scores = [], SavedModel.scores
    monkeypatch.setattr(
        SavedModel, "scores", lambda self, rows: sizes.append(len(rows)) or scores(self, rows)
    )
    done = cli("predict", folder, data, "--id", "id", "-o", tmp_path / "out.csv.gz", "--json")
    written, summary = pd.read_csv(tmp_path / "out.csv.gz"), json.loads(done.stdout)
    assert max(sizes) < 20_000
    assert written["id"].tolist() == list(range(20_000))
    assert written["score"].tolist() == written["score"].tolist()[:200] * 100
    assert summary["selected"] == (written["prediction"] == "yes").sum()
    assert summary["fingerprint"] == json.loads((folder / "model.json").read_text())["fingerprint"]
    assert (summary["rows"], summary["unseen"]) == (20_000, {"sector": 100})
    assert done.stderr.count("Warning") == 1


def test_a_table_without_rows_gives_a_header(cli, folder, data):
    table(200).head(0).to_csv(data, index=False)
    done = cli("predict", folder, data, "--reasons", 1, "--id", "age")
    assert done.stdout == "age,prediction,score,reason_1\n"


def test_empty_rows_and_columns_are_scored_with_a_warning(cli, folder, data):
    frame = table(200).assign(income=None)
    pd.concat([pd.DataFrame({"sex": ["(units)"], "age": ["-"]}), frame]).to_csv(data, index=False)
    done = cli("predict", folder, data)
    assert len(rows_of(done)) == 201
    assert "No feature has a value in 1 row" in done.stderr
    assert "No row has a value for 'income'" in done.stderr


def test_an_unconfirmed_model_warns_and_still_scores(cli, tmp_path, data):
    saved = replace(lending(), provenance=Provenance(verdict="unconfirmed"))
    done = cli("predict", write_model(saved, tmp_path / "m"), data)
    assert len(rows_of(done)) == 200
    assert "Warning: This model's verdict is unconfirmed" in done.stderr


def test_a_bad_cell_leaves_the_earlier_output_whole(cli, folder, data, tmp_path):
    frame = table(200).astype({"age": object})
    frame.loc[150, "age"] = "forty"
    frame.to_csv(data, index=False)
    (tmp_path / "out.csv").write_text("earlier")
    done = cli("predict", folder, data, "-o", tmp_path / "out.csv")
    assert_refused(done, "line 152", "'age'", "'forty'")
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"model", "new.csv", "out.csv"}


def test_inputs_are_never_overwritten(cli, folder, data, tmp_path):
    (tmp_path / "link.csv").symlink_to(data)
    for path in (data, tmp_path / "link.csv", folder / "model.json", folder / "trees-0.txt"):
        before = path.read_bytes()
        assert_refused(cli("predict", folder, data, "-o", path), "Choose another file")
        assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--id", "agee"], "Did you mean 'age'"),
        (["--reasons", 11], "0 to 10"),
        (["--json"], "-o FILE"),
        (["-o", "out.xlsx"], "would hold CSV"),
        (["--decimal", "x"], "decimal"),
    ],
)
def test_bad_options_are_refused(cli, folder, data, options, message):
    assert_refused(cli("predict", folder, data, *options), message)


def test_missing_columns_are_all_named(cli, folder, data):
    table(200).drop(columns=["age", "home"]).to_csv(data, index=False)
    assert_refused(cli("predict", folder, data), "new.csv", "'age', 'home'")


def edited(**keys):
    return lambda content: json.dumps(json.loads(content) | keys).encode()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.json", None, "not a model folder"),
        ("model.json", lambda content: b"", "damaged"),
        ("model.json", lambda content: content[:-40], "damaged"),
        ("model.json", lambda content: b"\xff\xfe\x00" + content, "damaged"),
        ("model.json", lambda content: b"[]", "damaged"),
        ("model.json", lambda content: b"{}", "damaged"),
        ("model.json", edited(threshold=0.1), "changed after"),
        ("model.json", edited(provenance={"verdict": "confirmed"}), "changed after"),
        ("model.json", edited(format="1"), "damaged"),
        ("model.json", edited(format=99), "Upgrade fairtune"),
        ("trees-0.txt", None, "trees-0.txt"),
        ("trees-0.txt", lambda content: content[: len(content) // 2], "checksum"),
        ("trees.json", lambda content: content + b" ", "checksum"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(cli, folder, data, name, damage, message):
    path = folder / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert_refused(cli("predict", folder, data), message)


def test_a_model_of_a_missing_plug_in_is_refused(cli, tmp_path, data):
    folder = write_model(replace(lending(), family="oblique"), tmp_path / "m")
    assert_refused(cli("predict", folder, data), "'oblique'", "install its package")


def test_image_paths_are_relative_to_the_table(cli, tmp_path):
    image = pytest.importorskip("PIL.Image")
    names = [f"{shade}.png" for shade in range(40)]
    for shade, name in enumerate(names):
        image.new("L", (8, 8), shade * 6).save(tmp_path / name)
    frame = table(200).head(40)[["sex", "approved"]]
    network = {"family": "resnet18", "epochs": 1, "image": "file", "image_size": 8}
    saved = train(frame.assign(file=[str(tmp_path / name) for name in names]), model=network)
    frame.assign(file=names).to_csv(tmp_path / "faces.csv", index=False)
    arguments = ("predict", write_model(saved, tmp_path / "m"), tmp_path / "faces.csv")
    expected = Model(saved).scores(frame.assign(file=names), folder=tmp_path)
    assert [float(row["score"]) for row in rows_of(cli(*arguments))] == expected.tolist()
    assert_refused(cli(*arguments, "--reasons", 1), "image model")


def test_trees_need_neither_torch_nor_a_storage(folder, data):
    imported = imported_by("predict", folder, data, "--reasons", 1)
    assert "lightgbm" in imported
    assert not imported & {"torch", "optuna", "sqlalchemy"}


def test_lack_of_memory_is_explained(cli, monkeypatch):
    monkeypatch.setattr("fairtune.cli.app", lambda **_: np.empty(2**60, np.uint8))
    done = cli()
    assert done.returncode == 1
    assert "Out of memory. Use fewer" in done.stderr
