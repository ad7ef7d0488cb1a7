import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from fairtune import InputError
from fairtune.cli import app
from fairtune.data.generated import demo_frame
from tests.support import SHARED_DATA, fairtune, needs_shared

FRAME = demo_frame(600, 0)
ROWS = np.arange(len(FRAME))
ROLES = ("--target", "approved", "--sensitive", "sex", "--favourable", "yes")


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("loans.csv", index=False)


def run(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def written(*arguments, name="loans.toml"):
    """Run init, then check, and return the file's keys and what check says."""
    run("init", *arguments, "-o", name)
    keys = tomllib.loads(Path(name).read_text(encoding="utf-8"))
    return keys, json.loads(run("check", name, "--json").stdout)


def test_init_then_check():
    assert "fairtune check loans.toml" in run("init", "loans.csv", *ROLES).stdout
    done = run("check", "loans.toml")
    for expected in (
        "Split 600 rows at random",
        "yes is favourable",
        "female",
        "proxies for sex",
        "may not confirm",
    ):
        assert expected in done.stdout
    assert "Warning" in done.stderr
    assert "Warning" not in done.stdout


def test_init_keeps_what_exists_and_never_guesses_the_label():
    with pytest.raises(InputError, match="Set --favourable"):
        run("init", "loans.csv", *ROLES[:4])
    assert not Path("loans.toml").exists()
    Path("loans.toml").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        run("init", "loans.csv", *ROLES)
    assert Path("loans.toml").read_text() == "mine"
    with pytest.raises(InputError, match="the table itself"):
        run("init", "loans.csv", *ROLES, "-o", "loans.csv", "--force")
    run("init", "loans.csv", *ROLES, "--force")
    assert "[fairness]" in Path("loans.toml").read_text()


@pytest.mark.parametrize(
    ("flags", "fairness"),
    [
        (["--rule", "four-fifths"], {"rule": "four-fifths"}),
        (["--metric", "impact_ratio"], {"metric": "impact_ratio", "limit": 0.8}),
        (["--metric", "eo_gap", "--limit", "0.1"], {"metric": "eo_gap", "limit": 0.1}),
    ],
)
def test_init_writes_the_target_and_a_path_from_its_own_folder(flags, fairness):
    keys, _ = written("loans.csv", *ROLES, *flags, name="studies/loans.toml")
    assert (keys["fairness"], keys["data"]["path"]) == (fairness, "../loans.csv")


def test_init_guesses_for_an_untidy_table():
    approved = np.where(ROWS < 30, "yes", "no").astype(object)
    approved[0] = "yes."
    FRAME.assign(
        approved=approved,
        income=FRAME.income.astype(object).mask(ROWS == 4, "lots"),
        home=FRAME.home.fillna("?"),
        serial=ROWS,
        zip_code=ROWS % 7,
        paid=ROWS < 30,
        **{'odd "name"\n[x]': 1},
    ).to_csv("loans.csv", index=False)
    keys, checked = written("loans.csv", *ROLES, "--sensitive", "age")
    data = keys["data"]
    assert sorted(data["drop"]) == ['odd "name" [x]', "serial"]
    assert (data["missing"], data["numeric"]) == (["?"], ["income"])
    assert data["recode"] == {"approved": {"yes.": "yes"}}
    assert (keys["fairness"]["continuous"], keys["fairness"]["bins"]) == (["age"], 4)
    assert keys["model"] == {"selection_rate": 0.05}
    content = Path("loans.toml").read_text()
    assert re.search(r'# categorical = .*"zip_code"', content)
    assert "# CHECK 'paid'" in content
    assert any("'paid' alone gives away" in warning for warning in checked["warnings"])


def test_init_finds_flags_and_needs_no_editing():
    race = np.resize(["white", "black", "white", "asian"], len(FRAME))
    FRAME.assign(
        **{f"is_{group}": (race == group) * 1 for group in ("black", "white", "asian")},
        hispanic=ROWS % 5 == 0,
        born=np.resize(["1970-01-02", "1981-03-04"], len(FRAME)),
        branch=ROWS % 7,
        id_client=ROWS // 3 * 977,
    ).to_csv("loans.csv", index=False)
    flags = (
        "--sensitive race --reference race=White --protected race=Black --categorical branch "
        "--min-group-share 0.02 --selection-rate 0.8 --utility profit --payoff good=1 "
        "--payoff bad=-5"
    )
    keys, checked = written("loans.csv", *ROLES, *flags.split())
    data = keys["data"]
    assert data["group_columns"] == {
        "race": {"Black": "is_black", "White": "is_white", "Asian": "is_asian"}
    }
    assert set(data["drop"]) == {"age", "born", "hispanic", "id_client"}
    assert data["categorical"] == ["branch"]
    assert keys["fairness"]["reference"] == {"race": "White"}
    assert keys["model"] == {
        "selection_rate": 0.8,
        "utility": "profit",
        "payoff": {"good": 1, "bad": -5},
    }
    assert set(checked["data"]["groups"]["race"]) == {"Black", "White", "Asian"}
    content = Path("loans.toml").read_text()
    assert data["split_by"] == "id_client"
    assert "split_time" not in content


def test_init_on_a_file_without_a_header():
    FRAME.to_csv("bare.csv", index=False, header=False)
    with pytest.raises(InputError, match=r"looks like data.*--columns"):
        run("init", "bare.csv", *ROLES)
    _, named = written("bare.csv", *ROLES, "--columns", ",".join(FRAME))
    _, numbered = written("bare.csv", "--target", 12, "--sensitive", 11, *ROLES[4:], name="n.toml")
    assert named["data"]["groups"]["sex"] == numbered["data"]["groups"]["column_11"]
    assert numbered["data"]["rows"] == 600


def test_check_shows_names_as_text():
    FRAME.assign(sex=FRAME.sex.map({"male": "[red]m[/]", "female": "\x1b[2Jf"})).to_csv("loans.csv")
    run("init", "loans.csv", *ROLES)
    shown = run("check", "loans.toml").stdout
    assert "[red]m[/]" in shown
    assert "\\x1b[2Jf" in shown


def test_check_imports_no_torch_and_bad_input_exits_2():
    run("init", "loans.csv", *ROLES)
    done = fairtune("check", "loans.toml", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (done.returncode, json.loads(done.stdout)["data"]["rows"]) == (0, 600)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pyarrow" in imported
    assert "torch" not in imported
    done = fairtune("check", "absent.toml")
    assert (done.returncode, done.stdout) == (2, "")
    assert "absent.toml" in done.stderr


@needs_shared
def test_raw_compas_warns_of_leaks_and_of_groups_too_small():
    path = SHARED_DATA / "compas" / "compas-scores-two-years.csv"
    _, checked = written(
        path, "--target", "two_year_recid", "--sensitive", "race", "--favourable", 0
    )
    warnings = " ".join(checked["warnings"])
    assert "'is_recid' alone gives away" in warnings
    assert "Native American" in warnings
    assert not checked["confirmable"]
