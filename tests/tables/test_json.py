import gzip
import json

import pytest

from fairtune import InputError, size_limits
from fairtune.tables.formats import json_records
from tests.data.support import cells_of, loaded, loans, prepared, read, saved

FRAME = loans()
LINES = FRAME.to_json(orient="records", lines=True)
FORMS = {
    **{way: FRAME.to_json(orient=way) for way in ("records", "columns", "index", "split")},
    "table": FRAME.to_json(orient="table", index=False),
    "lists": json.dumps(FRAME.to_dict("list"), indent=1),
    "wrapped": f'{{"count": 3,\n"results": {FRAME.to_json(orient="records", indent=2)}}}',
    "lines": LINES,
    "packed lines": gzip.compress(LINES.encode()),
    "lines from Windows": LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_json_gives_the_same_table(form, tmp_path, monkeypatch):
    monkeypatch.setattr(size_limits, "LINE_BYTES", 1000)
    monkeypatch.setattr(json_records, "_BLOCK_CELLS", 900)
    found = loaded(saved(tmp_path, FORMS[form]))
    assert found.summary.fingerprint == prepared(FRAME).summary.fingerprint


def test_keys_may_be_nested_late_or_of_mixed_types(tmp_path, monkeypatch):
    monkeypatch.setattr(json_records, "_BLOCK_CELLS", 3)
    table = read(tmp_path, '{"a": 1, "b": {"c": true}}\n{"a": "x"}\n{"d": 2.5, "a": null}\n')
    assert [cells_of(table, name) for name in ("a", "b.c", "d")] == [
        ["1", "x", None],
        ["True", None, None],
        [None, None, "2.5"],
    ]


def test_one_object_is_one_row_and_a_header_in_brackets_is_no_json(tmp_path):
    assert cells_of(read(tmp_path, '{"a": 1, "b": "x"}\n'), "b") == ["x"]
    assert cells_of(read(tmp_path, "[a],[b]\n1,x\n"), "[b]") == ["x"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n\n{"a": 2\n', "line 3: this JSON can't be read"),
        ('[{"a": 1},\n{"a": 2}', "line 2: this JSON can't be read"),
        ('{"a": 1}\n{"a": 2, "a": 3}\n', "line 2: .*the key 'a' twice"),
        ('{"a": 1}\n[2]\n', "line 2: this is not an object"),
        ('{"a": [1, 2], "b": [3]}', "differ in length"),
        ('{"train": [{"a": 1}], "test": [{"a": 2}]}', "'train', 'test' could each be the table"),
        ("[]", "is empty"),
        ("[" * 100_000, "can't be read"),
    ],
    ids=range(8),
)
def test_json_that_is_no_table_is_refused_with_its_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
