"""A study that compares groups within jobs, and selects the same share of each."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import expit, logit
from statsmodels.stats.contingency_tables import StratifiedTable
from typer.testing import CliRunner

import fairtune
from fairtune.cli import app
from fairtune.errors import InputError
from fairtune.models.protocol import PenaltyConfig
from fairtune.penalties.protocol import Options
from fairtune.training.batch_penalty import WindowPenalty
from fairtune.training.penalty import penalty_of
from tests.support.studies import CARD, SHORT, Bench, run_study

JOBS = {
    "metric": "impact_ratio",
    "limit": 0.75,
    "within": "job",
    "selection_rate": 0.3,
    "select_within": "job",
}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def staff(rows=12_000, seed=0):
    """Women are fewer in the jobs that promote more, and in each they work fewer hours."""
    random = np.random.default_rng(seed)
    job = random.integers(4, size=rows)
    woman = random.random(rows) < 0.8 - 0.2 * job
    hours, skill = random.normal(-1.2 * woman), random.normal(size=rows)
    promoted = random.random(rows) < expit(job - 2 + 0.7 * hours + 1.2 * skill)
    return pd.DataFrame(
        {
            "job": 100 + np.where(np.arange(rows) % 100, job, 10 + np.arange(rows) % 997),
            "sex": np.where(woman, "f", "m"),
            "hours": hours,
            "skill": skill,
            "approved": np.where(promoted, "yes", "no"),
        }
    )


def pooled_ratio(frame, selected):
    frame = frame.assign(refused=~selected)[frame.job < 110]
    tables = [pd.crosstab(job.sex, job.refused).to_numpy() for _, job in frame.groupby("job")]
    return StratifiedTable(tables).riskratio_pooled


@pytest.fixture(scope="module")
def result():
    return run_study(staff(), model=CARD, **SHORT, **JOBS)


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("jobs"))


def test_the_pooled_limit_holds_on_new_rows_and_the_overall_one_is_not_sought(result):
    new = staff(40_000, seed=1)
    selected = result.model.predict(new) == "yes"
    assert result["baseline"]["holdout"]["impact_ratio"] < 0.6
    assert result.verdict == "confirmed"
    assert 0.75 < pooled_ratio(new, selected) < 1
    rates = pd.Series(selected).groupby(new.job).mean()[:4]
    assert rates.tolist() == pytest.approx([0.3] * 4, abs=0.06)


def test_the_report_shows_the_strata_and_the_thresholds(result, folder):
    pooled = result["selected"]["by_attribute"]["sex"]["within"]
    assert {row["name"] for row in pooled["shown"]} == {"100", "101", "102", "103"}
    assert "<h2>The strata</h2>" in (folder / "report.html").read_text("utf-8")
    assert "Each value of “job” has its own threshold" in result.summary()
    assert any("share one threshold" in warning for warning in result["warnings"])


def test_every_way_to_predict_uses_each_job_s_threshold(result, folder, tmp_path):
    new, model = staff(500, seed=2), fairtune.load(folder)
    new.loc[:20, "job"] = 999_999
    assert sorted(model.thresholds) == ["100", "101", "102", "103"]
    thresholds = new.job.astype(str).map(model.thresholds).fillna(model.threshold)
    expected = (model.scores(new) > thresholds).to_numpy()
    assert (expected != (model.scores(new) > model.threshold)).any()
    assert ((model.predict(new) == "yes") == expected).all()

    new.to_csv(tmp_path / "new.csv", index=False)
    command = ["predict", folder, tmp_path / "new.csv", "-o", tmp_path / "out.csv", "--reasons", 2]
    assert CliRunner().invoke(app, list(map(str, command))).exit_code == 0
    written = pd.read_csv(tmp_path / "out.csv")
    assert ((written.prediction == "yes") == expected).all()
    assert "job" not in written[new.job < 110][["reason_1", "reason_2"]].to_numpy()

    session = onnxruntime.InferenceSession(model.export(tmp_path / "model.onnx"))
    inputs = {name: new[[name]].to_numpy() for name in ("hours", "skill")}
    inputs["job"] = new[["job"]].astype(str).to_numpy(object)
    assert (session.run(["selected"], inputs)[0] == expected).all()

    points = pd.read_csv(model.export(tmp_path / "points.csv", format="points"))
    cutoffs = points[points.kind == "cutoff"].points
    assert np.corrcoef(cutoffs, logit([model.threshold, *model.thresholds.values()]))[0, 1] > 0.9999


def test_the_monitor_pools_within_jobs_in_each_period_and_over_all(folder):
    periods, model = [staff(3000, seed) for seed in (3, 4)], fairtune.load(folder)
    periods = [one[one.job < 110] for one in periods]
    found, both = fairtune.monitor(folder, periods, record=False), pd.concat(periods)
    for figures, rows in (
        (found["periods"][1], periods[1]),
        (found["periods"][1]["together"], both),
    ):
        assert figures["value"] == pytest.approx(pooled_ratio(rows, model.predict(rows) == "yes"))
    assert model.target["within"] == found["target"]["within"] == ["job"]
    assert "by “sex” within each value of “job”, is at least" in found.summary()


def test_each_of_several_limits_has_its_own_strata():
    limits = [
        {"metric": "impact_ratio", "limit": 0.75, "within": "job"},
        {"metric": "impact_ratio", "limit": 0.4},
    ]
    result = run_study(staff(4000), model=CARD, **SHORT, limit=None, limits=limits)
    pooled, overall = result["selected"]["limits"]
    assert result["baseline"]["holdout"]["impact_ratio"] < 0.4 < overall["value"]
    assert pooled["value"] > 0.75
    assert pooled["by_attribute"]["sex"]["within"]["overall"] == pytest.approx(overall["value"])


def test_the_penalty_has_its_gradient_and_is_blind_to_a_job_s_level():
    problem = Bench(staff(4000), **JOBS).problem
    problem = replace(problem, validation=problem.train)
    penalty = penalty_of(problem, PenaltyConfig("cs", 1.0, Options(bandwidth=0.5)), aside=False)
    margins = problem.train.features.numbers.sum(axis=1, dtype=float)
    value, slopes = penalty(margins, margins)
    women = problem.train.sensitive[0].codes == 0
    moved = margins + 0.2 * np.sign(-slopes) * women
    assert penalty(moved, moved)[0] < 0.8 * value
    raised = margins + 0.5 * (problem.segments.numbers(problem.train.features) == 1)
    assert penalty(raised, raised)[0] == pytest.approx(value, rel=0.01)


def test_a_loop_in_batches_is_pressed_within_jobs_too():
    problem = Bench(staff(2000), **JOBS).problem
    margins, rows = problem.train.features.numbers.sum(axis=1, dtype=float), np.arange(200)
    config = PenaltyConfig("cs", 1.0, Options(bandwidth=0.5))
    slopes = WindowPenalty(problem, config, 2.0, margins)(margins[rows], rows)[1]
    women = problem.train.sensitive[0].codes[rows] == 0
    assert slopes[women].sum() < 0 < slopes[~women].sum()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"selection_rate": None}, "Give that share"),
        ({"select_within": "sex"}, "no model may read a sensitive column"),
        ({"select_within": "skill"}, "no value of 'skill' has the 7 validation rows"),
        ({"penalty": "dp"}, "can't allow for"),
    ],
)
def test_what_cannot_work_is_refused_before_training(keys, message):
    with pytest.raises(InputError, match=message):
        run_study(staff(1500), model=CARD, **JOBS | keys)


def test_a_regression_says_whom_each_job_s_threshold_selects(tmp_path):
    frame = staff(2000).query("job < 110").drop(columns="approved")
    frame["rating"] = frame.job + frame.skill + np.random.default_rng(0).normal(size=len(frame))
    keys = JOBS | {"target": "rating", "sensitive": "sex", "lower_is_favourable": False}
    model = fairtune.tune(frame, **keys, **CARD, **SHORT).model
    found = model.predict_frame(frame)
    assert found.selected.equals(found.prediction > frame.job.astype(str).map(model.thresholds))
    frame.to_csv(table := tmp_path / "staff.csv", index=False)
    out = tmp_path / "out.csv"
    CliRunner().invoke(
        app, ["predict", str(model.save(tmp_path / "m")), str(table), "-o", str(out)]
    )
    assert pd.read_csv(out).selected.tolist() == found.selected.tolist()
