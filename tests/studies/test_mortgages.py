"""The study that docs/review.md walks through."""

import re
import shlex

from typer.testing import CliRunner

from fairtune.cli import app
from fairtune.spec import load_study
from tests.support import ROOT, SHARED_DATA, needs_shared


@needs_shared
def test_the_manual_s_command_writes_that_study(tmp_path, monkeypatch):
    page = (ROOT / "docs/review.md").read_text("utf-8").replace("\\\n", "")
    command = re.search(r"^fairtune (init .*)", page, re.MULTILINE)[1]
    monkeypatch.chdir(tmp_path)
    arguments = shlex.split(command.replace("$FAIRTUNE_DATA", str(SHARED_DATA / "hmda")))
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    written, kept = (load_study(one / "mortgages.toml") for one in (tmp_path, ROOT / "studies"))
    assert written.fairness == kept.fairness
    assert written.model == kept.model.model_copy(update={"family": "auto"})
    assert written.data.group_columns == kept.data.group_columns
    assert set(written.data.drop) == set(kept.data.drop)
