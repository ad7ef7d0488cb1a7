"""A study file that left keys unset still finds what the first release stored for it."""

import gzip
import shutil
from pathlib import Path

import pytest

from fairtune.api import pool
from fairtune.api.studies import Study
from fairtune.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "defaults-1", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("fairtune.db").write_bytes(gzip.decompress(Path("fairtune.db.gz").read_bytes()))


def test_it_is_found_as_it_was_stored():
    """Its table has rows without an outcome, and a group that is small only by its rows."""
    assert not Study.from_file("defaults.toml").submit()
    (status,) = pool.status("defaults").studies
    assert [stage.budget for stage in status.stages.values()] == [8, 20, 16]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("defaults.toml", "0.3", "0.2", r"settings \(fairness.limit was 0.3 and is now 0.2\)"),
        (
            "defaults.toml",
            "[model]",
            "[search]\nsweep_trials = 14\n[model]",
            "was 20 and is now 14",
        ),
        ("table.csv", "yes", "no", "with other data"),
    ],
)
def test_a_real_change_is_still_refused_by_its_name(file, old, new, message):
    Path(file).write_text(Path(file).read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        Study.from_file("defaults.toml").submit()
