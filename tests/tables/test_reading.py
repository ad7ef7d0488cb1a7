import csv
import gzip
import io
import zipfile
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtune import InputError, size_limits
from fairtune.tables.formats import Request, delimited, read_blocks
from fairtune.tables.reading import read_table
from fairtune.tables.table import keep_rows
from tests.data.support import cells_of, loaded, loans, options, read, saved


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n\n3\n4,5\n", "line 4: 1 cell where the header on line 1 has 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: 3 cells"),
        ('a,b\n"x\ny",2\n1,2\n3', "line 5: 1 cell"),
        ('a,b\n1,2\n3,"four\n5,6\n', "line 3: a quote is not closed"),
        ('a,b\n1,"two\n3,"four"\n', "line 2: a quote is not closed"),
        (b"a,b\nx,1\n\x81,2\n", "line 3: this is not cp1252.*`encoding`"),
        ("a,b\nÑ±½§°,1\n".encode("utf-16-be"), "set `encoding`"),
        ("BMI,b\n1,é\n".encode("cp1252"), "line 2: this is not utf-8.*`encoding`"),
        (bytes(range(256)) * 4, "save it as CSV"),
        (bytes(1000), "not a table"),
        (gzip.compress(b"a,b\n1,2\n" * 99)[:-9], "cut short"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "not an xlsx workbook"),
        (b"\xd0\xcf\x11\xe0", "Save it as xlsx"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_refused_with_its_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_table([tmp_path / "none.csv"], options())
    with pytest.raises(InputError, match="folder without Parquet files"):
        read_table([tmp_path], options())


def test_keys_settle_what_the_file_leaves_open(tmp_path):
    content = 'A "title\nx:y\n1:Łódź\n'.encode("cp1250")
    table = read(tmp_path, content, delimiter=":", encoding="cp1250", header_row=2)
    assert cells_of(table, "y") == ["Łódź"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("plain_rows", [0, 300_000])
def test_the_encoding_is_found_however_odd_or_late_the_letters(encoding, plain_rows, tmp_path):
    content = "a,b\n" + "x,1\n" * plain_rows + "Ñ±½§°,2\n"
    table = read_table([saved(tmp_path, content.encode(encoding), "not-packed.gz")], options())
    assert table.cells["a"][0][-1].as_py() == "Ñ±½§°"
    assert bool(table.source.warnings) == (encoding == "cp1252")


@pytest.mark.parametrize("cell", ["\x1b[31mx", "é\0\0\0x", "<meta charset=windows-1252>", "2.5"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_what_the_cells_say_does_not_change_the_encoding(cell, encoding, tmp_path):
    content = "name,number\n" + f"{cell},10\n" * 9
    table = read_table([saved(tmp_path, content.encode(encoding))], options())
    assert table.source.pieces[0].form.encoding == encoding
    assert table.cells["name"][0].to_pylist() == [cell] * 9


@given(
    first=st.sampled_from(["BMI", "MZ", "ID3", "name"]),
    words=st.lists(
        st.text("ab1 \x1b\x01é€±½×Ã©“Łж東😀", min_size=1, max_size=4), min_size=1, max_size=30
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_text_is_read_as_it_was_written(first, words, encoding, tmp_path_factory):
    content = f"{first},n\n" + "".join(f"x{word}x,1\n" for word in words)
    path = saved(tmp_path_factory.getbasetemp(), content.encode(encoding))
    table = read_table([path], options())
    assert table.cells[first][0].to_pylist() == [f"x{word}x" for word in words]
    assert not table.source.warnings


def test_columns_name_a_file_with_or_without_a_header(tmp_path):
    for content in ("#note\n1, x\n", "a,b\n1,x\n", "b,a\nx,1\n", "1 x\n"):
        delimiter = None if "," in content else " "
        table = read(tmp_path, content, columns=["a", "b"], comment="#", delimiter=delimiter)
        assert (cells_of(table, "a"), cells_of(table, "b")) == (["1"], ["x"])


def test_different_columns_of_one_name_are_refused_until_renamed(tmp_path):
    content = "a,b,c,a\n1,2,3,4\n"
    with pytest.raises(InputError, match="2 different columns named 'a'"):
        read(tmp_path, content).column("a")
    assert cells_of(read(tmp_path, content, columns=["a", "b", "c", "d"]), "d") == ["4"]


def test_files_with_other_columns_are_refused(tmp_path):
    paths = [saved(tmp_path, "a,b\n1,2\n", "1.csv"), saved(tmp_path, "a,c\n1,2\n", "2.csv")]
    with pytest.raises(InputError, match="do not both have 'b'"):
        read_table(paths, options())


def test_two_fitting_sheets_need_the_key(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for year in (2020, 2021):
            pd.DataFrame({"a": [year + 0.125]}).to_excel(book, sheet_name=str(year), index=False)
    with pytest.raises(InputError, match="Set `sheet` to one of '2020', '2021'"):
        read_table([tmp_path / "t.xlsx"], options(), ["a"])
    table = read_table([tmp_path / "t.xlsx"], options(sheet="2021", decimal=","))
    assert cells_of(table, "a") == ["2021.125"]


def test_missing_then_recode_then_keep(tmp_path):
    content = "g,n,d\nA,1,2020-01-01\n?,2,2020-02-01\nb,-9.0,2020-03-01 10:00\nC,4,2020-04-01\n"
    keys = {"missing": ["?", -9], "recode": {"g": {"B": "A"}}}
    table = read(tmp_path, content, **keys)
    assert cells_of(table, "g") == ["A", None, "A", "C"]
    assert cells_of(table, "n") == ["1", "2", None, "4"]
    for keep, positions in (
        ({"g": ["a"]}, [0, 2]),
        ({"g": {"not": ["A"]}}, [1, 3]),
        ({"g": {"not": ["A", ""]}}, [3]),
        ({"n": {"min": 2, "max": 4}}, [1, 3]),
        ({"d": {"min": "2020-02-01", "max": "2020-03-01"}}, [1, 2]),
    ):
        kept, dropped = keep_rows(read(tmp_path, content, keep=keep, **keys))
        assert kept.positions.tolist() == positions
        assert sum(dropped.values()) == 4 - len(positions)


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("ROWS", 50, "50 rows"),
        ("COLUMNS", 1, "1 columns"),
        ("CELLS", 150, "150 cells"),
        ("FILE_BYTES", 300, "300 bytes"),
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "xlsx"])
def test_a_table_past_a_limit_is_refused(suffix, limit, value, message, tmp_path, monkeypatch):
    frame, path = pd.DataFrame({"a": range(100), "b": "text"}), tmp_path / f"t.{suffix}"
    {"parquet": frame.to_parquet, "xlsx": frame.to_excel}.get(suffix, frame.to_csv)(path)
    monkeypatch.setattr(size_limits, limit, value)
    with pytest.raises(InputError, match=f"limit of {message}"):
        read_table([path], options())


def test_compressed_files_are_refused_before_they_are_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(size_limits, "FILE_BYTES", 64 * 2**20)
    with pytest.raises(InputError, match="times its size"):
        read(tmp_path, gzip.compress(b"1,2\n" * 2**20, 6))
    monkeypatch.setattr(size_limits, "LINE_BYTES", 1000)
    with pytest.raises(InputError, match="bytes a line"):
        read(tmp_path, gzip.compress(b"a" * 2000))
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2**22)
    pd.DataFrame({"a": pd.Categorical(["x" * 10_000] * 10_000)}).to_parquet(tmp_path / "t.parquet")
    for name in ("t.xlsx", "t.parquet"):
        with pytest.raises(InputError, match="past the limit"):
            read_table([tmp_path / name], options())


@given(
    rows=st.lists(
        st.lists(st.text('ab1,;"\n\té', max_size=5), min_size=3, max_size=3), max_size=12
    ),
    delimiter=st.sampled_from(",;\t"),
    block=st.sampled_from([8, 2**20]),
)
def test_what_the_csv_module_writes_is_read_back(rows, delimiter, block, tmp_path_factory):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter).writerows([["x", "y", "z"], *rows])
    path = saved(tmp_path_factory.getbasetemp(), stream.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK", block)
        blocks = list(read_blocks(path, Request(options(), ["x", "y", "z"])))
    found = [row for one in blocks for row in zip(*(c.to_pylist() for c in one.cells), strict=True)]
    assert found == [tuple(row) for row in rows if "".join(row).strip()]


SMALL = loans(30).to_csv(index=False).encode()
NOISE = st.binary(max_size=4) | st.sampled_from(
    [b'"', b",", b"\n", b"\r", b"\x00", b"NA", b"inf", b"1e999", b"%", b"\xef\xbb\xbf", b";", b"-"]
)


@given(st.lists(st.tuples(st.integers(0, len(SMALL)), st.integers(0, 9), NOISE), max_size=3))
def test_a_damaged_table_gives_a_dataset_or_an_input_error(tmp_path_factory, edits):
    content = SMALL
    for start, length, noise in edits:
        content = content[:start] + noise + content[start + length :]
    with suppress(InputError):
        dataset = loaded(saved(tmp_path_factory.getbasetemp(), content))
        assert len(dataset.train) + len(dataset.validation) + len(dataset.holdout) <= 33


@given(st.binary(max_size=40) | st.text('a1,;"\n\r \t\x00\ufeff#', max_size=30))
def test_any_bytes_give_a_table_or_an_input_error(tmp_path_factory, content):
    with suppress(InputError):
        table = read(tmp_path_factory.getbasetemp(), content)
        assert all(len(table.column(name)) == len(table) for name in table.names)
