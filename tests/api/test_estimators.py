import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
import torch
from fairlearn.metrics import demographic_parity_difference
from scipy.stats import ks_2samp, spearmanr
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from fairtune import FairClassifier, FairRegressor, InputError
from tests.data.support import loans
from tests.support.studies import table

QUICK = {"rounds": 40, "learning_rate": 0.2}
NETWORK = {
    "family": "mlp",
    "hyperparameters": {"epochs": 10, "hidden": [16], "learning_rate": 0.01},
}
FRAME = table(6000)
X, y, s = FRAME.drop(columns=["sex", "approved"]), FRAME["approved"], FRAME["sex"]
FIT, NEW = slice(3000), slice(3000, None)


def fitted(estimator, X=X, y=y, s=s, **keys):
    return estimator.fit(X[FIT], y[FIT], sensitive_features=s[FIT], **keys)


def gap(estimator):
    selected = estimator.predict(X[NEW]) == "yes"
    return demographic_parity_difference(y[NEW] == "yes", selected, sensitive_features=s[NEW])


@pytest.mark.filterwarnings("ignore:.*got no sensitive_features")
@parametrize_with_checks([FairClassifier(), FairRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:.*got no sensitive_features")
def test_scikit_learns_check_of_column_names():
    check_dataframe_column_names_consistency("FairClassifier", FairClassifier())


@pytest.mark.parametrize("model", [{"hyperparameters": QUICK}, NETWORK], ids=["trees", "mlp"])
@pytest.mark.parametrize(("penalty", "strength"), [("cs", 3.0), ("cvm", 1000.0)])
def test_the_penalty_narrows_the_gap_on_new_rows(model, penalty, strength):
    plain = fitted(FairClassifier(strength=0, **model))
    fair = fitted(FairClassifier(penalty=penalty, strength=strength, **model))
    assert gap(fair) < gap(plain) / 2
    assert fair.score(X[NEW], y[NEW]) > 0.72
    copy = pickle.loads(pickle.dumps(fair))
    assert np.array_equal(copy.predict_proba(X[NEW]), fair.predict_proba(X[NEW]))


def test_the_regressor_brings_distributions_together():
    known = FRAME["income"].notna()
    features, income, sex = X[known].drop(columns="income"), X["income"][known], s[known]

    def distance(strength):
        model = FairRegressor(strength=strength, metric="ks_gap", hyperparameters=QUICK)
        values = fitted(model, features, income, sex).predict(features[NEW])
        assert abs(values.mean() / income.mean() - 1) < 0.05
        return ks_2samp(values[sex[NEW] == "male"], values[sex[NEW] != "male"]).statistic

    assert distance(3) < distance(0) / 2


def test_a_continuous_attribute():
    features, measure = X.drop(columns="credit_score"), X["credit_score"]

    def correlation(strength):
        keys = {"penalty": "cvm", "metric": "cvm", "continuous": True, "hyperparameters": QUICK}
        model = fitted(FairClassifier(strength=strength, **keys), features, y, measure)
        return spearmanr(model.predict_proba(features[NEW])[:, 1], measure[NEW]).statistic

    assert abs(correlation(3000)) < correlation(0) / 2


def test_pos_label_is_the_one_that_the_selection_rate_counts():
    model = fitted(FairClassifier(pos_label="no", selection_rate=0.2, hyperparameters=QUICK))
    assert model.classes_.tolist() == ["no", "yes"]
    assert abs((model.predict(X[NEW]) == "no").mean() - 0.2) < 0.05
    chosen = model.predict_proba(X[NEW])[:, 0] > model.threshold_
    assert np.array_equal(chosen, model.predict(X[NEW]) == "no")


def test_weights_count():
    model = FairClassifier(hyperparameters=QUICK)
    plain = (fitted(model).predict(X) == "yes").mean()
    heavy = fitted(model, sample_weight=np.where(y[FIT] == "yes", 5.5, 1))
    assert (heavy.predict(X) == "yes").mean() > plain + 0.1


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_search_over_a_pipeline_routes_the_sensitive_features():
    numbers = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number"))
    )
    pipeline = make_pipeline(numbers, FairClassifier(hyperparameters=QUICK))
    search = GridSearchCV(pipeline, {"fairclassifier__strength": [3, 5]}, cv=2, error_score="raise")
    with sklearn.config_context(enable_metadata_routing=True):
        assert gap(fitted(search)) < 0.08


def test_fitting_without_groups_warns():
    with pytest.warns(UserWarning, match="no fairness penalty"):
        model = FairClassifier(hyperparameters=QUICK).fit(X[FIT], y[FIT])
    assert gap(model) > 0.12


def test_a_sensitive_column_among_the_features_warns():
    with pytest.warns(UserWarning, match="'sex' is in both"):
        fitted(FairClassifier(hyperparameters=QUICK), X.assign(sex=s))


def test_categories_and_missing_values_need_no_encoder():
    frame = X.astype({"sector": "category", "age": "Int64"})
    frame.loc[::9, "age"] = pd.NA
    groups = pd.DataFrame({"sex": s, "older": X["age"] > 40})
    model = fitted(FairClassifier(intersect=True, hyperparameters=QUICK), frame, y, groups)
    assert model.score(frame[NEW], y[NEW]) > 0.72
    with pytest.warns(UserWarning, match="unseen"):
        model.predict(frame.assign(sector="mining"))


def test_seeds_are_the_estimators_own():
    before = repr(np.random.get_state()), torch.get_rng_state().tolist()  # noqa: NPY002
    first, again, other = (
        fitted(FairClassifier(random_state=seed, **NETWORK)).predict_proba(X[NEW])
        for seed in (1, 1, None)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert (repr(np.random.get_state()), torch.get_rng_state().tolist()) == before  # noqa: NPY002


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"penalty": "cvn"}, "Did you mean 'cvm'"),
        ({"family": "tree"}, "Did you mean 'trees'"),
        ({"metric": "dp"}, "dp_gap"),
        ({"strength": -1}, "0 or more"),
        ({"pos_label": "maybe"}, "'no', 'yes'"),
        ({"threshold": 0.4, "selection_rate": 0.4}, "Remove one"),
        ({"hyperparameters": {"round": 3}}, "rounds"),
        ({"hyperparameters": {"rounds": {"min": 1, "max": 3}}}, "one value"),
        ({"hyperparameters": {"monotone": {"sector": 1}}}, "not a numeric column"),
        ({"device": "tpu"}, "no device"),
    ],
)
def test_bad_settings_are_refused_by_fit(keys, message):
    with pytest.raises(InputError, match=message):
        fitted(FairClassifier(**keys))


@pytest.mark.parametrize(
    ("groups", "message"),
    [(s[:9], "9 values"), (["a"] * 3000, "one group"), (X["income"], "continuous=True")],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(InputError, match=message):
        fitted(FairClassifier(), s=groups)


def quick_fit(X, y, groups, **keys):
    model = FairClassifier(hyperparameters={"rounds": 10, "learning_rate": 0.3}, **keys)
    return model.fit(X, y, sensitive_features=groups)


@pytest.mark.parametrize(
    "holder", [pl.from_pandas, pa.Table.from_pandas, lambda t: dict(t.items())]
)
def test_other_libraries_tables_give_the_same_model(holder):
    frame = loans(400)
    X, whole = frame.drop(columns=["sex", "approved"]), holder(frame)
    expected = quick_fit(X, frame.approved, frame.sex).predict_proba(X)
    model = quick_fit(holder(X), whole["approved"], {"sex": whole["sex"]})
    assert model.feature_names_in_.tolist() == list(X)
    np.testing.assert_array_equal(model.predict_proba(holder(X)), expected)


@pytest.mark.parametrize(
    ("dtype", "kind"), [("boolean", "b"), ("Int64", "i"), ("bool[pyarrow]", "b")]
)
def test_nullable_labels_keep_their_type(dtype, kind):
    frame = loans(400)
    X = frame[["income"]].assign(band=pd.cut(frame.age, 3))
    model = quick_fit(X, (frame.approved == "yes").astype(dtype), frame.sex)
    assert model.classes_.dtype.kind == model.predict(X).dtype.kind == kind


def test_reordered_groups_are_refused():
    frame = loans()
    with pytest.raises(InputError, match="sensitive_features has the index of X in another order"):
        quick_fit(frame[["age"]], frame.approved, frame.sex[::-1])


def test_the_same_decision_for_everybody_warns():
    frame = loans()
    with pytest.warns(UserWarning, match="the same answer"):
        quick_fit(frame[["age"]], frame.approved, frame.sex, threshold=0.9999)


def test_hyperparameters_take_the_penaltys_smoothing():
    frame = loans(400)
    X = frame[["income", "age"]]
    narrow, wide = (
        FairClassifier(family="mlp", hyperparameters={"epochs": 2, "bandwidth": bandwidth})
        .fit(X, frame.approved, sensitive_features=frame.sex)
        .predict_proba(X)
        for bandwidth in (0.05, 1.0)
    )
    assert not np.array_equal(narrow, wide)
