"""Rare categories, special codes and leaks, from a table to every output."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairtune
from fairtune.api.studies import Study
from fairtune.data.prepare import dataset_from_frame
from fairtune.data.refining import refined
from fairtune.errors import InputError
from fairtune.spec import study_from_keywords
from tests.support.studies import CARD, MLP, TREES, run_study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BRIEF = {"baseline_trials": 1, "sweep_trials": 2, "constrained_trials": 1, "limit": 0.3}
ROLES = {"target": "approved", "favourable": "yes", "sensitive": "sex"}
MODELS = {"scorecard": CARD, "trees": TREES, "mlp": MLP | {"epochs": 25}}


def applicants(rows=3000, seed=0):
    """More months are better. Code -7 is the best of all, and -9 the worst."""
    random = np.random.default_rng(seed)
    months, code = random.integers(0, 60, rows), random.choice([0, -7, -9], rows, p=[0.6, 0.3, 0.1])
    income = random.normal(size=rows)
    margin = np.select([code == -7, code == -9], [2.5, -2.5], (months - 30) / 20) + income
    own = [f"firm-of-{row}" for row in range(rows)]
    return pd.DataFrame(
        {
            "months": np.where(code, code, months),
            "income": income,
            "employer": np.where(random.random(rows) < 0.1, own, random.choice(["A", "B"], rows)),
            "sex": random.choice(["f", "m"], rows),
            "approved": np.where(random.random(rows) < expit(margin), "yes", "no"),
        }
    )


@cache
def studied(family):
    monotone = {} if family == "mlp" else {"monotone": {"months": 1}}
    return run_study(applicants(), model=MODELS[family], **BRIEF, **monotone)


def trained_on(frame, **keys):
    spec = study_from_keywords(**ROLES, limit=0.1, **keys)
    return refined(spec, dataset_from_frame(spec, frame))


def probe(months):
    return pd.DataFrame({"months": months, "income": 0.0, "employer": "A"})


@pytest.mark.parametrize("family", MODELS)
def test_each_code_is_scored_on_its_own_outside_the_order(family, tmp_path):
    model = fairtune.load(studied(family).model.save(tmp_path))
    best, worst, blank, *amounts = model.scores(probe([-7, -9, np.nan, *range(0, 60, 5)]))
    assert best > 0.8 > 0.3 > worst
    assert amounts[0] < 0.35 < blank < 0.65 < amounts[-1]
    assert family == "mlp" or (np.diff(amounts) >= 0).all()
    assert model.features == ["months", "income", "employer"]


@pytest.mark.parametrize("family", MODELS)
def test_the_export_takes_codes_in_the_one_column(family, tmp_path):
    runtime, model = pytest.importorskip("onnxruntime"), studied(family).model
    rows = probe([-7, -9, np.nan, 0, 30])
    session = runtime.InferenceSession(model.export(tmp_path / "model.onnx"))
    (scores,) = session.run(["score"], {name: rows[[name]].to_numpy() for name in rows})
    assert scores == pytest.approx(model.scores(rows))


def test_the_points_of_codes_add_up_to_the_score(tmp_path):
    model = studied("scorecard").model
    table = pd.read_csv(model.export(tmp_path / "points.csv", "points"))
    own = table[table.feature == "months"]
    rows = pd.concat([own[own.kind == kind] for kind in ("special", "number", "missing")])
    assert rows.value[rows.kind == "special"].tolist() == ["-9", "-7"]
    scores = model.scores(probe(rows.value.astype(float).to_numpy()))
    rest = 20 * np.log2(scores / (1 - scores)) - rows.points
    assert np.ptp(rest) < 1e-4


@pytest.mark.parametrize("family", MODELS)
def test_a_code_is_a_reason_under_the_name_of_its_feature(family):
    scored = studied(family).model.predict_frame(probe([-9, 0, -7]), reasons=3, reason_values=True)
    assert scored.reason_1[:2].tolist() == ["months", "months"]
    assert scored.reason_1_direction[:2].tolist() == ["special", "low"]
    assert "months" not in scored.iloc[2].tolist()


def test_explain_and_the_monitor_show_one_feature():
    model, rows = studied("trees").model, applicants(2000, 1)
    explained = fairtune.explain(model, rows).to_json()
    gap = explained["attributes"]["sex"]
    assert set(gap["features"]) == set(model.features)
    assert sum(gap["features"].values()) == pytest.approx(gap["gap"])
    effect = next(one for one in explained["effects"] if one["feature"] == "months")
    assert effect["codes"] == [-9, -7]
    assert min(effect["values"]) >= 0
    assert effect["code_changes"]["model"][0] < 0 < effect["code_changes"]["model"][1]
    swapped = rows.assign(months=rows.months.replace(-7, -9))
    steady, shifted = fairtune.monitor(model, [rows, swapped]).to_json()["periods"]
    assert (steady["shifted"], shifted["shifted"]) == ([], ["months"])
    assert list(shifted["drift"]) == model.features


def test_stated_codes_replace_those_that_are_found():
    frame = applicants(600)
    assert trained_on(frame, special={"MONTHS": [0]}).summary.special == {"months": [0]}
    assert trained_on(frame, special={"months": []}).schema.special == {}
    with pytest.raises(InputError, match="'employer' is not one"):
        trained_on(frame, special={"employer": [1]})


def test_an_estimator_reads_codes_in_an_array():
    frame = applicants()
    numbers = frame[["months", "income"]].to_numpy()
    model = fairtune.FairClassifier(family="scorecard", hyperparameters={"monotone": {"0": 1}})
    model.fit(numbers, frame.approved, sensitive_features=frame.sex)
    assert model.predict([[-7, 0], [-9, 0], [0, 0]]).tolist() == ["yes", "no", "no"]


@pytest.mark.parametrize("family", MODELS)
def test_a_category_of_one_person_is_in_no_output(family, tmp_path):
    result, rows = studied(family), applicants()
    result.save(tmp_path / "study")
    fairtune.explain(result.model, rows).save(tmp_path / "explained")
    fairtune.monitor(result.model, rows).save(tmp_path / "monitored")
    if family == "scorecard":
        result.model.export(tmp_path / "points.csv", "points")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        scored = result.model.predict_frame(rows, reasons=3, reason_values=True)
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert len(written) > 8
    assert not any(b"firm-of" in content for content in written)
    assert "firm-of" not in scored.to_csv() + str([str(one.message) for one in caught])
    one, unseen = result.model.scores(probe([5, 5]).assign(employer=[rows.employer.max(), "new"]))
    assert one == unseen


def test_many_rows_of_one_person_make_no_category():
    people = applicants(400).assign(person=range(400))
    frame = people.loc[people.index.repeat(12)].reset_index(drop=True)
    assert trained_on(frame, split_by="person").schema.categorical["employer"] == ("A", "B")


def test_a_column_of_rare_categories_alone_is_left_out():
    frame = applicants(600).assign(street=[f"s{row // 3}" for row in range(600)])
    dataset = trained_on(frame)
    assert "street" in dataset.summary.ignored
    assert dataset.schema.columns == ("months", "income", "employer")


def test_a_leak_stops_a_study_and_a_comparison_until_it_is_explained():
    frame = applicants(1000).assign(paid=lambda rows: (rows.approved == "yes") + rows.income / 9)
    with pytest.raises(InputError, match=r"'paid' alone gives away.*known_beforehand"):
        run_study(frame, **BRIEF)
    with pytest.raises(InputError, match="'paid' alone gives away"):
        fairtune.compare(frame, "cs", **ROLES, limit=0.1)
    with pytest.raises(InputError, match="Did you mean 'paid'"):
        run_study(frame, **BRIEF, known_beforehand="payd")
    result = run_study(frame, **BRIEF, known_beforehand="paid")
    assert "leak" not in [caution["kind"] for caution in result["cautions"]]


def test_a_study_that_is_stored_already_is_not_stopped(tmp_path):
    frame, storage = applicants(1000), f"sqlite:///{tmp_path}/studies.db"
    study = Study.from_frame(frame.assign(paid=frame.approved), **ROLES, limit=0.1)
    with pytest.raises(InputError, match="'paid'"):
        study.submit(storage)
    assert replace(study, job=replace(study.job, refusal=None)).submit(storage)
    assert not study.submit(storage)


def test_a_good_forecast_is_a_caution_and_a_restated_target_a_leak():
    frame, keys = applicants(1000), BRIEF | {"target": "income", "favourable": None}
    noise = np.random.default_rng(1).normal(size=1000)
    result = run_study(frame.assign(forecast=frame.income + noise / 4), **keys)
    assert "leak" in [caution["kind"] for caution in result["cautions"]]
    with pytest.raises(InputError, match="'tax' alone gives away"):
        run_study(frame.assign(tax=np.exp(frame.income)), **keys)
