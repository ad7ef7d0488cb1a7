"""The same table, saved as people save it, is the same dataset."""

import bz2
import csv
import gzip
import lzma
import unicodedata

import numpy as np
import pandas as pd
import pytest

from fairtune import InputError
from fairtune.data.packing import pack_rows
from fairtune.data.prepare import load_dataset
from tests.data.support import loaded, loans, prepared, saved, study

FRAME = loans()
CLEAN = FRAME.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)


def respelt(sep=",", **changes):
    columns = {
        name: FRAME[name].map(change, na_action="ignore") for name, change in changes.items()
    }
    return FRAME.assign(**columns).to_csv(index=False, sep=sep)


def dated(pattern):
    return respelt(opened=lambda day: pd.Timestamp(day).strftime(pattern))


def continental(number, thousands="."):
    return f"{number:,.2f}".translate(str.maketrans({",": thousands, ".": ","}))


FORMS = {
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "pipes": FRAME.to_csv(index=False, sep="|"),
    "semicolons": FRAME.to_csv(index=False, sep=";"),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "separator line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "spaces around quotes": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(
        '","', '" , "'
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Loans, 2021\n\nExported by Ada\n" + CLEAN,
    "padded title": "Loans" + "," * 8 + "\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,,,,,,\n", 5),
    "totals": CLEAN + "Total,5000000,,,,,,,\n",
    "units": f"{HEADER}\nyears,USD,ratio,tenure,m/f,yes/no,USD,name,date\n{BODY}",
    "joined files": CLEAN.replace("\n", "\0", 40)
    .replace("\n", f"\n{HEADER}\n", 2)
    .replace("\0", "\n"),
    "repeated column after a space": pd.concat([FRAME, FRAME[["age"]]], axis=1)
    .to_csv(index=False, sep="|")
    .replace("|", "| "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "saved index": FRAME.to_csv(),
    "repeated column": pd.concat([FRAME, FRAME[["age"]]], axis=1).to_csv(index=False),
    "untidy names": HEADER.upper().replace(",", " , ").replace("_", " ") + "\n" + BODY,
    "mixed case": CLEAN.replace(",male", ", MALE ", 9).replace(",yes", ",Yes ", 9),
    "thousands": respelt(income="{:,.0f}".format, balance="{:,.2f}".format),
    "thousands points": respelt(
        ";", income=continental, balance=continental, debt_to_income=continental
    ),
    "thousands spaces": respelt(";", balance=lambda number: continental(number, "\u00a0")),
    "currency": respelt(income="${:,.0f}".format, balance="{:.2f} €".format),
    "brackets": respelt(balance=lambda n: f"(${-n:,.2f})" if n < 0 else f"${n:,.2f}"),
    "percent": respelt(debt_to_income="{}%".format),
    "whole numbers with a point": respelt(age=float),
    "NA for missing numbers": FRAME.assign(income=FRAME.income.fillna(-1))
    .to_csv(index=False)
    .replace("-1.0,", "NA,"),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "dotted dates": dated("%d.%m.%Y"),
    "month names": dated("%d-%b-%Y"),
    "long dates": dated("%B %d, %Y"),
    "midnight": dated("%Y-%m-%dT00:00:00Z"),
}


def same_rows(first, second):
    assert first.summary.fingerprint == second.summary.fingerprint
    assert pack_rows(first.train) == pack_rows(second.train)
    assert np.array_equal(first.positions["holdout"], second.positions["holdout"])


@pytest.fixture(scope="module")
def clean():
    return prepared(FRAME)


@pytest.mark.parametrize("form", FORMS)
def test_a_text_form_gives_the_clean_table(form, clean, tmp_path):
    assert FORMS[form] != CLEAN
    same_rows(loaded(saved(tmp_path, FORMS[form])), clean)


def test_parquet_with_its_own_types_gives_the_clean_table(clean, tmp_path):
    typed = FRAME.astype({"debt_to_income": "float32", "home": "category", "income": "Int64"})
    typed.assign(opened=pd.to_datetime(FRAME.opened)).to_parquet(tmp_path / "t.parquet")
    same_rows(loaded(tmp_path / "t.parquet"), clean)


def test_a_workbook_with_a_cover_sheet_and_a_title_gives_the_clean_table(clean, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Loans"]}).to_excel(book, sheet_name="Cover", index=False)
        typed = FRAME.assign(opened=pd.to_datetime(FRAME.opened))
        typed.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Loans of 2021"
    same_rows(loaded(tmp_path / "t.xlsx"), clean)


def test_several_files_are_one_table_whatever_their_column_order(clean, tmp_path):
    FRAME[:50].to_csv(tmp_path / "a.csv", index=False)
    FRAME[50:].iloc[:, ::-1].to_parquet(tmp_path / "b.parquet")
    same_rows(load_dataset(study(path=["a.csv", "b.parquet"]), tmp_path), clean)


def test_the_fingerprint_ignores_order_and_the_split(clean):
    expected = clean.summary.fingerprint
    parts = np.resize(["train", "validation", "holdout"], len(FRAME))
    for dataset in (
        prepared(FRAME.iloc[::-1, ::-1]),
        prepared(FRAME, split_seed=4),
        prepared(FRAME.assign(part=parts), split="part"),
    ):
        assert dataset.summary.fingerprint == expected


@pytest.mark.parametrize("name", FRAME.columns)
def test_the_fingerprint_sees_two_cells_swapped(name, clean):
    changed = FRAME.copy()
    other = (FRAME[name].notna() & (FRAME[name] != FRAME[name][0])).idxmax()
    changed.loc[[0, other], name] = FRAME[name][[other, 0]].to_numpy()
    assert prepared(changed).summary.fingerprint != clean.summary.fingerprint


def test_a_first_row_of_unknown_numbers_is_data(tmp_path):
    content = f"{HEADER}\nunknown,unknown,unknown,rents,male,no,unknown,Leeds,\n{BODY}"
    assert loaded(saved(tmp_path, content), missing="unknown").summary.rows == len(FRAME) + 1


def test_thousands_points_between_tabs_are_not_taken_for_decimals(tmp_path):
    frame = FRAME[["sex", "approved", "income"]]
    spelt = frame.income.map(lambda n: f"{n:,.0f}".replace(",", "."), na_action="ignore")
    path = saved(tmp_path, frame.assign(income=spelt).to_csv(index=False, sep="\t"))
    with pytest.raises(InputError, match="Set `decimal`"):
        loaded(path)
    same_rows(loaded(path, decimal=","), prepared(frame))
