from dataclasses import replace
from functools import cache

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

import fairtune
from fairtune import InputError
from fairtune.data.checks.leaks import leak_refusal
from fairtune.data.features.encoding import encode_frame
from fairtune.data.prepare import dataset_from_frame, load_dataset
from fairtune.data.refining import refined
from fairtune.models.problem import Problem
from fairtune.models.protocol import TrainConfig
from fairtune.models.scorecard.training import ScorecardTrainer
from fairtune.spec import study_from_keywords

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

KEYS = {"target": "hired", "favourable": "yes", "sensitive": ["sex"], "limit": 0.15}
SMALL = {"baseline_trials": 1, "sweep_trials": 1, "constrained_trials": 1, "correction_rounds": 6}
SIZE = 12


def people(rows=1500, seed=0, size=SIZE):
    random = np.random.default_rng(seed)
    male, years = random.random(rows) < 0.5, random.normal(size=rows)
    vectors = random.normal(size=(rows, size)) + np.outer(male, np.arange(size) == 0)
    chance = expit(vectors[:, :4].sum(axis=1) + years / 2)
    return pd.DataFrame(
        {
            "profile": list(vectors),
            "years": years,
            "team": random.choice(["a", "b", "c"], rows),
            "sex": np.where(male, "male", "female"),
            "hired": np.where(random.random(rows) < chance, "yes", "no"),
        }
    )


def read(frame, **keys):
    return dataset_from_frame(study_from_keywords(name="s", **KEYS | keys), frame)


@cache
def study(family):
    frame = people()
    frame.loc[::30, "profile"] = None
    more = {"epochs": 20} if family == "mlp" else {}
    return fairtune.tune(frame, **KEYS, **SMALL, **more, family=family)


def test_every_way_to_hold_vectors_gives_the_same_rows_and_split(tmp_path):
    frame = people(300)
    frame["profile"] = [vector.round(3) for vector in frame["profile"]]
    expected, matrix = read(frame), np.stack(frame["profile"])
    assert expected.summary.features["profile"] == "vector"
    rows = expected.positions["train"]
    assert (expected.train.features.numbers[:, 1:] == matrix[rows].astype("f")).all()
    lists = frame.assign(profile=matrix.tolist())
    fixed = pd.ArrowDtype(pa.list_(pa.float32(), SIZE))
    found = [read(lists), read(lists.astype({"profile": fixed}))]
    found.append(read(frame.assign(profile=list(map(tuple, matrix)))))
    frame.to_parquet(tmp_path / "a.parquet")
    pl.from_pandas(frame).cast({"profile": pl.Array(pl.Float32, SIZE)}).write_parquet(
        tmp_path / "b.parquet"
    )
    frame.to_csv(tmp_path / "printed.csv", index=False)
    lists.to_csv(tmp_path / "lists.csv", index=False)
    frame.assign(profile=list(map(list, matrix))).to_csv(tmp_path / "wrapped.csv", index=False)
    for path in tmp_path.iterdir():
        found.append(load_dataset(study_from_keywords(name="s", path=path.name, **KEYS), tmp_path))
    for dataset in found:
        assert dataset.summary.fingerprint == expected.summary.fingerprint
        assert (dataset.train.features.numbers == expected.train.features.numbers).all()


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (
            [1.0, 2.0],
            "position 7: column 'profile' has a vector of length 2, and most rows have 12",
        ),
        ("see notes", "position 7: column 'profile' has 'see notes', which is not one whole list"),
        (np.ones((2, 6)), "position 7: .* not one whole list"),
    ],
)
def test_a_cell_that_does_not_fit_is_refused_unless_the_column_is_dropped(cell, message):
    frame = people(200)
    frame["profile"] = [cell if row == 7 else one for row, one in enumerate(frame["profile"])]
    with pytest.raises(InputError, match=message.replace("most rows have", "(most|the).*")):
        read(frame)
    assert not read(frame, drop=["profile"]).schema.vectors


@pytest.mark.parametrize("between", [",", " ", ", "])
def test_decimals_need_no_brackets_but_codes_stay_categories(between):
    frame = people(200).assign(code=[between.join([code] * 5) for code in ("250.01", "7")] * 100)
    bare = frame.assign(profile=[between.join(map(str, one)) for one in frame["profile"]])
    ours, theirs = read(bare), read(frame)
    assert np.array_equal(ours.train.features.numbers, theirs.train.features.numbers)
    assert ours.summary.features["code"] == "categorical"


def test_an_empty_column_of_vectors_is_not_scored_in_silence():
    _, notes = encode_frame(read(people(200)).schema, people(50).assign(profile=None))
    assert "'profile' is empty" in notes.warnings()[0]


def test_bands_in_brackets_stay_categories():
    frame = people(200).assign(age=["[18, 25]", "[26, 40]"] * 100)
    assert read(frame).summary.features["age"] == "categorical"


def test_a_long_vector_is_screened_whole_and_has_no_special_codes():
    spec, frame = study_from_keywords(name="s", **KEYS), people(1000, size=200)
    matrix = np.stack(frame["profile"])
    matrix[::10, 5] = -9999
    honest = refined(spec, dataset_from_frame(spec, frame.assign(profile=list(matrix))))
    assert not honest.schema.special
    assert leak_refusal(honest) is None
    matrix[:, 100:] += (frame["hired"] == "yes").to_numpy()[:, None]
    leaky = refined(spec, dataset_from_frame(spec, frame.assign(profile=list(matrix))))
    assert "'profile' alone gives away the target" in leak_refusal(leaky)


@pytest.mark.parametrize("family", ["scorecard", "trees", "mlp"])
def test_a_vector_is_one_feature_wherever_a_model_is_used(family, tmp_path):
    model, frame = fairtune.load(study(family).model.save(tmp_path / "m")), people(600, seed=1)
    assert model.features == ["years", "profile", "team"]
    assert (model.predict(frame) == frame["hired"]).mean() > 0.7

    low = frame[:5].assign(profile=[np.full(SIZE, -1.5)] * 5, years=0.0)
    reasons = model.predict_frame(low, reasons=1, reason_values=True)
    assert set(reasons["reason_1"]) == {"profile"}
    assert reasons["reason_1_value"].isna().all()

    shares = fairtune.explain(model, frame)["attributes"]["sex"]["features"]
    means = pd.Series(logit(model.scores(frame))).groupby(frame["sex"]).mean()
    assert set(shares) == set(model.features)
    assert sum(shares.values()) == pytest.approx(np.ptp(means))

    session = onnxruntime.InferenceSession(model.export(tmp_path / "m.onnx"))
    given = {name: frame[[name]].to_numpy() for name in ("years", "team")}
    scores, _ = session.run(None, given | {"profile": np.stack(frame["profile"])})
    assert scores == pytest.approx(model.scores(frame), abs=1e-6)


def scorecard_of(frame):
    dataset, spec = read(frame), study_from_keywords(name="s", **KEYS)
    train, validation = (replace(one, weights=None) for one in (dataset.train, dataset.validation))
    problem = Problem.of(spec, dataset.schema, train, validation)
    card = ScorecardTrainer(problem).fit(TrainConfig({"pieces": 4, "ridge": 5.0}, 0)).scorer
    return card, train, validation


@pytest.mark.parametrize("noise", [0.01, 10])
def test_a_scorecard_of_a_vector_is_the_logistic_regression_with_the_best_ridge(noise):
    frame, random = people(size=50).drop(columns=["years", "team"]), np.random.default_rng(1)
    lift = np.stack(frame["profile"]).sum(axis=1) + 7 * noise * random.normal(size=len(frame))
    card, train, validation = scorecard_of(frame.assign(hired=np.where(lift > 0, "yes", "no")))
    scaler, losses = StandardScaler().fit(train.features.numbers), []
    for c in np.logspace(-4, 2, 13):
        line = LogisticRegression(C=c, solver="newton-cholesky")
        line.fit(scaler.transform(train.features.numbers), train.labels)
        chances = line.predict_proba(scaler.transform(validation.features.numbers))
        losses.append(log_loss(validation.labels, chances))
    ours = log_loss(validation.labels, expit(card.margins(validation.features)))
    assert ours == pytest.approx(min(losses), abs=0.003)


def test_new_vectors_must_have_the_length_of_the_training_rows():
    with pytest.raises(InputError, match="length 5, and the model needs 12"):
        study("scorecard").model.predict(people(20, size=5))


def test_the_monitor_names_a_vector_that_has_shifted():
    model, frame = study("scorecard").model, people(600, seed=2)
    moved = frame.assign(profile=[one + 2 * (np.arange(SIZE) == 9) for one in frame["profile"]])
    for rows, shifted in ((frame, []), (moved, ["profile"])):
        (period,) = fairtune.monitor(model, rows)["periods"]
        assert period["shifted"] == shifted
        assert list(period["drift"]) == model.features
