import json

import numpy as np
import pandas as pd
import pytest

import fairtune
from fairtune import InputError, Model
from fairtune.data.generated import demo_frame
from fairtune.monitoring.repeats import Arrival, Signature, hash_rows
from tests.support.delivered import cli, train, write_model  # noqa: F401
from tests.support.studies import table

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def saved():
    """The model's true gap is about 0.04 over its limit."""
    rows = demo_frame(40_000, 1)
    rates = pd.Series(Model(train()).scores(rows) > 0.5).groupby(rows["sex"]).mean()
    return train(limit=round(float(np.ptp(rates)) - 0.04, 3))


@pytest.fixture
def folder(saved, tmp_path):
    return write_model(saved, tmp_path / "model")


def month(number, rows=1000):
    return demo_frame(rows, 100 + number).assign(
        month=f"{2024 + number // 12}-{number % 12 + 1:02}"
    )


def test_periods_given_one_at_a_time_are_tested_as_if_given_together(saved, folder):
    months = [month(number) for number in range(14)]
    together = fairtune.monitor(folder, months, period="month", record=False)
    each = [fairtune.monitor(folder, rows, period="month") for rows in months]
    assert [found["periods"][0] for found in each] == together["periods"]
    assert (together.alarm, each[0].alarm, each[-1].alarm) == (True, False, True)
    assert not each[-1]["periods"][0]["alarm"]
    assert "over all periods together" in each[-1].summary()
    rows = pd.concat(months, ignore_index=True)
    rates = pd.Series(Model(saved).scores(rows) > 0.5).groupby(rows["sex"]).mean()
    assert each[-1]["pooled"] == pytest.approx(np.ptp(rates))


def test_the_same_rows_are_not_counted_twice(folder, tmp_path):
    fairtune.monitor(folder, [month(0), month(1)])
    month(0)[::-1].to_csv(tmp_path / "again.csv", index=False, sep=";", decimal=",")
    again = fairtune.monitor(folder, [tmp_path / "again.csv", month(2), month(2)])
    assert (again.periods["number"].tolist(), again["repeated"]) == ([1, 3, 3], 2)
    assert again["periods"][-1]["together"]["rows"] == 3000


def test_a_file_that_keeps_its_name_is_a_new_period_each_time(folder, tmp_path):
    for number in range(2):
        month(number).to_csv(tmp_path / "latest.csv", index=False)
        found = fairtune.monitor(folder, tmp_path / "latest.csv")
    assert found["periods"][0]["together"]["periods"] == 2


@pytest.mark.parametrize(
    ("change", "rows"),
    [
        (lambda f: f.assign(age=f["age"] + (f.index < 50)), 2000),
        (lambda f: pd.concat([f, month(5)]).sample(frac=1, random_state=0), 3000),
        (lambda f: f[:400], 1400),
    ],
)
def test_a_corrected_grown_or_cut_file_takes_the_place_of_the_old_one(folder, change, rows):
    fairtune.monitor(folder, [month(0), month(1)])
    found = fairtune.monitor(folder, change(month(1)))
    assert (found["periods"][0]["number"], found["periods"][0]["together"]["rows"]) == (3, rows)
    assert "takes their place" in " ".join(found["warnings"])


@pytest.mark.parametrize("values", [4, 300, 1000, 3000, 100_000])
def test_rows_that_are_alike_by_chance_are_no_repeat(values):
    random = np.random.default_rng(0)
    first, second = (hash_rows([random.integers(values, size=1000)], 1000) for _ in range(2))
    assert not Arrival(second).repeats(Signature.of(first))
    assert Arrival(np.concatenate([second, first])).repeats(Signature.of(first))


def test_people_who_return_each_period_count_once(tmp_path):
    def with_people(frame):
        return frame.assign(customer=[f"customer {row}" for row in range(len(frame))])

    folder = write_model(train(with_people(table(1500)), split_by="customer"), tmp_path / "model")
    people = with_people(month(0))
    for number in range(6):
        found = fairtune.monitor(folder, people.assign(income=people["income"] + number))
    period = found["periods"][0]
    assert period["together"]["periods"] == 6
    margins = [one["value"] - one["opposite"] for one in (period, period["together"])]
    assert margins[1] > margins[0]
    assert not any(b"customer 1" in path.read_bytes() for path in found.record.iterdir())


def test_a_model_without_a_folder_keeps_its_record_with_itself(saved):
    model = Model(saved)
    runs = [fairtune.monitor(one, month(n)) for n, one in enumerate([model, model, Model(saved)])]
    assert [(one["periods"][0]["number"], one.record) for one in runs] == [
        (1, None),
        (2, None),
        (1, None),
    ]


def test_a_period_whose_groups_went_blank_is_untested(folder):
    frame = pd.concat([month(number) for number in range(3)], ignore_index=True)
    frame.loc[1000:1599, "sex"], frame.loc[2000:2019, "sex"] = None, None
    found = fairtune.monitor(folder, frame, period="month")
    assert [bool(reasons) for reasons in found.periods["untested"]] == [False, True, False]
    assert "unknown in 60% of the rows" in found.summary()
    blank = fairtune.monitor(folder, month(3).assign(sex=None))
    assert blank["periods"][0]["untested"]


def test_groups_that_the_study_often_lacked_too_are_still_tested():
    def lacking(frame):
        return frame.assign(sex=frame["sex"].where(frame.index % 5 < 2))

    found = fairtune.monitor(Model(train(lacking(table(1500)))), lacking(month(0)))
    assert not found["periods"][0]["untested"]


def test_the_command_leaves_the_model_alone_and_says_where_the_record_is(cli, folder, tmp_path):
    def number_of(index, *flags):
        month(index).to_csv(tmp_path / "new.csv", index=False)
        done = cli("monitor", folder, tmp_path / "new.csv", "--json", *flags)
        return json.loads(done.stdout)["periods"][0]["number"], done.stderr

    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert [number_of(0)[0], number_of(1, "--no-record")[0], number_of(2)[0]] == [1, 1, 2]
    own = ["--record", tmp_path / "out/record", "--out", tmp_path / "out"]
    assert number_of(3, *own, "--earlier-periods", 7)[0] == 8
    number, told = number_of(4, *own)
    assert (number, str(tmp_path / "out/record") in told) == (9, True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_record_that_cannot_be_used_stops_the_run_with_the_remedy(folder, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="can't keep its record"):
        fairtune.monitor(folder, month(0), record=tmp_path / "file")
    record = fairtune.monitor(folder, month(0)).record
    (record / "000001.safetensors").write_bytes(b"half")
    with pytest.raises(InputError, match="damaged"):
        fairtune.monitor(folder, month(1))
