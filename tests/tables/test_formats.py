"""Archives, other programs' files, and the rows around a table."""

import gzip
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import fairtune
from fairtune import InputError, size_limits
from fairtune.tables.formats import Request, delimited, read_blocks, statistical, weka, workbook
from fairtune.tables.numbers import parse_numbers
from fairtune.tables.reading import read_table
from tests.data.support import cells_of, loaded, loans, options, prepared, read, saved

FRAME = loans().rename(columns={"debt_to_income": "debt"})
PEOPLE = "income,years,sex,ok\n" + "".join(
    f"{30 + n},{n % 7},{'fm'[n % 2]},yes\n" for n in range(9)
)


def zipped(path, **files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def write_arff(path):
    kinds = {"home": "string", "city": "string", "sex": "{female, male}", "approved": "{yes,no}"}
    kinds |= {"opened": 'DATE "yyyy-MM-dd"', "debt": "integer"}
    head = "".join(f"@ATTRIBUTE\t'{name}' {kinds.get(name, 'real')}\n" for name in FRAME)
    quoted = FRAME.map(lambda cell: f"'{cell}'" if isinstance(cell, str) else str(cell))
    rows = "\n".join(map(",".join, quoted.replace("nan", "?").to_numpy()))
    path.write_bytes(gzip.compress(f"% Loans\n\n@relation loans\n{head}@data\n{rows}".encode()))


def write_spss(path):
    coded = FRAME.assign(sex=(FRAME.sex == "male") + 1.0)
    labels = {"sex": {1: "female", 2: "male"}}
    pytest.importorskip("pyreadstat").write_sav(coded, path, variable_value_labels=labels)


WRITERS = {
    "zip": lambda path: zipped(
        path, **{"a/t.csv": FRAME.to_csv(index=False), "README.txt": "", "__MACOSX/._t.csv": ""}
    ),
    "stata": lambda path: (
        FRAME.astype({"sex": "category"})
        .assign(opened=pd.to_datetime(FRAME.opened))
        .to_stata(path, write_index=False, version=118, convert_dates={"opened": "td"})
    ),
    "old stata": lambda path: FRAME.to_stata(path, write_index=False, version=114),
    "sas transport": lambda path: pytest.importorskip("pyreadstat").write_xport(FRAME, path),
    "spss": write_spss,
    "arff": write_arff,
    "feather": FRAME.astype({"sex": "category"}).to_feather,
}


@pytest.mark.parametrize("form", WRITERS)
def test_another_format_gives_the_same_table_and_a_cut_one_an_error(form, tmp_path):
    WRITERS[form](path := tmp_path / "table")
    assert loaded(path).summary.fingerprint == prepared(FRAME).summary.fingerprint
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError):
        loaded(path)


def test_spss_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"fairtune\[readstat\]"):
        read(tmp_path, b"$FL2@(#) SPSS DATA FILE")


def test_an_archive_of_two_tables_names_them(tmp_path):
    zipped(tmp_path / "t.zip", **{"a.csv": PEOPLE, "b.csv": PEOPLE})
    with pytest.raises(InputError, match=r"holds 'a.csv', 'b.csv'. Unpack"):
        read_table([tmp_path / "t.zip"], options())


@pytest.mark.parametrize(
    ("first", "rows"),
    [("unknown,refused,x,maybe", 10), ("lots,few,x,Yes", 10), ("USD,years,f/m,yes/no", 9)],
)
def test_a_person_is_no_row_of_units(first, rows, tmp_path):
    assert len(read(tmp_path, PEOPLE.replace("\n", f"\n{first}\n", 1))) == rows


@pytest.mark.parametrize("block", [8, 2**20])
@pytest.mark.parametrize(
    "closing",
    [
        "\n\nTotal of part one: 5100\nTotal of part two: 0\n",
        "Subtotal,5,,\nTotal,12,,\nTotal,13,,\n",
        "Total,12,,\nSource: the bank, 2021\n(9 rows affected)",
        "Source: the bank,,,\nEnd of report,,,\n",
    ],
)
def test_closing_lines_are_left_out_with_a_warning(closing, block, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", block)
    table = read(tmp_path, PEOPLE + closing)
    assert parse_numbers(table.column("income")).tolist() == list(range(30, 39))
    assert "left out" in table.source.warnings[0]


def test_a_note_among_the_rows_is_an_error_and_a_last_row_with_gaps_is_data(tmp_path):
    with pytest.raises(InputError, match="line 11: 1 cell"):
        read(tmp_path, PEOPLE + "Source: the bank\n40,1,f,no\n")
    assert len(read(tmp_path, "firm,n,sex\nAcme,1,f\nTotal Energies,,m\n")) == 2
    assert len(read(tmp_path, "grade,n,m\naverage,1,2\ngood,1,2\naverage,,3\n")) == 3


def test_a_formula_without_a_value_is_named_where_its_column_is_used(tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "b", "c"], [1, 2, None], [None, 3, 4], [5, "=A4*2", 6]):
        book.active.append(row)
    book.active["A3"].number_format = "0.00"
    book.save(tmp_path / "t.xlsx")
    table = read_table([tmp_path / "t.xlsx"], options())
    assert cells_of(table, "a") == ["1", None, "5"]
    with pytest.raises(InputError, match="cell B4: column 'b' has a formula with no stored value"):
        table.column("b")


def test_sparse_arff_has_zeros_where_it_says_nothing(tmp_path):
    content = "@relation r\n@attribute a real\n@attribute b {no,yes}\n@data\n{0 2}\n{1 yes}\n"
    (block,) = read_blocks(saved(tmp_path, content), Request(options()))
    assert np.asarray(block.cells[0]).tolist() == [2, 0]
    assert block.cells[1].to_pylist() == ["no", "yes"]


def test_a_table_of_licences_is_not_taken_for_an_archives_licence(tmp_path):
    zipped(tmp_path / "a.zip", **{"licences.csv": PEOPLE, "LICENSE.txt": "Free"})
    assert len(read_table([tmp_path / "a.zip"], options())) == 9
    zipped(tmp_path / "b.zip", **{"licences.csv": PEOPLE, "codes.csv": PEOPLE})
    with pytest.raises(InputError, match=r"holds 'licences\.csv', 'codes\.csv'"):
        read_table([tmp_path / "b.zip"], options())


def test_stata_codes_may_share_a_label(tmp_path):
    pytest.importorskip("pyreadstat")
    labels = {"race": {1: "White", 8: "Other", 9: "Other"}}
    frame = pd.DataFrame({"race": [1, 8, 9]}, dtype="int8")
    frame.to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels, version=118)
    table = read_table([tmp_path / "t.dta"], options())
    assert cells_of(table, "race") == ["White", "Other", "Other"]


def test_a_formula_in_an_unused_column_does_not_stop_an_audit(tmp_path):
    book = openpyxl.Workbook()
    for row in [("sex", "ok", "twice"), *[("fm"[n % 2], n % 3 // 2, "=B2*2") for n in range(12)]]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    found = fairtune.audit(tmp_path / "t.xlsx", sensitive="sex", decision="ok", favourable=1)
    assert found.groups.rows.tolist() == [6, 6]


@pytest.mark.parametrize("form", ["sav", "dta"])
def test_a_label_on_an_amount_keeps_its_number_and_one_on_a_code_does_not(form, tmp_path):
    frame = pd.DataFrame(
        {
            "years": [0, 1, 2, 3, 4, 5],
            "age": [20, 30, 40, 50, 55, 999],
            "visits": [1, 2, 3, 7, 8, 9],
            "race": [1, 2, 3, 1, 2, 4],
        }
    )
    labels = {
        "years": {0: "under a year", 5: "five or more"},
        "age": {55: "55 and over", 999: "top secret"},
        "visits": {9: "Don't know"},
        "race": {1: "White", 2: "Black", 3: "Asian"},
    }
    write = getattr(pytest.importorskip("pyreadstat"), f"write_{form}")
    write(frame, path := tmp_path / "table", variable_value_labels=labels)
    table = read_table([path], options())
    assert cells_of(table, "years") == list("012345")
    assert cells_of(table, "age")[-2:] == ["55", "top secret"]
    assert cells_of(table, "visits")[-2:] == ["8", "Don't know"]
    assert cells_of(table, "race")[2:] == ["Asian", "White", "Black", "4"]


def write_sparse_workbook(path):
    book = openpyxl.Workbook()
    book.active.append([f"c{index}" for index in range(100)])
    for _ in range(200):
        book.active.append([1])
    book.save(path)


def write_sparse_arff(path):
    head = "".join(f"@attribute c{index} real\n" for index in range(100))
    path.write_text(f"@relation sparse\n{head}@data\n" + "{0 1}\n" * 200)


@pytest.mark.parametrize(
    ("write", "module", "loader"),
    [
        (write_sparse_workbook, workbook, "_column"),
        (write_sparse_arff, weka, "_blocks"),
        (
            lambda path: (
                pd.DataFrame(np.zeros((200, 100))).add_prefix("c").to_stata(path, write_index=False)
            ),
            statistical,
            "_READERS",
        ),
    ],
)
def test_too_many_cells_are_refused_before_any_is_loaded(
    write, module, loader, tmp_path, monkeypatch
):
    write(path := tmp_path / "table")
    monkeypatch.setattr(size_limits, "CELLS", 20_000)
    assert len(read_table([path], options())) == 200
    monkeypatch.setattr(size_limits, "CELLS", 19_000)
    monkeypatch.setattr(module, loader, None)
    with pytest.raises(InputError, match="limit of 19,000 cells"):
        read_table([path], options())
