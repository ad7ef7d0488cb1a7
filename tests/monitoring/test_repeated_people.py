"""Audits and the monitor count people and not rows, as a study does."""

import numpy as np
import pytest

import fairtune
from fairtune import InputError, Model
from fairtune.data.generated import demo_frame
from tests.support.delivered import cli, train  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ONCE = demo_frame(600, 3).assign(client_no=np.arange(600) + 5000)
OFTEN = ONCE.loc[ONCE.index.repeat(6)].assign(visit=np.arange(3600) % 6)
KEYS = {"sensitive": "sex", "decision": "approved", "favourable": "yes", "limit": 0.3}


@pytest.fixture(scope="module")
def model():
    return Model(train(limit=0.3))


def margin(found):
    return found["bound"] - found["value"]


def test_an_audit_gains_nothing_from_repeats_unless_they_are_independent():
    once, often = fairtune.audit(ONCE, **KEYS), fairtune.audit(OFTEN, **KEYS)
    assert margin(often) == pytest.approx(margin(once), rel=0.1)
    assert (once["record"]["split_by"], often["record"]["split_by"]) == (None, "client_no")
    assert any("600 people" in warning for warning in often["warnings"])
    assert margin(fairtune.audit(OFTEN, split_by=False, **KEYS)) < margin(once) / 2


def test_an_audit_takes_split_by_from_a_study(tmp_path):
    study = tmp_path / "study.toml"
    study.write_text(
        '[data]\npath = "rows.csv"\ntarget = "approved"\nfavourable = "yes"\nsensitive = "sex"\n'
        'split_by = "site"\n[fairness]\nlimit = 0.3\n'
    )
    keys = {"study": study, "decision": "approved", "favourable": "yes"}
    rows = OFTEN.rename(columns={"client_no": "site"})
    assert fairtune.audit(rows, **keys)["bound"] == fairtune.audit(OFTEN, **KEYS)["bound"]
    with pytest.raises(InputError, match="share 'site' are not independent"):
        fairtune.audit(OFTEN, **keys)


def test_an_audit_takes_the_weights_from_a_study(tmp_path):
    study = tmp_path / "study.toml"
    study.write_text(
        '[data]\npath = "rows.csv"\ntarget = "approved"\nfavourable = "yes"\nsensitive = "sex"\n'
        'weight = "share"\n[fairness]\nlimit = 0.3\n'
    )
    rows = ONCE.assign(share=np.where(ONCE["approved"] == "yes", 1, 4))
    found = fairtune.audit(rows, study=study, decision="approved", favourable="yes")
    assert found["value"] == fairtune.audit(rows, weight="share", **KEYS)["value"]
    assert found["value"] != fairtune.audit(rows, **KEYS)["value"]


def test_the_flag_names_a_column_or_says_false(tmp_path, cli):
    OFTEN.to_csv(path := tmp_path / "rows.csv", index=False)
    command = ("audit", path, "--sensitive", "sex", "--decision", "approved", "--favourable", "yes")
    assert "--split-by to false" in cli(*command).stderr
    assert '"split_by": null' in cli(*command, "--json", "--split-by", "false").stdout
    assert '"split_by": "visit"' in cli(*command, "--json", "--split-by", "visit").stdout


def test_the_monitor_finds_the_identifier_in_a_file(model, tmp_path):
    OFTEN.to_csv(path := tmp_path / "rows.csv", index=False)

    def reach(rows, **keys):
        (period,) = fairtune.monitor(model, rows, **keys)["periods"]
        return np.ptp(period["groups"][0]["selection_rate_interval"])

    assert reach(path) == pytest.approx(reach(ONCE), rel=0.1)
    assert reach(path, split_by=False) < reach(ONCE) / 2


def test_the_monitor_knows_the_identifier_that_the_study_found(tmp_path):
    rows = OFTEN.rename(columns={"client_no": "dossier"})
    keys = {"family": "scorecard", "baseline_trials": 1, "sweep_trials": 2, "constrained_trials": 1}
    model = fairtune.tune(
        rows, target="approved", favourable="yes", sensitive="sex", limit=0.3, test=False, **keys
    ).model

    def reach(rows):
        rows.to_csv(path := tmp_path / "rows.csv", index=False)
        (period,) = fairtune.monitor(model, path, record=False)["periods"]
        return np.ptp(period["groups"][0]["selection_rate_interval"])

    assert reach(rows) == pytest.approx(reach(OFTEN))
    assert reach(rows.drop(columns="dossier")) < reach(rows) / 2


def test_the_monitor_does_not_pass_refusals_that_lost_their_group(model):
    frame = demo_frame(6000, 4)
    refused = model.scores(frame) <= 0.5
    frame.loc[refused & (frame["sex"] == "female") & (frame.index % 3 > 0), "sex"] = "Declined"
    (period,) = fairtune.monitor(model, frame)["periods"]
    assert [row["group"] for row in period["groups"]] == ["female", "male"]
    assert period["untested"]


def test_the_monitor_stops_for_a_placeholder():
    frame = demo_frame(1500, 2).assign(share=1 + np.arange(1500) % 10)
    weighted = Model(train(frame, weight="share"))
    with pytest.raises(InputError, match="the weight is 9999"):
        fairtune.monitor(weighted, frame.assign(share=frame["share"].replace(10, 9999)))
