"""A study keeps the direction of its baseline's plain effects, unless it is told otherwise."""

import numpy as np
import pandas as pd
import pytest

from tests.support.proxies import proxy_table, scores_by_debt
from tests.support.studies import CARD, MLP, SHORT, TREES, run_study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MONOTONE = pytest.mark.parametrize("model", [TREES, CARD], ids=["trees", "scorecard"])


def studied(model, frame=None, **keys):
    frame = proxy_table() if frame is None else frame
    return run_study(frame, model=model, **{"limit": 0.12} | SHORT | keys)


def kinds(result):
    return {caution["kind"] for caution in result["cautions"]}


def rise(model):
    means = scores_by_debt(model).mean(axis=1)
    return means[-1] - means[0]


def with_a_record(levels):
    frame = proxy_table()
    return frame.assign(debt=pd.qcut(frame.debt, len(levels), labels=levels).astype(str))


@pytest.mark.parametrize("model", [TREES, CARD, MLP], ids=["trees", "scorecard", "mlp"])
def test_directions_hold_by_default_and_the_held_model_exports(model, tmp_path):
    import onnxruntime

    result, rows = studied(model), proxy_table()[:300]
    assert "debt" in result["search"]["held"]
    assert result["selected"]["lambda"] > 0
    assert rise(result.model) < 0
    assert "reversed_effect" not in kinds(result)
    session = onnxruntime.InferenceSession(result.model.export(tmp_path / "model.onnx"))
    given = {one.name: rows[one.name].to_numpy(float)[:, None] for one in session.get_inputs()}
    assert session.run(["score"], given)[0].ravel() == pytest.approx(
        result.model.scores(rows), abs=1e-4
    )


def test_free_lifts_them_with_a_caution():
    result = studied(CARD, monotone="free", limit=0.07)
    assert result["search"]["held"] == []
    assert result["selected"]["validation"]["dp_gap"] <= 0.07
    assert rise(result.model) > 0
    assert "reversed_effect" in kinds(result)


def test_a_limit_that_only_a_reversal_can_meet_names_the_feature():
    result = studied(CARD, proxy_table().drop(columns="skill"), limit=0.08)
    free = result["search"]["if_free"]
    assert result.verdict != "confirmed"
    assert free["reversed_effects"] == {"debt": -1}
    assert free["metric"] <= 0.08
    assert "a higher “debt” raises the score" in result.summary()
    assert 'model.monotone = "free"' in result.summary()


@MONOTONE
def test_auto_holds_every_row(model):
    assert np.diff(scores_by_debt(studied(model, monotone="auto").model), axis=0).max() <= 1e-9


@MONOTONE
def test_two_categories_keep_their_order_under_monotone_auto(model, tmp_path):
    frame = with_a_record(["clean", "defaulted"])
    result = studied(model, frame, monotone="auto")
    clean, defaulted = (result.model.scores(frame.assign(debt=x)) for x in ("clean", "defaulted"))
    assert (defaulted <= clean + 1e-9).all()
    assert result.model.export(tmp_path / "model.onnx").exists()


def test_the_best_and_the_worst_category_change_places_only_when_free():
    frame = with_a_record(["little", "some", "much"])
    held, free = studied(CARD, frame), studied(CARD, frame, monotone="free")
    little, much = (held.model.scores(frame.assign(debt=x)).mean() for x in ("little", "much"))
    assert much < little
    assert free["selected"]["reversed_effects"]["debt"] == 0
    assert any("worst category of “debt”" in one["message"] for one in free["cautions"])
