import pandas as pd
import pytest

from fairtune import InputError, size_limits
from fairtune.data.locating import sha256_of
from fairtune.tables.reading import read_table
from tests.data.support import cells_of, loaded, loans, options, prepared


def write(folder, name, **columns):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_parquet(folder / name)


def test_a_partitioned_folder_gives_the_same_table(tmp_path):
    loans().to_parquet(folder := tmp_path / "loans", partition_cols=["sex", "city"])
    (folder / "_SUCCESS").touch()
    (folder / ".part.crc").write_text("1234")
    found = loaded(folder).summary
    assert found.fingerprint == prepared(loans()).summary.fingerprint
    write(folder, "more.parquet", a=[1])
    assert found.files[0].sha256 != sha256_of(folder)


def test_parts_are_read_in_order_with_their_partitions(tmp_path):
    write(tmp_path, "state=New%20York/part-10.parquet", a=[3], b=["z"])
    write(tmp_path, "state=New%20York/part-2.parquet", b=["x", "y"], a=[1, 2])
    write(tmp_path, "state=New%20York/part-3.parquet", a=[], b=[])
    write(tmp_path, "state=__HIVE_DEFAULT_PARTITION__/part-1.parquet", a=[4], b=["w"])
    table = read_table([tmp_path], options())
    assert cells_of(table, "a") == ["1", "2", "3", "4"]
    assert cells_of(table, "state") == ["New York"] * 3 + [None]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda folder: write(folder, "2.parquet", b=[1]), "do not both have 'a', 'b'"),
        (lambda folder: write(folder, "2.parquet", a=range(9)), "limit of 9 rows"),
        (lambda folder: (folder / "2.csv").write_text("a\n1"), "2.csv in it is not a Parquet"),
        (lambda folder: (folder / "_delta_log").mkdir(), "may be out of date"),
    ],
)
def test_a_folder_that_is_not_one_table_is_refused(change, message, tmp_path, monkeypatch):
    monkeypatch.setattr(size_limits, "ROWS", 9)
    write(tmp_path, "1.parquet", a=[1])
    change(tmp_path)
    with pytest.raises(InputError, match=message):
        read_table([tmp_path], options())
