"""Later looks at a holdout are tested more strictly, and a study need not take one."""

import json
from pathlib import Path

import pytest

import fairtune
from fairtune.api.pool import worker
from fairtune.api.results import report
from fairtune.data.generated import demo_frame
from fairtune.pool.store.job_storage import DatabaseJobStorage
from fairtune.report import render_report
from fairtune.study.looks import confidence_at
from fairtune.study.pipeline import StudyJob
from tests.support.delivered import cli  # noqa: F401
from tests.support.postgres import storage_url  # noqa: F401
from tests.support.studies import CARD, LENDING, table, write_study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BRIEF = {"baseline_trials": 1, "sweep_trials": 3, "constrained_trials": 1, "limit": 0.2}


def tune(frame=None, **keys):
    return fairtune.tune(table(3000) if frame is None else frame, **LENDING | CARD | BRIEF | keys)


def looked(result):
    return result["holdout_looks"], result["target"]["confidence"]


def test_the_first_look_keeps_its_risk_and_all_together_stay_under_nine_percent():
    risks = [1 - confidence_at(look, 0.95) for look in range(1, 10_000)]
    assert risks[:3] == pytest.approx([0.05, 0.012, 0.0055])
    assert risks == sorted(risks, reverse=True)
    assert sum(risks) < 0.083


def test_a_second_look_is_tested_and_described_at_its_own_confidence(tmp_path):
    storage = f"sqlite:///{tmp_path}/f.db"
    first, second = (tune(name=name, limit=0.5, storage=storage) for name in "ab")
    assert [looked(first), looked(second)] == [(1, 0.95), (2, 0.988)]
    assert second["selected"]["holdout"] == first["selected"]["holdout"]
    assert second["selected"]["bound"] > first["selected"]["bound"] + 0.005
    assert second.model.target["confidence"] == 0.988
    assert "at most 5% of the time" in first.summary()
    for text in (second.summary(), render_report(second.to_json())):
        assert "98.8% confidence" in text
        assert "% of the time" not in text
    chosen = report("b", storage=storage, choose=second.alternatives[0]["id"])
    assert (looked(chosen), chosen["selected"]["bound"]) == (
        (2, 0.988),
        second["selected"]["bound"],
    )
    # The first release stored later looks at the study's own confidence.
    assert "% of the time" not in render_report(first.to_json() | {"holdout_looks": 2})


def test_without_a_storage_the_process_counts_the_looks():
    def stop(status):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune(seed=5, on_progress=stop)
    assert looked(tune()) == (1, 0.95)
    assert tune(seed=1, test=False)["holdout_looks"] == 1
    assert looked(tune(table(3000)[100:], drop=["home"])) == (2, 0.988)
    assert looked(tune()) == (1, 0.95)
    assert looked(tune(demo_frame(3000, 7))) == (1, 0.95)


def test_an_untested_study_reads_no_holdout_and_is_then_tested_as_it_stands(
    storage_url,  # noqa: F811
    monkeypatch,
):
    read, blob = [], DatabaseJobStorage.blob
    monkeypatch.setattr(DatabaseJobStorage, "blob", lambda s, key: read.append(key) or blob(s, key))
    keys = {"name": "loans", "storage": storage_url}
    untested = tune(**keys, test=False)
    other = report("loans", storage=storage_url, choose=untested.alternatives[0]["id"])
    assert "validation" in read
    assert "holdout" not in read
    for result in (untested, other):
        assert (result.verdict, result.model.verdict) == ("unconfirmed", "unconfirmed")
        assert (result["holdout_looks"], result.holdout_read) == (0, False)
        assert result["selected"]["holdout"] == result["baseline"]["holdout"] == {}
        assert result["selected"]["bound"] is None
        assert not any(one["confirmed"] for one in result.alternatives)
        text = result.summary() + render_report(result.to_json())
        assert f"On {result['data']['parts']['validation']:,} validation rows" in text
        assert not any(words in text for words in ("held-out rows", "holdout rows", "Did not pass"))

    direct = tune(name="loans")
    monkeypatch.setattr(StudyJob, "train", lambda *_: pytest.fail("a trial was trained again"))
    tested = tune(**keys)
    assert (tested.verdict, looked(tested)) == ("confirmed", (1, 0.95))
    assert tested["selected"] == direct["selected"]
    assert tune(**keys, test=False).to_json() == tested.to_json()


def test_a_pool_follows_the_latest_submission(cli, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    study = write_study(tmp_path, table(3000), model=CARD, **BRIEF)

    def outcome():
        worker(exit_when_idle=True)
        cli("report", "loans")
        result = json.loads(Path("runs/loans/result.json").read_text())
        return result["verdict"], result["holdout_looks"]

    cli("submit", study)
    cli("submit", study, "--no-test")
    assert outcome() == ("unconfirmed", 0)
    cli("run", study, "--no-test", "--workers", 1)
    assert outcome() == ("unconfirmed", 0)
    cli("submit", study)
    assert outcome() == ("confirmed", 1)
