"""The manual's ``python`` and ``console`` examples, run in the folder that the tutorial leaves."""

import re
import shlex
import shutil
from contextlib import chdir
from functools import partial
from unittest import mock

import pytest
from typer.testing import CliRunner

import fairtune
from fairtune.cli import app
from tests.support import ROOT
from tests.support.studies import BUDGET, TREES, table

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def run_examples(page, allowed=(0, 3)):
    scope = {"__name__": "example"}
    for language, text in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(text, scope)
            continue
        for command in re.findall(r"^\$ fairtune (.*)", text.replace("\\\n", ""), re.MULTILINE):
            done = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
            expected = (3,) if "--no-test" in command else allowed
            assert done.exit_code in expected, f"{command}\n{done.output}"


@pytest.fixture(scope="module")
def after_tutorial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    with chdir(folder), mock.patch("fairtune.pool.workers.resources.cores", return_value=1):
        run_examples(TUTORIAL, allowed=(0,))
    return folder


def test_the_tutorial_ends_with_decisions_and_reasons(after_tutorial):
    header, *rows = (after_tutorial / "decisions.csv").read_text().splitlines()
    assert (header, len(rows)) == ("prediction,score,reason_1,reason_2", 100)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if p != TUTORIAL and EXAMPLE.search(p.read_text(encoding="utf-8"))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, after_tutorial, tmp_path, monkeypatch):
    shutil.copytree(after_tutorial, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loans.toml").unlink()
    people = table().assign(race=["a", "b"] * 4000, job=["x"] * 4000 + ["y"] * 4000)
    people.assign(outcome=people["approved"].replace("yes", "hired")).to_csv("hires.csv")
    people.assign(rank=range(8000)).to_csv("ranks.csv")
    if page.name == "README.md":  # its example has the default budget, which takes minutes
        monkeypatch.setattr(fairtune, "tune", partial(fairtune.tune, **BUDGET, **TREES))
    run_examples(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^:)#]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_command_and_hyperparameter_is_documented():
    from typer.main import get_command

    from fairtune.models import registry

    commands, models = ((ROOT / f"docs/{page}.md").read_text("utf-8") for page in ("cli", "models"))
    assert [name for name in get_command(app).commands if f"| `{name}" not in commands] == []
    keys = {key for family in registry.BUILT_IN.values() for key in family.space(1000)}
    assert [key for key in keys if f"`{key}`" not in models] == []
