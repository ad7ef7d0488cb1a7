import logging
import random
import subprocess
import sys
import tempfile
import warnings

import numpy as np
import optuna
import pandas as pd
import pytest
import torch

import fairtune
import fairtune.api
from fairtune.api.studies import Study
from fairtune.tables.frames import with_columns
from tests.support.studies import BUDGET, LENDING, MLP, TREES, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def process_state():
    loggers = map(logging.getLogger, ("", "optuna"))
    return {
        "random": random.getstate(),
        "numpy": repr(np.random.get_state()),  # noqa: NPY002
        "torch": torch.get_rng_state().tolist(),
        "threads": torch.get_num_threads(),
        "loggers": [(logger.level, list(logger.handlers)) for logger in loggers],
        "verbosity": optuna.logging.get_verbosity(),
        "filters": list(warnings.filters),
    }


@pytest.mark.parametrize("model", [TREES, MLP], ids=["trees", "mlp"])
def test_tune_leaves_everything_as_it_found_it(model, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    frame, keys = table(2000), LENDING | BUDGET | model | {"sweep_trials": 2}
    fairtune.tune(frame, **keys)  # libraries set things up when they are first imported
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    torch.set_num_threads(2)
    try:
        before = process_state()
        result = fairtune.tune(frame, **keys, seed=1)
        assert process_state() == before
    finally:
        torch.set_num_threads(1)
    pd.testing.assert_frame_equal(frame, table(2000))
    assert frame.attrs == {}
    assert list(tmp_path.iterdir()) == []
    assert tuple(capfd.readouterr()) == ("", "")
    loaded = fairtune.load(result.save("runs/loans") / "model")
    assert loaded.verdict == result.verdict
    assert np.array_equal(loaded.scores(frame), result.model.scores(frame))
    assert "gap in selection rates" in result._repr_html_()


def test_tune_takes_arrays():
    frame = table(2000)
    X, y = frame.select_dtypes("number").to_numpy(), (frame["approved"] == "yes").to_numpy()
    keys = {"target": y, "favourable": True, "sensitive": frame["sex"].to_numpy(), "limit": 0.1}
    result = fairtune.tune(X, **keys | BUDGET | TREES)
    assert result.model.features == [str(index) for index in range(X.shape[1])]
    assert set(result["data"]["groups"]["sensitive"]) == {"female", "male"}
    assert (result.model.predict(X) == y).mean() > 0.7


@pytest.mark.parametrize(("kind", "is_text"), [(int, False), (str, True)])
def test_a_study_records_whether_its_labels_are_strings(kind, is_text):
    frame = table(2000)
    frame["approved"] = (frame["approved"] == "yes").astype(int).astype(kind)
    study = Study.from_frame(frame, **LENDING | {"favourable": 1})
    assert study.job.origin["text_labels"] is is_text


def test_a_named_series_replaces_its_column_and_an_array_replaces_none():
    frame = pd.DataFrame({"y": [1, 5], "weight": [70, 80], "sex": ["f", "m"]}, index=[4, 2])
    keys = {"target": frame["y"] > 3, "weight": np.array([1, 2]), "sensitive": "sex"}
    joined, named = with_columns(frame, keys)
    assert named == {"target": "y", "weight": "weight_", "sensitive": ["sex"]}
    assert joined.to_dict("list") == frame.to_dict("list") | {"y": [False, True], "weight_": [1, 2]}
    assert frame["y"].tolist() == [1, 5]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (np.ones(5), "5 values and the table 200 rows"),
        (np.ones((200, 2)), "2 columns"),
        (table(200)["approved"].iloc[::-1], "another order"),
    ],
)
def test_arrays_that_do_not_match_the_rows_are_refused(target, message):
    with pytest.raises(fairtune.InputError, match=message):
        fairtune.tune(table(200), **LENDING | {"target": target})


@pytest.mark.parametrize("package", [fairtune, fairtune.api])
def test_every_export_is_a_class_or_a_function(package):
    names = set(package.__all__) - {"__version__"}
    assert {getattr(package, name).__name__ for name in names} == names
    assert not hasattr(package, "tuned")


def test_importing_the_package_imports_nothing_heavy():
    code = "import sys, fairtune.api; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
