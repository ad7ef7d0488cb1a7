import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import fairtune
from fairtune.api.results import report
from fairtune.api.studies import Study
from fairtune.api.study_files import check, init
from fairtune.data.prepare import load_dataset
from fairtune.data.rest import HELD_OUT, NEW, OUTSIDE, SEEN
from fairtune.errors import InputError
from fairtune.spec import study_from_keywords

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

KEYS = {"target": "repaid", "favourable": 1, "sensitive": ["sex"], "limit": 0.2}
KEYS |= {"features": ["income", "debt", "region"], "min_group_share": 0.01, "sample_rows": 6000}
QUICK = {"family": "scorecard", "baseline_trials": 1, "sweep_trials": 2, "constrained_trials": 1}


@pytest.fixture(scope="module")
def pooled(people, tmp_path_factory):
    """A study, and a storage in which workers that lack its table have finished it."""
    study, database = (
        Study.from_frame(people, **KEYS, **QUICK),
        tmp_path_factory.mktemp("db") / "db",
    )
    return study, database, replace(study, rest=None).run(f"sqlite:///{database}", workers=1)


@pytest.fixture
def result(pooled):
    return pooled[2]


@pytest.fixture
def storage(pooled, tmp_path):
    return f"sqlite:///{shutil.copy(pooled[1], tmp_path)}"


def kinds(result):
    return [caution["kind"] for caution in result["cautions"]]


def test_whoever_has_the_table_streams_the_rows_that_did_not_train(
    pooled, storage, people, tmp_path
):
    study, _, before = pooled
    assert (before.verdict, before.to_json().get("streamed")) == ("confirmed", None)
    assert "not_streamed" in kinds(before)
    result = study.run(storage, workers=1)
    assert (result.verdict, result["holdout_looks"]) == ("confirmed", 1)
    assert "not_streamed" not in kinds(result)
    assert report(study.name, storage=storage).to_json() == result.to_json()
    split = pd.read_csv(result.save(tmp_path / "out") / "split.csv")
    new = people.drop(split.row[split.part != "holdout"])
    selected = (result.model.predict(new) == 1).astype(int)
    counts = pd.Series(selected, new.index).groupby(new.sex).agg(["size", "sum", "mean"])
    streamed = result["streamed"]
    assert {row["group"]: [row["rows"], row["selected"]] for row in streamed["groups"]} == {
        group: counts.loc[group, ["size", "sum"]].tolist() for group in "FMX"
    }
    assert streamed["value"] == pytest.approx(counts["mean"]["M"] - counts["mean"]["F"], abs=0.01)
    said = f"scored all {len(new):,} rows that it had not seen"
    assert said in result.summary()
    assert fairtune.verify(tmp_path / "out", people).differences == []
    assert said in (tmp_path / "out/report.html").read_text()


def test_a_submitted_frame_is_streamed_when_its_result_is_fetched(storage, people):
    result = fairtune.submit(people, storage=storage, **KEYS, **QUICK).result()
    assert result["streamed"]["within"]


@pytest.fixture
def poorer(pooled, people):
    """The table, with another gap outside its sample."""
    is_new = ~people.index.isin(pooled[0].rest.rows.index)
    return people.assign(income=people.income - (is_new & (people.sex == "F")))


def test_a_table_that_has_changed_outside_its_sample_gets_no_old_verdict(
    result, storage, people, poorer, tmp_path
):
    folder = result.save(tmp_path / "out")
    assert "also within the limit" in str(fairtune.verify(folder, people))
    assert "outside the limit on the" in fairtune.verify(folder, poorer).differences[0]
    for _ in range(2):
        assert fairtune.tune(people, storage=storage, **KEYS, **QUICK).verdict == "confirmed"
    with pytest.raises(InputError, match="rows outside its sample have changed"):
        fairtune.tune(poorer, storage=storage, **KEYS, **QUICK)


def test_a_miss_on_the_streamed_rows_withdraws_the_confirmation(pooled, storage, poorer):
    study, result = pooled[0], fairtune.tune(poorer, storage=storage, **KEYS, **QUICK)
    assert result["streamed"]["withdrawn"]
    assert result.verdict == result.model.verdict == "unconfirmed"
    assert result.summary().startswith("Not confirmed: the model passed on a sample, but is out")
    with pytest.raises(InputError, match="can't vouch for another"):
        fairtune.submit(poorer, storage=storage, **KEYS, **QUICK | {"constrained_trials": 2})
    for one in (one for one in pooled[2].alternatives if one["confirmed"]):
        assert report(study.name, storage=storage, choose=one["id"]).verdict != "confirmed"


def test_the_monitor_counts_every_row_of_a_streamed_table(result, people, write_parts, tmp_path):
    months = people.assign(month=np.where(people.age < 70, "2024-01", "2024-02"))
    folder = write_parts(months, tmp_path / "new")
    streamed, whole = (
        fairtune.monitor(result.model, folder, period="month", record=False, sample_rows=size)
        for size in (3000, None)
    )
    exact = ["rows", "value", "selection_rate", "rows_labelled", "utility"]
    assert_frame_equal(streamed.periods[exact], whole.periods[exact], rtol=1e-9)
    for key in ("rows", "value"):
        ours, theirs = (one["periods"][1]["together"][key] for one in (streamed, whole))
        assert ours == pytest.approx(theirs)
    assert streamed["warnings"] == whole["warnings"]
    assert streamed["sample"]["rows"] < 3100
    assert "All 30,000 rows were streamed" in streamed.summary()


@pytest.mark.parametrize("split", [{}, {"split_time": "day"}, {"split": "part"}])
def test_no_row_of_a_person_who_trained_is_streamed(people, write_parts, tmp_path, split):
    person = np.random.default_rng(0).integers(0, 8000, len(people))
    rows = people.assign(
        person_id=[f"p{one}" for one in person],
        day=np.datetime64("2024-01-01") + (person % 200 + np.arange(len(people)) % 30),
        part=np.array(["train", "validation", "holdout"])[person % 3],
    )
    write_parts(rows, tmp_path / "people")
    dataset = load_dataset(study_from_keywords(**KEYS, **split, path="people"), tmp_path)
    blocks = list(dataset.rest.stream.blocks())
    starts = np.cumsum([0, *map(len, blocks)])
    sides = np.concatenate(list(map(dataset.rest.sides, blocks, starts)))
    seen = np.isin(
        person, person[np.r_[dataset.positions["train"], dataset.positions["validation"]]]
    )
    expected = np.where(np.isin(person, person[dataset.positions["holdout"]]), HELD_OUT, NEW)
    expected[seen] = SEEN
    if split:
        first = rows.day[dataset.positions["holdout"]].min()
        is_later = rows.part == "holdout" if "split" in split else rows.day >= first
        expected = np.where(is_later & ~seen, NEW, OUTSIDE)
    assert np.array_equal(sides, expected)


def test_a_table_that_changes_between_passes_is_refused(people, write_parts, tmp_path):
    folder = write_parts(people, tmp_path / "people")
    dataset = load_dataset(study_from_keywords(**KEYS, path="people"), tmp_path)
    (folder / "part-0.parquet").unlink()
    with pytest.raises(InputError, match="changed while it was in use"):
        list(dataset.rest.stream.blocks(["sex"]))


def test_init_reads_a_sample_and_writes_the_pattern(folder, tmp_path):
    pattern, keys = f"{folder}/*.parquet", {"target": "repaid", "sensitive": "sex", "favourable": 1}
    written = init(pattern, output=tmp_path / "a.toml", sample_rows=2000, **keys)
    assert written.spec.data.path[0].endswith("people/*.parquet")
    assert check(written.path).data["sample"]["of"] == 30_000
    assert f"# sweep_trials = {written.spec.search.sweep_trials}\n" in written.path.read_text()
