"""What the search of release 0.2 stored: mixes of two models, and other default budgets."""

import gzip
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fairtune.api import pool, report
from fairtune.api.studies import Study
from fairtune.errors import InputError
from fairtune.pool.store import Store, submitting
from tests.support.studies import LENDING, table, write_study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("name", ["trees", "mlp"])
def test_a_stored_mix_can_still_be_chosen(name, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "format-2", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("fairtune.db").write_bytes(gzip.decompress(Path("fairtune.db.gz").read_bytes()))
    mixes = sorted(report(name)["alternatives"][1:], key=lambda one: one["mix"])
    for one in (mixes[0], mixes[4], mixes[-1]):
        other = report(name, choose=one["id"])
        found = other["selected"]["validation"]
        assert found["dp_gap"] == pytest.approx(one["validation"]["metric"])
        assert found[other["utility"]] == pytest.approx(one["validation"]["utility"])
        assert one["confirmed"] or other.verdict != "confirmed"


def test_a_file_without_budgets_finds_the_study_that_was_stored_with_that_releases(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    budgets = {"baseline_trials": 5, "sweep_trials": 12, "constrained_trials": 6}
    path = write_study(tmp_path, power="squared", **budgets)
    assert Study.from_file(path).submit()
    lines = path.read_text().splitlines()
    kept = "\n".join(line for line in lines if not line.startswith((*budgets, "power", "[search]")))
    path.write_text(kept)
    assert not Study.from_file(path).submit()
    assert [one.budget for one in pool.status("loans").studies[0].stages.values()] == [5, 12, 6]
    path.write_text(f"{kept}\n[search]\nsweep_trials = 9\n")
    with pytest.raises(InputError, match="was 12 and is now 9"):
        Study.from_file(path).submit()


def test_a_study_that_read_its_vectors_as_text_still_resumes(tmp_path, monkeypatch):
    vectors, frame = np.random.default_rng(0).normal(size=(1000, 2)), table(1000)
    keys, storage = LENDING | {"family": "scorecard"}, f"sqlite:///{tmp_path / 'old.db'}"
    now = Study.from_frame(frame.assign(profile=list(vectors)), **keys)
    spelt = frame.assign(profile=list(map(str, vectors.tolist())))
    old = Study.from_frame(spelt, **keys, categorical=["profile"]).job
    with monkeypatch.context() as patch, Store.open(storage) as store:
        patch.setattr(submitting, "JOB_FORMAT", 2)
        store.submit(replace(old, settings=now.job.settings))
    assert not now.submit(storage)
    with pytest.raises(InputError, match="other data"):
        Study.from_frame(frame.assign(profile=list(vectors + 1)), **keys).submit(storage)
