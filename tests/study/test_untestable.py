"""Groups that are too small to test neither spoil the model nor pass for confirmed."""

import pytest

from fairtune.api import report
from tests.report.results import Reader
from tests.support.studies import CARD, SHORT, run_study, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def studied(**keys):
    frame = table()
    frame.loc[:39, "sex"] = "other"
    return run_study(frame, model=CARD, split_shares=[0.5, 0.2, 0.3], **SHORT, **keys)


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('untestable') / 'f.db'}"


@pytest.fixture(scope="module")
def result(storage):
    return studied(storage=storage, name="loans")


def test_the_limit_is_confirmed_among_the_others_and_the_verdict_is_not(result):
    selected = result["selected"]
    assert result.verdict == result.model.verdict == "unconfirmed"
    assert selected["untestable_groups"] == {"sex": ["other"]}
    assert sorted(selected["confirmed_groups"]["sex"]) == ["female", "male"]
    assert selected["among_testable"]["value"] < selected["among_testable"]["bound"] <= 0.1
    assert selected["bound"] is None
    assert not any(one["confirmed"] for one in result["alternatives"])
    assert any("'other'" in warning for warning in result["warnings"])


def test_the_model_is_as_useful_as_if_the_group_were_left_out_of_the_target(result):
    narrower = studied(min_group_share=0.02)
    assert narrower.verdict == "confirmed"
    assert result["selected"]["holdout"]["accuracy"] == pytest.approx(
        narrower["selected"]["holdout"]["accuracy"], abs=0.01
    )


def test_the_summary_says_among_whom_and_advises_no_looser_limit(result):
    text, among = result.summary(), result["selected"]["among_testable"]
    assert text.startswith("Not confirmed: the model meets the fairness target among the larger")
    assert "“other” is too small to test" in text
    assert f"as high as {100 * among['bound']:.1f}" in text
    assert "fairness.min_group_share" in text
    assert "looser" not in text


def test_the_page_gives_the_bound_among_the_others_and_each_starts_confidence(result, tmp_path):
    page = Reader((result.save(tmp_path) / "report.html").read_text("utf-8")).text
    bound = 100 * result["selected"]["among_testable"]["bound"]
    assert f"At worst, among the larger groups {bound:.1f}" in page
    assert "Bound Confidence Test" in page


def test_an_alternative_that_did_not_pass_is_confirmed_among_nobody(result, storage):
    other = report("loans", storage=storage, choose=result["alternatives"][0]["id"])
    assert other["selected"]["confirmed_groups"] == {}
    assert "meets the fairness target" not in other.summary()
