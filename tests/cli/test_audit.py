import json

import pytest

from tests.support.decisions import decisions
from tests.support.delivered import cli, imported_by  # noqa: F401
from tests.support.studies import table

# ruff: noqa: F811

HIRED = ("--sensitive", "sex", "--decision", "hired", "--favourable", "yes")
APPROVED = ("--decision", "approved", "--favourable", "yes")


@pytest.fixture
def loans(tmp_path):
    table(2000).to_csv(tmp_path / "loans.csv", index=False)
    return tmp_path / "loans.csv"


def found(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("hired", "options", "status", "headline"),
    [
        (500, ["--rule", "four-fifths"], 0, "Confirmed:"),
        (410, ["--rule", "four-fifths"], 3, "Not confirmed:"),
        (250, ["--limit", 0.05], 3, "Not met:"),
        (250, [], 0, "No verdict:"),
        (250, ["--rule", "nyc-ll144"], 0, "No verdict:"),
        (250, ["--rule", "nyc-ll144", "--limit", 0.8], 3, "Not met:"),
    ],
)
def test_the_exit_status_follows_the_verdict(cli, tmp_path, hired, options, status, headline):
    decisions({"f": (hired, 1000), "m": (500, 1000)}).to_csv(tmp_path / "d.csv", index=False)
    done = cli("audit", tmp_path / "d.csv", *HIRED, *options)
    assert done.returncode == status
    assert headline in done.stdout
    assert ["f", "1,000", f"{hired / 10}%", f"{hired / 500:.3f}"] in [
        line.split()[:4] for line in done.stdout.splitlines()
    ]


def test_strict_fails_on_a_caution_alone(cli, tmp_path):
    groups = {"f": (500, 1000), "m": (500, 1000), "x": (1, 30)}
    decisions(groups).to_csv(tmp_path / "d.csv", index=False)
    asked = ("audit", tmp_path / "d.csv", *HIRED, "--rule", "four-fifths")
    lax = cli(*asked, "--min-group-share", 0.02)
    assert (lax.returncode, "Caution: The verdict says nothing" in lax.stdout) == (0, True)
    assert cli(*asked, "--min-group-share", 0.02, "--strict").returncode == 3
    assert cli(*asked, "--keep", "sex!=x", "--strict").returncode == 0


def test_the_flags_of_a_review(cli, tmp_path):
    frame = table(2000).assign(
        w=lambda rows: (rows["sex"] == "female") * 1, m=lambda rows: 1 - rows["w"]
    )
    frame.to_csv(tmp_path / "d.csv", index=False)
    flags = (
        "--score credit_score --target approved --favourable yes --payoff good=age --payoff bad=-5"
    )
    flags += " --group-columns G:1=w --group-columns G:2=m --reference G=2 --protected G=1"
    shown = cli("audit", tmp_path / "d.csv", *flags.split()).stdout
    words = ["Adverse impact ratio", "SMD", "“G 1” against “G 2”", "for selecting everybody"]
    assert [word for word in words if word not in shown] == []


def test_json_is_what_is_saved(cli, loans, tmp_path):
    record = ("--source", "Branch ledger", "--period", "2024", "--out", tmp_path / "out")
    audit = found(cli("audit", loans, "--sensitive", "sex", *APPROVED, *record, "--json"))
    assert audit == json.loads((tmp_path / "out" / "audit.json").read_text())
    assert audit["verdict"] is None
    assert audit["bound"] > audit["metrics"]["dp_gap"] > 0
    assert {"attribute", "group", "rows", "selection_rate", "impact_ratio"} < set(
        audit["groups"][0]
    )
    assert "Branch ledger" in (tmp_path / "out" / "audit.html").read_text()


def test_flags_and_a_study_file_prepare_the_rows_alike(cli, loans, tmp_path):
    (tmp_path / "study.toml").write_text("""
        [data]
        path = "elsewhere.csv"
        target = "repaid"
        favourable = 1
        sensitive = ["sector", "age"]
        missing = { sector = ["retail"], absent = ["?"] }
        recode = { sector = { care = "public", education = "public" } }
        keep = { credit_score = { min = 600 }, home = { not = ["owns"] }, absent = ["a"] }
        [fairness]
        limit = 0.5
        continuous = ["age"]
        bins = { age = [30, 50] }
    """)
    asked = ("audit", loans, "--sensitive", "sector", "--sensitive", "age", *APPROVED, "--json")
    by_study = found(cli(*asked, "--study", tmp_path / "study.toml"))
    flags = "--missing sector=retail --recode sector:care=public --recode sector:education=public"
    flags += " --keep credit_score=600.. --keep home!=owns --bins age=30,50"
    by_flags = found(cli(*asked, *flags.split()))
    kept = table(2000).query("credit_score >= 600 and home != 'owns'")
    assert by_flags["groups"] == by_study["groups"]
    assert by_flags["unknown"]["sector"] == (kept["sector"] == "retail").sum()
    rows = {row["group"]: row["rows"] for row in by_flags["groups"]}
    assert rows["public"] == kept["sector"].isin(["care", "education"]).sum()
    assert rows["under 30"] == (kept["age"] < 30).sum()
    assert any("not applied to 'absent'" in warning for warning in by_study["warnings"])


def test_values_may_hold_comparison_signs(cli, tmp_path):
    frame = decisions({"<=40": (5, 10), "<=40.": (5, 10), ">40": (5, 10), "?": (1, 3)})
    frame.to_csv(tmp_path / "d.csv", index=False)
    options = ("--recode", "sex:<=40.=<=40", "--missing", "?", "--json")
    audit = found(cli("audit", tmp_path / "d.csv", *HIRED, *options))
    assert {row["group"]: row["rows"] for row in audit["groups"]} == {"<=40": 20, ">40": 10}


def test_names_stay_text_in_the_terminal(cli, tmp_path):
    decisions({"[bold]a[/x]": (5, 10), "\x1b[2Jb": (2, 10)}).to_csv(tmp_path / "d.csv", index=False)
    shown = cli("audit", tmp_path / "d.csv", *HIRED).stdout
    assert "[bold]a[/x]" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--decision approved", "--decision needs --favourable"),
        ("", "either --decision with --favourable, or --score"),
        ("--score age --limit 1.5", "--limit is 1.5"),
        ("--score age --threshold nan", "--threshold is nan"),
        ("--score age --rule four-fifths --metric dp_gap", "--metric is 'dp_gap'"),
        ("--score agee", "--score names 'agee'"),
        ("--score age --recode sex=f", "COL:OLD=NEW"),
        ("--score age --keep sex", "COL=VALUE"),
        ("--score age --keep age=a..b", "needs a number"),
        ("--score age --keep home=owns --keep home!=rents", "does not fit"),
        ("--score age --reference male --reference female", "several groups"),
        ("--score age --group-columns sex=male", "NAME:GROUP=COL"),
        ("--score age --protected female", "--reference"),
        ("--score age --bins four", "N or COL=CUT"),
        ("--score age --study absent.toml", "absent.toml"),
    ],
)
def test_bad_options_are_refused_by_their_flags(cli, loans, options, message):
    done = cli("audit", loans, "--sensitive", "sex", *options.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_an_audit_imports_nothing_that_trains(loans, tmp_path):
    imported = imported_by("audit", loans, "--sensitive", "sex", *APPROVED, "--out", tmp_path)
    assert "pyarrow" in imported
    assert not imported & {"torch", "lightgbm", "optuna", "sqlalchemy", "sklearn"}
