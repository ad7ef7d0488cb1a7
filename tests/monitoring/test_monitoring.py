import gzip
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairtune
from fairtune import InputError, Model
from fairtune.api import report
from fairtune.data.generated import demo_frame
from fairtune.report.monitoring.page import render_monitor
from fairtune.results.monitoring import MonitorResult
from tests.support import ROOT
from tests.support.browser import page  # noqa: F401
from tests.support.delivered import cli, imported_by, train, write_model  # noqa: F401
from tests.support.pages import PHONE, assert_drawn, open_page
from tests.support.studies import table

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIRST_RELEASE = ROOT / "tests/compatibility/format-1"
MONTHS = ["2024-11", "2024-12", "2025-01"]


@pytest.fixture(scope="module")
def saved():
    return train(limit=0.3)


@pytest.fixture
def model(saved):
    return Model(saved)


def months(*, broken=False):
    frame = demo_frame(4500, 5).assign(month=np.repeat(MONTHS, 1500))
    if broken:
        frame.loc[(frame["month"] == MONTHS[-1]) & (frame["sex"] == "female"), "credit_score"] -= (
            150
        )
    return frame


def gap(model, frame, by="sex"):
    return np.ptp(
        pd.Series(model.scores(frame) > 0.5, frame.index)
        .groupby(by(frame) if callable(by) else frame[by])
        .mean()
    )


def messages(found, kind):
    return " ".join(one["message"] for one in found.cautions if one["kind"] == kind)


def test_each_period_has_the_figures_that_pandas_gives(model):
    frame = months(broken=True)
    frame.loc[4000:, "approved"] = None
    found = fairtune.monitor(model, frame, period="month")
    assert found.alarm
    assert found.periods["alarm"].tolist() == [False, False, True]
    for period, (name, rows) in zip(found["periods"], frame.groupby("month"), strict=True):
        known = rows.dropna(subset="approved")
        assert (period["period"], period["rows"]) == (name, 1500)
        assert period["value"] == pytest.approx(gap(model, rows))
        assert period["rows_labelled"] == len(known)
        assert period["utility"] == pytest.approx(
            (model.predict(known) == known["approved"]).mean()
        )
    assert found.periods["shifted"].tolist() == [[], [], ["credit_score"]]
    assert "broke its fairness limit in 2025-01" in found.summary()


def test_drift_is_the_population_stability_index(saved, model):
    frame = months().assign(home=["rents"] * 2700 + ["owns", "mortgage", "boat"] * 600)
    then = np.array(saved.profile.features[model.features.index("home")].shares)[[0, 1, 2, 4]]
    assert then == pytest.approx(
        table(1500)["home"].value_counts(True, dropna=False)[["mortgage", "owns", "rents", np.nan]],
        abs=0.03,
    )
    now = np.array([600, 600, 2700, 600]) / 4500
    drift = fairtune.monitor(model, frame)["periods"][0]["drift"]
    assert drift.pop("home") == pytest.approx((now - then) @ np.log(now / then))
    assert max(drift.values()) < 0.05


def test_a_period_s_answer_does_not_depend_on_later_ones_or_on_the_form(model, tmp_path):
    frame = months()
    whole = fairtune.monitor(model, frame, period="month")["periods"]
    assert fairtune.monitor(model, frame[:3000], period="month")["periods"] == whole[:2]
    frame[3000:].to_csv(tmp_path / "last.csv", index=False, sep=";", decimal=",")
    alone = fairtune.monitor(model, tmp_path / "last.csv", period="month", earlier_periods=2)
    assert alone["periods"] == whole[2:]


def test_a_period_without_a_group_is_not_taken_for_a_pass(model):
    frame = months().query("month != '2024-12' or sex == 'male'")
    for data in (frame, frame.query("month == '2024-12'")):
        found = fairtune.monitor(model, data, period="month")
        assert "'2024-12'. There are no rows for 'female' in 'sex'" in messages(found, "untested")
        assert found.summary().startswith("Not fully tested")


def test_a_new_group_is_named_and_another_case_is_none(model):
    frame = months()
    frame.loc[:99, "sex"] = "other"
    found = fairtune.monitor(model, [frame, frame.assign(sex=frame["sex"].str.upper())])
    assert "with 200 rows: 'other'." in messages(found, "new_group")
    assert found.periods["value"].tolist() == pytest.approx([gap(model, frame[100:])] * 2)


@pytest.mark.parametrize(
    "names",
    [MONTHS, ["Q4 2023", "Q1 2024", "Q2 2024"], ["Dec 2024", "Jan 2025", "Feb 2025"], [9, 10, 11]],
)
def test_periods_out_of_order_are_sorted_with_a_caution(model, names):
    frame = months().assign(month=np.repeat(names, 1500))
    straight, turned = (fairtune.monitor(model, f, period="month") for f in (frame, frame[::-1]))
    assert turned.periods["period"].tolist() == list(map(str, names))
    assert turned.periods["value"].tolist() == straight.periods["value"].tolist()
    assert "out of order" in messages(turned, "order")
    assert not straight.cautions


def test_ranges_and_weights_are_the_study_s(model):
    keys = {"sensitive": ["age"], "continuous": ["age"], "bins": 2, "weight": "hours_per_week"}
    saved, frame = train(**keys), months().query("age > 30")
    older = frame["age"] >= float(saved.profile.attributes[0].groups[1].split()[0])
    chosen, weights = Model(saved).scores(frame) > 0.5, frame["hours_per_week"]
    rates = [np.average(chosen[rows], weights=weights[rows]) for rows in (older, ~older)]
    assert fairtune.monitor(Model(saved), frame)["pooled"] == pytest.approx(np.ptp(rates))


def test_combinations_are_held_if_the_study_held_them():
    model = Model(train(sensitive=["sex", "purpose"], intersect=True))
    period = fairtune.monitor(model, months())["periods"][0]
    assert period["attribute"] == "sex & purpose"
    assert period["value"] == pytest.approx(gap(model, months(), lambda f: f.sex + f.purpose))


def with_flags(frame):
    female = (frame["sex"] == "female").astype(int)
    return frame.assign(f=female, m=1 - female, p=0.1 + 0.8 * female).drop(columns="sex")


def test_flags_a_reference_and_payoffs_are_the_study_s():
    keys = {
        "group_columns": {"sex": {"female": "f", "male": "m"}},
        "reference": {"sex": "female"},
        "utility": "profit",
        "payoff": {"good": "hours_per_week", "bad": -50},
    }
    model, frame = Model(train(with_flags(table(1500)), drop="p", **keys)), months()
    found = fairtune.monitor(model, with_flags(frame))
    selected = pd.Series(model.scores(frame) > model.threshold)
    rates = selected.groupby(frame["sex"]).mean()
    earned = selected * frame["hours_per_week"].where(frame["approved"] == "yes", -50)
    assert found["periods"][0]["value"] == pytest.approx(rates["female"] - rates["male"])
    assert found["periods"][0]["utility"] == pytest.approx(earned.mean())
    assert "Profit where outcomes" in render_monitor(MonitorResult.from_json(found.to_json()))
    with pytest.raises(InputError, match="no column 'f', 'm'"):
        fairtune.monitor(model, frame.drop(columns="sex"))
    assert fairtune.monitor(model, frame)["periods"] == found["periods"]
    assert not found["warnings"]
    flagged = with_flags(frame).astype({"f": float, "m": float})
    flagged.loc[:29, ["f", "m"]], flagged.loc[30:39, ["f", "m"]] = 0, np.nan
    assert "Every flag of 'sex' is 0 in 30 rows" in fairtune.monitor(model, flagged)["warnings"][0]


def test_the_summary_names_the_groups_that_the_target_leaves_out():
    def with_race(frame):
        return frame.assign(race=np.resize(["a", "b", "c"], len(frame)))

    keys = {"sensitive": "race", "reference": {"race": "a"}, "protected": {"race": ["b"]}}
    found = fairtune.monitor(Model(train(with_race(table(1500)), **keys)), with_race(months()))
    assert re.search("leaving out “[^”]*c”[.]", found.summary())


@pytest.mark.parametrize("vouched", [False, True])
def test_estimated_groups_ring_only_if_some_are_recorded_or_the_user_vouched(vouched):
    keys = {"group_probabilities": {"sex": {"female": "p"}}, "drop": ["f", "m"], "limit": 0.35}
    model = Model(train(with_flags(table(1500)), **keys, trust_probabilities=vouched))
    frame = with_flags(months(broken=True))[3000:]
    alone = fairtune.monitor(model, frame)
    assert (alone.alarm, "vouched" in messages(alone, "estimated_groups")) == (vouched, vouched)
    assert vouched or "only estimated" in messages(alone, "untested")
    recorded = frame.assign(sex=np.where(frame["f"], "female", "male"))
    recorded.loc[recorded.index % 3 > 0, "sex"] = None
    assert fairtune.monitor(model, recorded).alarm


def test_a_metric_of_errors_waits_for_outcomes():
    model, frame = Model(train(metric="eo_gap")), months()
    frame.loc[3000:, "approved"] = "pending"
    found = fairtune.monitor(model, frame, period="month")
    favourable = frame[:1500].query("approved == 'yes'")
    assert found["periods"][0]["value"] == pytest.approx(gap(model, favourable))
    assert "'2025-01'" in messages(found, "untested")
    assert "'pending' in 'approved' is neither" in found["warnings"][0]
    with pytest.raises(InputError, match="needs true outcomes"):
        fairtune.monitor(model, frame.drop(columns="approved"))


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (lambda f: f.drop(columns="sex"), {}, "no column 'sex'"),
        (lambda f: f.assign(sex=None), {}, "No row has a value for 'sex'"),
        (lambda f: f.drop(columns="age"), {}, "needs a column"),
        (lambda f: f[:0], {}, "no rows"),
        (lambda f: f, {"period": "week"}, "'week'"),
        (lambda f: f, {"period": "home"}, "Give every row its period"),
        (lambda f: f, {"target": "repaid"}, "'repaid'"),
        (lambda f: f, {"earlier_periods": -1}, "0 or more"),
        (lambda f: [], {}, "no rows"),
    ],
)
def test_bad_input_is_refused(model, change, keys, message):
    with pytest.raises(InputError, match=message):
        fairtune.monitor(model, change(months()), **keys)


def test_a_model_of_the_first_format_needs_its_result_or_the_column(tmp_path, monkeypatch):
    shutil.copytree(FIRST_RELEASE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="`sensitive`"):
        fairtune.monitor("trees/model", months())
    named = fairtune.monitor("trees/model", months(), sensitive="sex", target="approved")["periods"]
    assert named[0]["value"] == pytest.approx(gap(fairtune.load("trees"), months()))
    assert (named[0]["drift"], named[0]["rows_labelled"]) == ({}, 4500)
    (tmp_path / "fairtune.db").write_bytes(
        gzip.decompress((tmp_path / "fairtune.db.gz").read_bytes())
    )
    report("trees").save("out")
    assert fairtune.monitor("out/model", months())["periods"] == named


def test_the_command(cli, saved, tmp_path):
    folder, files = write_model(saved, tmp_path / "model"), []
    for name, rows in months(broken=True).groupby("month"):
        files.append(tmp_path / f"{name}.csv")
        rows.to_csv(files[-1], index=False)
    done = cli("monitor", folder, *files, "--json", "--out", tmp_path / "out")
    assert done.returncode == 3
    assert json.loads(done.stdout) == json.loads((tmp_path / "out/monitor.json").read_text())
    assert cli("monitor", folder, *files[:2], "--strict").returncode == 0
    turned = cli("monitor", folder, files[1], files[0], "--strict")
    assert turned.returncode == 3
    assert "'2024-12.csv' comes before '2024-11.csv'" in turned.stdout
    assert "named twice" in cli("monitor", folder, files[0], files[0]).stderr
    assert not imported_by("monitor", folder, files[0]) & {"torch", "optuna", "sqlalchemy"}


@pytest.mark.browser
def test_the_page_is_drawn_offline(page, saved, tmp_path):
    frame = months(broken=True)
    frame.loc[:99, "sex"] = "<b>other</b>"
    many = frame.assign(month=[f"applications of week {n // 100}" for n in range(4500)])
    bare = Model(replace(saved, profile=None))
    for found, charts in (
        (fairtune.monitor(Model(saved), many, period="month"), 4),
        (fairtune.monitor(bare, frame, sensitive="sex"), 2),
        (fairtune.monitor(Model(saved), frame, period="month"), 4),
    ):
        open_page(page, render_monitor(MonitorResult.from_json(found.to_json())), tmp_path)
        assert page.locator("figure.chart").count() == charts
        assert_drawn(page, width=PHONE)
    assert "Alarm" in page.locator(".badge").inner_text()
    assert "<b>other</b>" in page.locator("#groups").inner_text()


@pytest.mark.parametrize("others", [0, 600])
def test_the_decision_of_one_person_is_in_no_figure(model, others):
    frame = demo_frame(3000, 6)
    men = frame[frame["sex"] == "male"][:others]
    ranked = frame.assign(sex="female").iloc[np.argsort(model.scores(frame))]
    refused, approved = (
        fairtune.monitor(model, pd.concat([men, one]), record=False)
        for one in (ranked[:1], ranked[-1:])
    )
    for key in ("groups", "selection_rate", "value", "opposite", "utility"):
        assert refused["periods"][0][key] == approved["periods"][0][key]
    assert "too few rows for 'female'" in messages(refused, "untested")
    assert "Not fully tested" in render_monitor(refused._result)
