"""Numbers, dates, and telling them from categories."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from fairtune import InputError
from fairtune.tables.column import levels_of
from fairtune.tables.dates import parse_dates
from fairtune.tables.kinds import kind_of
from fairtune.tables.numbers import parse_numbers
from fairtune.tables.reading import table_from_frame
from fairtune.tables.table import keep_rows
from tests.data.support import column_of, options, read


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2.5", "+3", ".5", "1E3", "5."], [1, -2.5, 3, 0.5, 1000, 5]),
        (["1,234.5", "1,234", "12,34,567", "1'000"], [1234.5, 1234, 1234567, 1000]),
        (["1.234,5", "1.234", "0,125", "1 000"], [1234.5, 1234, 0.125, 1000]),
        (["$5", "-$5", "$-5", "($5)", "$ (5)", "5 USD", "£5"], [5, -5, -5, -5, -5, 5, 5]),
        (["−7", "7-", "１２", "12.5 %"], [-7, -7, 12, 12.5]),
        (["inf", "-Infinity", "NA", "#DIV/0!", "", "1"], [np.inf, -np.inf, *[np.nan] * 3, 1]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(parse_numbers(column_of(cells)), expected)


@pytest.mark.parametrize("stray", ["ten", "1,23,4", "1.2.3", "5 kg", "1-2", "--5", "0x10"])
def test_a_stray_is_named_with_its_line(stray, tmp_path):
    table = read(tmp_path, f'x,y\n1.5,a\n\n2.5,a\n"{stray}",a\n')
    with pytest.raises(
        InputError, match=f"line 5: column 'x' has '{stray}', which is not a number"
    ):
        parse_numbers(table.column("x"))


def test_an_ambiguous_mark_needs_the_key_or_another_column(tmp_path):
    with pytest.raises(InputError, match=r"line 2.*'1.234'.*`decimal`"):
        parse_numbers(read(tmp_path, "x;y\n1.234;5\n").column("x"))
    for content, decimal, expected in (
        ("x;y\n1.234;5\n", ",", 1234),
        ("x;y\n1.234;5\n", ".", 1.234),
        ("x;y\n1.234;0,5\n", None, 1234),
        ("x;y\n1.234;0.5\n", None, 1.234),
        ('x,y\n"1,234",5\n', None, 1234),
    ):
        column = read(tmp_path, content, decimal=decimal).column("x")
        assert parse_numbers(column, decimal).tolist() == [expected]


def test_one_slip_does_not_turn_thousands_into_decimals(tmp_path):
    content = "x,y\n" + "".join(f'"{n},000",a\n' for n in range(20, 40)) + '"12,50",a\n'
    with pytest.raises(InputError, match="'12,50'"):
        parse_numbers(read(tmp_path, content).column("x"))


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-02-29 15:30",
        "2024-02-29T15:30:00.000Z",
        "2024-02-29T21:00:00+05:30",
        "2024-02-29 10:30:00-0500",
        "2024/2/29 3:30 PM",
        "29/02/2024 15:30",
        "2/29/24 3:30pm",
        "29.02.2024 15:30",
        "Thu, 29 Feb 2024 15:30:00 GMT",
        "February 29th, 2024 15:30",
    ],
)
def test_dates_are_the_days_that_spreadsheets_count(spelling):
    since = datetime(2024, 2, 29, 15, 30, tzinfo=UTC) - datetime(1899, 12, 30, tzinfo=UTC)
    expected = since.total_seconds() / 86_400
    assert parse_dates(column_of([spelling]))[0] == pytest.approx(expected, abs=1e-9)


def test_an_ambiguous_date_needs_the_key():
    column = column_of(["01/02/2024", "03/02/2024"])
    with pytest.raises(InputError, match=r"'01/02/2024'.*`date_order`"):
        parse_dates(column)
    assert np.diff(parse_dates(column, "dmy")) == 2
    assert np.diff(parse_dates(column, "mdy")) == 60


@pytest.mark.parametrize("stray", ["2023-02-29", "2024-13-01", "2024-01-01 25:00", "01/31/2024"])
def test_a_date_that_does_not_fit_is_refused(stray):
    with pytest.raises(InputError, match="not a date"):
        parse_dates(column_of(["30/01/2024", "31/01/2024", stray]))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([*map(str, range(99)), "unknown"], "number"),
        ([*map(str, range(30)), *["unknown"] * 70], "number"),
        (["0", "1"] * 9 + ["two"], "number"),
        (["0", "1", "2", "3+"] * 9, "category"),
        (["NA", "EU"] * 9, "category"),
        (["2024-01-01", "2024-01-02"] * 20 + ["soon"], "date"),
    ],
)
def test_a_stray_word_does_not_change_a_columns_kind(cells, kind):
    assert kind_of(column_of(cells), options()) == kind


def test_typed_columns_stay_typed_and_equal_their_spellings():
    moments = pd.to_datetime(["1955-03-01 23:59:07.123", "2024-02-29 00:00:00.000"])
    frame = pd.DataFrame({"n": [2**62 + 1, -3], "ok": [True, False], "at": moments})
    typed, spelt = (table_from_frame(one, options()) for one in (frame, frame.astype(str)))
    assert all(typed.column(name).is_typed for name in frame)
    for name, parse in (("n", parse_numbers), ("at", parse_dates)):
        assert parse(typed.column(name)).tolist() == parse(spelt.column(name)).tolist()
    assert typed.column("ok").keys == spelt.column("ok").keys


def test_codes_that_look_like_equal_numbers_stay_apart(tmp_path):
    content = "unit,n\n4.1,1\n4.10,2\n4.B,3\n07,4\n7,5\n"
    assert len(levels_of(read(tmp_path, content).column("unit")).names) == 5
    table = keep_rows(read(tmp_path, content, keep={"unit": ["4.10"]}))[0]
    assert table.positions.tolist() == [1]
    table = keep_rows(read(tmp_path, content, keep={"n": {"max": 2}}))[0]
    assert levels_of(table.column("unit")).names == ["4.1", "4.10"]


@pytest.mark.parametrize(
    ("cells", "warns"), [(["1", "1.0", "3 or more"], False), (["4.1", "4.10", "4.2"], True)]
)
def test_equal_numbers_without_a_code_beside_them_are_one_level(cells, warns):
    column = column_of(cells)
    assert len(levels_of(column).names) == 2
    assert bool(column.source.warnings) == warns


@pytest.mark.parametrize(
    ("name", "years", "expected"),
    [
        ("born", ["55", "05"], [1955, 2005]),
        ("hired", ["65", "72", "20"], [1965, 1972, 2020]),
        ("due", ["55", "25"], [2055, 2025]),
        ("custDOB", ["55", "85"], [1955, 1985]),
        ("dob", ["28", "85"], [2028, 1985]),
    ],
)
def test_two_digit_years_get_their_century_and_a_warning(name, years, expected):
    table = table_from_frame(pd.DataFrame({name: [f"03/14/{y}" for y in years]}), options())
    days = pd.to_datetime(parse_dates(table.column(name)), unit="D", origin="1899-12-30")
    assert days.year.tolist() == expected
    assert "two-digit years" in table.source.warnings[0]


@pytest.mark.parametrize(
    ("cells", "warns"),
    [
        ([1, 5, 998, 999], True),
        ([30, 80, -999], True),
        ([20, 60, 99], False),
        ([5, 700, 999], False),
    ],
)
def test_a_placeholder_far_from_the_other_numbers_gets_a_warning(cells, warns):
    parse_numbers(column := column_of(cells))
    assert bool(column.source.warnings) == warns
