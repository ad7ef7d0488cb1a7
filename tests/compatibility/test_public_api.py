"""A program written against an earlier release keeps working: nothing that it can name goes."""

from pathlib import Path

import pytest

from tests.support import public_api
from tests.support.public_api import as_facts, broken_promises

RELEASES = sorted(Path(__file__).parent.glob("public-api-*.txt"))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_name_argument_flag_or_key_of_a_release_has_gone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    current = public_api.everything()
    assert RELEASES
    for release in RELEASES:
        broken = list(broken_promises(public_api.read(release), current))
        assert not broken, "\n".join(broken)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a, b=1, c=2, *, d=3: 0, []),
        (lambda a: 0, ["f(b) is gone"]),
        (lambda a, b: 0, ["f(b) is no longer optional"]),
        (lambda a, c=2, b=1: 0, ["f(b) is no longer position=1"]),
        (lambda a, /, b=1: 0, ["f(a) is no longer keyword"]),
        (lambda a, b=1, *, c: 0, ["f(c) is new and required"]),
    ],
)
def test_only_a_change_that_breaks_a_caller_is_reported(function, expected):
    released, current = (
        as_facts([("f", ""), *public_api.arguments("f", version)])
        for version in (lambda a, b=1: 0, function)
    )
    assert list(broken_promises(released, current)) == expected
