import sys
from dataclasses import replace
from importlib import invalidate_caches

import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, StackingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier
from torch import nn
from xgboost import XGBClassifier

from fairtune import InputError, Model, TorchFamily, TorchModel, load
from fairtune.api.families import plain_keys
from fairtune.api.studies import Study, storage_or_scratch
from fairtune.family_names import digest_in
from fairtune.models.own import offers
from fairtune.models.own.framing import Framing
from fairtune.models.own.storing import restored, stored
from fairtune.models.xgboost.estimators import keys_of
from fairtune.pool.store import Store
from fairtune.spec import study_from_keywords, to_toml
from fairtune.training import search_space
from fairtune.training.batch_penalty import WindowPenalty
from fairtune.training.penalty import penalty_of
from fairtune.training.stored_dataset import StoredDataset
from tests.support.own_models import Line, build, fit, looped, margins, pipeline
from tests.support.studies import LENDING, Bench, run_study, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def with_penalty(changed):
    def changed_fit(module, trial, frame, y, penalty):
        fit(module, trial, frame, y, lambda *batch: changed(penalty, *batch))

    return TorchModel(build, changed_fit, margins)


def remembering(module, trial, frame, y, penalty):
    module.shift = 1.0
    fit(module, trial, frame, y, penalty)


class Dropping(Line):
    def forward(self, numbers):
        return nn.functional.dropout(super().forward(numbers), training=self.training)


class Squashing(Line):
    def forward(self, numbers):
        return super().forward(numbers) if self.training else super().forward(numbers).sigmoid()


LINE, LAYER = Line(), nn.LazyLinear(1)
REFUSED = {
    "may have seen the holdout": pipeline(
        FrozenEstimator(LogisticRegression().fit([[0], [1]], [0, 1]))
    ),
    "the same module": replace(looped, build=lambda trial: LINE),
    "or layer each time": TorchFamily(lambda params, inputs: nn.Sequential(LAYER)),
    "different scales": replace(looped, margins=lambda *a: margins(*a).sigmoid()),
    "different scales. Give both": TorchModel(
        lambda trial: Dropping(),
        fit,
        lambda *a: margins(*a).sigmoid(),
    ),
    "on different scales": replace(looped, margins=lambda *a: margins(*a) > 0),
    "no raw text": make_pipeline(
        make_column_transformer((TfidfVectorizer(), "purpose")), pipeline()
    ),
    "margins are on different": TorchModel(lambda trial: Squashing(), fit, margins),
    "stop early on": pipeline(XGBClassifier(early_stopping_rounds=2)),
    "no scores": pipeline(OutputCodeClassifier(LogisticRegression())),
    "LinearRegression gives no scores": LinearRegression(),
    "encoder or imputer": LogisticRegression(),
    "<lambda>.* without pickle": make_pipeline(FunctionTransformer(lambda x: x), pipeline()),
    "the class LogisticRegression": LogisticRegression,
    "a Linear. Give": nn.Linear(1, 1),
    "can't be imported": "tests.support.own_models:absent",
    r"margins returned the shape \(\d+, 1\)": replace(
        looped, margins=lambda *a: margins(*a)[:, None]
    ),
    r"penalty got margins of the shape \(200, 1\)": with_penalty(lambda p, m, r: p(m[:, None], r)),
    "no positions in X": with_penalty(lambda p, m, r: p(m, r + 10_000)),
    "never calls the penalty": with_penalty(lambda p, m, r: 0),
    "never reaches": with_penalty(lambda p, m, r: p(m, r).item()),
    "among other rows": replace(looped, margins=lambda m, x: margins(m, x) - margins(m, x).mean()),
    "scores otherwise": TorchModel(build, remembering, lambda m, x: margins(m, x) + m.shift),
    r"module returned the shape \(64, 2\)": TorchFamily(
        lambda params, inputs: nn.Linear(inputs, 2)
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_faulty_model_is_refused_before_any_trial(message):
    with pytest.raises(InputError, match=message):
        Study.from_frame(table(1000), **LENDING, family=REFUSED[message])


def test_a_space_must_name_parameters_and_give_ranges():
    for space, message in (
        ({"logisticregression__c": {"min": 1, "max": 2}}, "logisticregression__C"),
        ({"logisticregression__C": {"min": 3, "max": 2}}, "no range"),
    ):
        with pytest.raises(InputError, match=message):
            Study.from_frame(table(1000), **LENDING, family=pipeline(), space=space)


def test_the_loop_gets_the_columns_as_the_user_had_them():
    frame, seen = table(1000), []
    frame = frame.astype({"sector": "category", "purpose": object}).assign(
        owner=frame["age"] % 2 == 0,
        branch=frame["age"] % 3 * 10,
        since=pd.to_datetime(frame["credit_score"], unit="D"),
    )

    def looking(module, trial, given, y, penalty):
        seen.append(given)
        fit(module, trial, given, y, penalty)

    keys = {"categorical": ["branch"], "special": {"late_payments": [2]}}
    Study.from_frame(frame, **LENDING, **keys, family=TorchModel(build, looking, margins))
    given, own = seen[0], frame.drop(columns=["sex", "approved"])
    assert list(given) == list(own)
    assert [one.kind for one in given.dtypes] == [one.kind for one in own.dtypes]
    assert (given["sector"].dtype, given["purpose"].dtype) == (own["sector"].dtype, object)
    exact = list(own.select_dtypes(exclude="float"))
    assert len(given[exact].merge(own[exact].drop_duplicates())) == len(given)


@pytest.mark.parametrize("key", ["weight", "exposure"])
def test_a_loop_must_take_the_weights_and_gets_each_row_s_own(key):
    frame, seen = table(1000), []
    frame["years"] = frame["age"] / 40
    keys = LENDING | {key: "years", "target": "late_payments", "favourable": None}
    keys |= {"loss": "poisson", "lower_is_favourable": True, "metric": "mean_ratio", "limit": 0.8}
    with pytest.raises(InputError, match="further argument sample_weight"):
        Study.from_frame(frame, **keys, family=looped)

    def weighted(module, trial, given, y, penalty, sample_weight):
        seen.extend([given["age"].to_numpy() / 40, y, sample_weight])
        fit(module, trial, given, y, penalty)

    Study.from_frame(frame, **keys, family=TorchModel(build, weighted, margins))
    years, y, weights = seen[:3]
    assert weights == pytest.approx(years / years.mean(), rel=0.05)  # the split weighs too
    counts = y * years if key == "exposure" else y
    assert counts == pytest.approx(counts.round(), abs=1e-4)


def test_an_estimator_is_not_misled_by_a_sample_that_favours_a_rare_label():
    frame = table(20_000)
    frame["approved"] = frame["approved"].where(np.arange(len(frame)) % 10 == 0, "no")
    keys = {"baseline_trials": 1, "sweep_trials": 1, "constrained_trials": 1, "sample_rows": 2000}
    result = run_study(frame, model={"family": pipeline(), "correction_rounds": 1}, **keys)
    rate = (frame["approved"] == "yes").mean()
    assert result.model.scores(frame).mean() == pytest.approx(rate, rel=0.2)
    with pytest.raises(InputError, match="further argument sample_weight"):
        Study.from_frame(frame, **LENDING, **keys, family=looped)


@pytest.mark.parametrize("lower", [False, True])
def test_the_baseline_is_the_estimator_fitted_on_the_training_part(lower):
    frame, own = table(1000), pipeline(LinearRegression())
    keys = {"target": "credit_score", "favourable": None, "lower_is_favourable": lower}
    bench = Bench(frame, family=offers.offer(own), **keys)
    features = frame.drop(columns=["sex", "credit_score"])
    rows = bench.data.positions["train"]
    expected = clone(own).fit(features.iloc[rows], frame["credit_score"].iloc[rows])
    assert Model(bench.train()).predict(frame) == pytest.approx(expected.predict(features), 1e-4)


def test_a_memorising_estimator_is_corrected_on_scores_of_rows_it_did_not_see():
    bench = Bench(table(1000), family=offers.offer(pipeline(DecisionTreeClassifier())))
    train, proposal = bench.problem.train, bench.proposal()
    own = bench.train().scorer.margins(train.features)
    unseen = bench.trainer._trainer(proposal.family).out_of_fold(proposal.params, own)
    assert np.mean((own > 0) == train.labels) == 1
    assert 0.55 < np.mean((unseen > 0) == train.labels) < 0.85


def test_only_the_user_vouches_for_stored_code():
    rows = pd.DataFrame({"x": np.arange(60.0), "kind": pd.Categorical(list("abc") * 20)})
    labels = np.arange(60) % 2
    assert restored(stored(HistGradientBoostingClassifier(max_iter=2).fit(rows, labels)))
    outside = LGBMClassifier(n_estimators=2, verbose=-1)
    content = stored(clone(outside).fit(rows, labels))
    with pytest.raises(InputError, match="family=estimator"):
        restored(content)
    assert restored(content, outside).predict(rows).shape == (60,)
    with pytest.raises(InputError, match="can't load safely"):
        restored(skops.io.dumps(FunctionTransformer(sys.exit)), outside)


def test_a_changed_model_has_another_name():
    names = [offers.offer(pipeline(LogisticRegression(C=c))) for c in (1, 1, 2)]
    assert names[0] == names[1] != names[2]
    assert offers.offer(with_penalty(lambda p, m, r: 0)) != offers.offer(
        with_penalty(lambda p, m, r: 1)
    )


@pytest.mark.parametrize("penalty", ["cs", "cvm"])
def test_batches_of_one_group_add_up_to_the_whole_tables_gradient(penalty):
    bench = Bench(table(12_000), family="scorecard")
    problem, train = bench.problem, bench.problem.train
    own = bench.train().scorer.margins(train.features)
    config = search_space.penalty_config(bench.spec, bench.proposal(penalty, 1.0), 0)
    alone = replace(problem, validation=problem.validation.take(np.arange(0)))
    value, whole = penalty_of(alone, config, aside=False)(own, np.empty(0))

    window, found = WindowPenalty(problem, config, 2.0, own), np.zeros(len(train))
    by_group = np.argsort(train.sensitive[0].codes, kind="stable")
    for rows in np.array_split(by_group, 100):
        estimate, gradient = window(own[rows], rows)
        found[rows] = gradient * len(rows) / len(train)
        assert estimate == pytest.approx(value, rel=0.3)
    assert np.linalg.norm(found - whole) < 0.15 * np.linalg.norm(whole)


def test_xgboost_keeps_a_monotone_direction_and_exports_it(tmp_path):
    keys = keys_of(XGBClassifier(n_estimators=20, gamma=0.1, monotone_constraints={"age": -1}))
    bench = Bench(table(2000), model=keys | {"correction_rounds": 15})
    model = Model(bench.train_towards(bench.train(), "cs", 0.2))
    scores = [model.scores(table(300).assign(age=age)) for age in (20, 30, 45, 60)]
    assert np.diff(scores, axis=0).max() <= 1e-6
    assert model.export(tmp_path / "model.onnx").exists()
    assert keys_of(XGBClassifier(scale_pos_weight=3)) is None


def test_a_changed_class_has_another_name():
    class Net(nn.Module):
        def forward(self, rows):
            return rows

    before = offers.offer(TorchFamily(Net))
    Net.forward = lambda self, rows: -rows
    assert offers.offer(TorchFamily(Net)) != before


def filled(rows):
    changed = rows.assign(income=rows["income"].fillna(FILL).clip(upper=CAP))
    return changed[["income"]].assign(rare=(rows["purpose"] == RARE) * 1.0) / [1e4, 1]


FILL, CAP, RARE = 0, 1e9, "boat"


def test_an_estimator_whose_function_has_changed_is_not_loaded(tmp_path, monkeypatch):
    frame, own = table(1000), make_pipeline(FunctionTransformer(filled), LogisticRegression())
    frame.loc[::9, "income"], frame.loc[::40, ["purpose", "approved"]] = np.nan, ["boat", "yes"]
    folder = Model(Bench(frame, family=offers.offer(own)).train()).save(tmp_path / "model")
    assert load(folder, family=own).features
    for change in ("FILL", 50_000), ("CAP", frame["income"].quantile(0.97)), ("RARE", "yacht"):
        with monkeypatch.context() as patch:
            patch.setitem(globals(), *change)
            with pytest.raises(InputError, match="scores otherwise than in its study"):
                load(folder, family=own)


def test_a_name_follows_the_source_of_constants_and_of_own_steps(tmp_path):
    source = """
import random
from sklearn.base import BaseEstimator
BASE, UNUSED, DEVICE = 3, 1, random.random()
class Config:
    factor = 2
if BASE:
    CAP = Config.factor * BASE
OTHER = 5
class Mine(BaseEstimator):
    def fit(self, X, y):
        return [min(one, CAP) for one in X], DEVICE
mine = Mine()
"""
    names = []
    for place, change in enumerate(
        [("", ""), ("= 5", "= 6"), ("= 3", "= 4"), ("min(", "max("), ("= 2", "= 7")]
    ):
        (tmp_path / f"changed{place}.py").write_text(source.replace(*change))
        invalidate_caches()
        names.append(digest_in(offers.offer(offers.Reference(f"changed{place}:mine", tmp_path))))
    assert names[0] == names[1]
    assert len(set(names)) == 4


@pytest.mark.parametrize(
    "own",
    [
        HistGradientBoostingClassifier(max_iter=20, monotonic_cst={"late_payments": 1}),
        LogisticRegression(class_weight={"refused": 5, "granted": 1}, solver="newton-cholesky"),
    ],
    ids=["monotone", "class_weight"],
)
def test_a_setting_means_what_it_does_in_the_user_s_own_fit(own):
    frame = table(1000)[["late_payments", "age", "sex", "approved"]].dropna()
    frame["approved"] = np.where(frame["approved"] == "yes", "granted", "refused")
    bench, rows = Bench(frame, family=offers.offer(own), favourable="granted"), frame.iloc[:, :2]
    train = bench.data.positions["train"]
    expected = clone(own).fit(rows.iloc[train], frame["approved"].iloc[train]).predict_proba(rows)
    assert Model(bench.train()).scores(frame) == pytest.approx(expected[:, 0], abs=1e-4)


@pytest.mark.parametrize(("favourable", "sign"), [(0, -1), ([False], -1), (1, 1), ("good", 1)])
def test_xgboost_s_constraints_are_on_class_1(favourable, sign):
    own = XGBClassifier(monotone_constraints={"debt": 1})
    assert plain_keys({"family": own, "favourable": favourable})["monotone"] == {"debt": sign}


@pytest.mark.parametrize(("labels", "sign"), [(("granted", "refused"), 1), (("f", "t"), -1)])
def test_xgboost_has_the_same_classes_as_any_estimator_and_as_a_family(labels, sign):
    frame = table(1000)[["credit_score", "sex", "approved"]].dropna()
    frame["approved"] = np.where(frame["approved"] == "yes", *labels)
    for more in ({}, {"scale_pos_weight": 1.1}):
        own = XGBClassifier(n_estimators=9, monotone_constraints={"credit_score": sign}, **more)
        keys = plain_keys({"family": own, "favourable": labels[0]})
        scores = Model(Bench(frame, **keys).train()).scores(frame)
        assert np.corrcoef(scores, frame["credit_score"])[0, 1] > 0.5


def test_a_file_s_columns_keep_their_order(tmp_path):
    frame = table(1000)[["purpose", "age", "sector", "income", "sex", "approved"]]
    frame.to_csv(tmp_path / "rows.csv", index=False)
    spec = study_from_keywords(
        **LENDING, path="rows.csv", family="tests.support.own_models:logistic"
    )
    (tmp_path / "study.toml").write_text(to_toml(spec))
    with storage_or_scratch(None) as url, Store.open(url) as store:
        store.submit(Study.from_file(tmp_path / "study.toml").job)
        problem = StoredDataset(store.job_storage(spec.name)).problem
    assert list(Framing.of(problem).frame(problem.train.features)) == list(frame)[:4]


@pytest.mark.parametrize(
    "own",
    [
        GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, scoring="roc_auc", cv=2),
        make_pipeline(SelectKBest(k=1), StackingClassifier([("a", LogisticRegression())], cv=2)),
        XGBClassifier(n_estimators=9, early_stopping_rounds=2, scale_pos_weight=2),
    ],
    ids=["scoring", "stacking", "early stopping"],
)
def test_ordinary_estimators_are_taken_and_load_again(own, tmp_path):
    frame = table(1000)[["late_payments", "age", "sex", "approved"]].dropna()
    Study.from_frame(frame, **LENDING, family=own)
    model = Model(Bench(frame, family=offers.offer(own)).train())
    family = own if isinstance(own, XGBClassifier) else None
    loaded = load(model.save(tmp_path / "model"), family=family)
    assert loaded.scores(frame) == pytest.approx(model.scores(frame))
