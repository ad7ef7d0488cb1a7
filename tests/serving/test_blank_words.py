"""pandas reads categories such as "None" as blanks. A row must get one decision all the same."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairtune import Model
from fairtune.models.saved import Provenance
from tests.support import ROOT
from tests.support.delivered import cli, train  # noqa: F401
from tests.support.studies import CARD, MLP, TREES, run_study, table

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BUDGET = {"baseline_trials": 1, "sweep_trials": 3, "constrained_trials": 1}


def loans():
    frame, random = table(2000)[["sex", "age", "approved"]], np.random.default_rng(0)
    good = (frame["approved"] == "yes") ^ (random.random(2000) < 0.2)
    pledge = np.where(good, random.choice(["Car", ""], 2000), random.choice(["None", "N/A"], 2000))
    region = np.where(good ^ (random.random(2000) < 0.3), "NA", "EU")
    return frame.assign(pledge=pledge, region=region)


def manual_example():
    page = (ROOT / "docs/predict.md").read_text("utf-8")
    return re.search(r"(?s)## Export.*?```python\n(.*?)```", page)[1]


@pytest.mark.parametrize("family", [TREES, CARD, MLP], ids=["trees", "scorecard", "mlp"])
def test_a_file_a_dataframe_and_the_export_agree(family, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans().to_csv("applicants.csv", index=False)
    result = run_study(loans(), model=family, limit=0.3, **BUDGET)
    assert any("'None' and an empty cell alike" in warning for warning in result["warnings"])
    done = cli("predict", result.save("runs/loans"), "applicants.csv")
    assert "unseen" not in done.stderr
    from_file, exported = pd.read_csv(io.StringIO(done.stdout)), {}
    exec(manual_example(), exported)
    for scores in (result.model.scores(pd.read_csv("applicants.csv")), exported["score"]):
        assert scores == pytest.approx(from_file["score"].to_numpy(), abs=1e-6)
    by_region = from_file["score"].groupby(loans()["region"]).mean()
    assert by_region["NA"] > by_region["EU"] + 0.1


@pytest.mark.parametrize("recode", [{}, {"pledge": {"None": "unsecured"}}])
def test_a_model_that_tells_them_apart_warns_of_a_dataframe_that_does_not(recode, recwarn):
    saved = train(loans().drop(columns="region"), recode=recode)  # as the last release trained
    model = Model(replace(saved, provenance=Provenance(verdict="confirmed")))
    text = loans().to_csv(index=False)
    model.scores(pd.read_csv(io.StringIO(text), keep_default_na=False))
    assert not recwarn
    with pytest.warns(UserWarning, match="keep_default_na=False"):
        model.scores(pd.read_csv(io.StringIO(text)))
